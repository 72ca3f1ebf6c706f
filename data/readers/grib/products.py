"""What a GRIB field is, and when it is valid."""

import calendar
from typing import BinaryIO, NamedTuple

from ...units import GRAVITY
from ..naming import Level, layer_name
from .decode import opened
from .sections import Field, read_span

# WMO code table 4.2: discipline, category, number.
_PARAMETERS = {
    (0, 0, 0): "t",
    (0, 0, 6): "d",
    (0, 1, 0): "q",
    (0, 1, 1): "rh",
    (0, 2, 0): "direction",
    (0, 2, 1): "speed",
    (0, 2, 2): "u",
    (0, 2, 3): "v",
    (0, 3, 0): "p",
    (0, 3, 4): "z",
    (0, 3, 5): "gh",
    (0, 3, 6): "gh",
    (2, 0, 0): "lsm",
}
_GROUND, _ISOBARIC, _ABOVE_GROUND = 1, 100, 103  # code table 4.5
_AT_THE_GROUND = {"p": "sp", "z": "terrain", "gh": "terrain", "lsm": "landmask"}
_INSTANT, _MEMBER = 0, 1  # product templates; the others are means, extremes, spreads and the like
_UNIT_SECONDS = {0: 60, 1: 3600, 2: 86_400, 10: 10_800, 11: 21_600, 12: 43_200, 13: 1}  # code table 4.4

# GRIB 1 numbers its parameters by centre, so there ecCodes' short names are used.
_SHORT_NAMES = {
    **{name: name for name in ("u", "v", "t", "q", "z", "gh", "lsm")},
    **{"r": "rh", "sp": "p", "pres": "p", "orog": "gh"},
}
_NEAR_SURFACE = {"10u": "u10", "10v": "v10", "100u": "u100", "100v": "v100", "2t": "t2m", "2d": "d2m", "2r": "rh2m"}
_SURFACES = {"surface": _GROUND, "isobaricInhPa": _ISOBARIC, "heightAboveGround": _ABOVE_GROUND}


class Product(NamedTuple):
    layer: str
    scale: float  # to our units
    start: int
    valid: int
    member: int


def _layer(quantity: str, surface: int, value: float) -> str | None:
    """`value` is in hPa or metres."""
    if surface == _GROUND:
        return _AT_THE_GROUND.get(quantity)
    unit = {_ISOBARIC: "hPa", _ABOVE_GROUND: "m"}.get(surface)
    return layer_name("gh" if quantity == "z" else quantity, Level(value, unit)) if unit else None


def _scale(quantity: str) -> float:
    return 1 / GRAVITY if quantity == "z" else 1.0


def _signed(octets: bytes) -> int:
    """GRIB stores a sign bit and a magnitude."""
    magnitude = int.from_bytes(bytes([octets[0] & 0x7F]) + octets[1:])
    return -magnitude if octets[0] & 0x80 else magnitude


def _edition_2(file: BinaryIO, field: Field) -> Product | None:
    product = read_span(file, field.spans[2])
    template, quantity = int.from_bytes(product[7:9]), _PARAMETERS.get((field.discipline, *product[9:11]))  # type: ignore[arg-type]
    if template not in (_INSTANT, _MEMBER) or not quantity or product[17] not in _UNIT_SECONDS:
        return None
    surface, second_surface = product[22], product[28]
    value = _signed(product[24:28]) / 10.0 ** _signed(product[23:24]) / (100 if surface == _ISOBARIC else 1)
    is_a_layer = second_surface != 255 and surface != _GROUND  # ICON bounds its terrain by sea level
    if is_a_layer or not (layer := _layer(quantity, surface, value)):
        return None
    origin = read_span(file, field.spans[0])
    start = calendar.timegm((int.from_bytes(origin[12:14]), *origin[14:19]))
    lead = _signed(product[18:22]) * _UNIT_SECONDS[product[17]]
    return Product(layer, _scale(quantity), start, start + lead, product[35] if template == _MEMBER else 0)


def _edition_1(file: BinaryIO, field: Field) -> Product | None:
    with opened(field.message(file), file.name) as message:
        name, surface = message.get("shortName"), _SURFACES.get(message.get("typeOfLevel"), 0)
        quantity = _SHORT_NAMES.get(name, "")
        layer = _NEAR_SURFACE.get(name) or _layer(quantity, surface, message.get("level"))
        if not layer or message.get("stepType") != "instant":
            return None
        start, valid = (
            calendar.timegm((date // 10_000, date // 100 % 100, date % 100, *divmod(message.get(f"{key}Time"), 100), 0))
            for key in ("data", "validity")
            for date in [message.get(f"{key}Date")]
        )
        return Product(layer, _scale(quantity), start, valid, message.get("number", 0))


def product_of(file: BinaryIO, field: Field) -> Product | None:
    """None for a field that KMCast has no use for."""
    return _edition_1(file, field) if field.edition == 1 else _edition_2(file, field)
