"""Which of our variables a file's variable is, from its name, standard name and level."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ....core.variables import WITHIN_DAY
from ...units import conversion
from ..naming import LAYER_UNITS, SCREEN_LEVEL, Level, layer_name
from .handles import Entry, Header
from .stored import values_of


class Evidence(IntEnum):
    """Where two variables claim one name, the lower wins."""

    MAPPED = 0
    OUR_NAME = 1
    STATED = 2
    ASSUMED = 3


@dataclass(frozen=True)
class Claim:
    layer: str
    evidence: Evidence
    fixed: dict[str, int]  # the position along a level dimension


def _by_word(**quantities: str) -> dict[str, str]:
    return {word: quantity for quantity, words in quantities.items() for word in words.split()}


_STANDARD_NAMES = _by_word(
    u="eastward_wind",
    v="northward_wind",
    x="x_wind grid_eastward_wind",
    y="y_wind grid_northward_wind",
    speed="wind_speed",
    direction="wind_from_direction",
    t="air_temperature",
    d="dew_point_temperature",
    rh="relative_humidity",
    q="specific_humidity",
    gh="geopotential geopotential_height",
    sp="surface_air_pressure",
    terrain="surface_altitude surface_geopotential",
    landmask="land_binary_mask land_area_fraction",
)
# Names in lower case, without their level: ECMWF, CMIP, NOMADS, wgrib2, THREDDS, MERRA and ICON.
_STEMS = _by_word(
    u="u ua ugrd uwnd u-component_of_wind u_component_of_wind",
    v="v va vgrd vwnd v-component_of_wind v_component_of_wind",
    speed="si ws wspd wind_speed",
    direction="wdir wd wind_direction",
    t="t ta tmp air temperature",
    d="d td dpt dewpoint_temperature",
    rh="r rh hur relhum relative_humidity",
    q="q qv sh hus spfh specific_humidity",
    gh="z zg gh h hgt geopotential geopotential_height",
    sp="sp ps psfc pressfc pres_surface pressure_surface surface_pressure",
    terrain="terrain orog hsurf phis hgtsfc hgt_surface geopotential_height_surface geopotential_at_surface",
    landmask="landmask lsm sftlf fr_land landsfc land_surface land_sea_mask land_cover_0__sea_1__land_surface",
)
_WHOLE_NAMES = {"uas": "u10m", "vas": "v10m", "tas": "t2m", "hurs": "rh2m", "huss": "q2m", "tdps": "d2m"}
_NAME = re.compile(
    r"(?:(?P<before>\d+)m?_?)?(?P<stem>.+?)_?"
    r"(?:(?P<value>\d+)_?(?P<unit>m|maboveground|mb|hpa)?|prs|isobaric|height_above_ground)?"
)
_DESCRIBED_LEVEL = re.compile(r"(?<![\d.])(\d+)[\s_-]*(hpa|mb|millibar|m|met(?:er|re)s?)(?![a-z])")
_NOT_THE_FIELD = re.compile(r"\b(max(imum)?|min(imum)?|gusts?|standard.deviation|variance|anomaly|spread)\b")
_OTHER_SURFACE = re.compile(r"tropopause|sigma|hybrid|model.level|layer|cloud|hub")
_SEA_LEVEL = re.compile(r"sea.level|\bmsl|^(psl|slp|prmsl\w*)\b")
_VERTICAL = re.compile(r"lev|height|pres|isobaric|sigma|hybrid|altitude|^z$")
_LEVELLESS = ("sp", "terrain", "landmask")


def _description(entry: Entry) -> str:
    return " ".join([entry.name, entry.text("standard_name"), entry.text("long_name")]).lower()


def _levels_along(coordinate: Entry) -> list[Level] | None:
    """The levels of a vertical coordinate; None for any other coordinate, and for model levels."""
    description, units = _description(coordinate), coordinate.text("units")
    if coordinate.dtype.kind not in "iuf" or re.search(r"difference|layer|altitude|msl|sea|depth", description):
        return None
    if not units:
        units = "hPa" if re.search("hpa|pressure_level", description) else "m" if "height" in description else ""
    for unit, target, divisor in (("hPa", "Pa", 100), ("m", "m", 1)):
        if linear := conversion(units, target):
            return [Level(value, unit) for value in np.round(values_of(coordinate).ravel() * linear.scale / divisor, 2)]
    return None


def _named_level(entry: Entry, parts: re.Match[str]) -> Level | None:
    """The level in a name or long name. A bare number comes last: ECMWF's u200 is at 200 m, and ours at 200 hPa."""
    number, described = parts["value"] or parts["before"], _DESCRIBED_LEVEL.search(_description(entry))
    if number and parts["unit"]:
        return Level(float(number), "hPa" if parts["unit"] in ("mb", "hpa") else "m")
    if described:
        return Level(float(described[1]), "hPa" if described[2] in ("hpa", "mb", "millibar") else "m")
    if number and parts["stem"] in _STEMS:
        return Level(float(number), "m" if int(number) <= 100 and parts["stem"] not in ("ua", "va", "ta") else "hPa")
    return None


def _scalar_levels(header: Header, entry: Entry) -> list[Level]:
    """The single levels that the variable lists, or failing that the file holds. One that is unreadable is NaN."""
    vertical = {
        name: levels
        for name, scalar in header.entries.items()
        if not scalar.dims
        and (levels := _levels_along(scalar) or [Level(np.nan, "")] * bool(_VERTICAL.search(name.lower())))
    }
    listed = vertical.keys() & entry.text("coordinates").split()
    return [level for name in listed or vertical for level in vertical[name]]


def _hints_at_a_level(entry: Entry) -> bool:
    stated = {str(value).lower() for key, value in entry.attrs.items() if _VERTICAL.search(key.lower())}
    return bool(stated - {"surface", "0"} or _OTHER_SURFACE.search(_description(entry)))


def _may_be_near_surface(entry: Entry) -> bool:
    """GRIB's "surface" is the ground itself, and its temperature is not the air's."""
    has_level = "GRIB_typeOfLevel" in entry.attrs or re.search(r"\d\d", entry.name)
    return entry.text("standard_name") in _STANDARD_NAMES and not has_level


def _quantity(entry: Entry, stem: str) -> str | None:
    description, standard_name = _description(entry), entry.text("standard_name")
    if _NOT_THE_FIELD.search(f"{description} {entry.text('cell_methods')}".replace("_", " ")):
        return None
    if standard_name in ("", "unknown", "air_pressure") or entry.name in LAYER_UNITS:
        quantity = _STANDARD_NAMES.get(standard_name) or _STEMS.get(stem)
    else:
        quantity = _STANDARD_NAMES.get(standard_name) or (_STEMS.get(stem) if stem in ("orog", "lsm") else None)
    if _STEMS.get(stem) == "terrain":  # its standard name may be that of any geopotential
        return "terrain"
    return None if quantity == "sp" and is_sea_level(entry) else quantity


def is_sea_level(entry: Entry) -> bool:
    return bool(_SEA_LEVEL.search(_description(entry)))


def claims(header: Header, entry: Entry, level_dims: list[str], names: dict[str, str]) -> Iterator[Claim]:
    """The layers that this variable gives. `level_dims` are its dimensions other than space, time and member."""
    vertical = {dim: _levels_along(header.entries[dim]) if dim in header.entries else None for dim in level_dims}
    vertical = {dim: levels for dim, levels in vertical.items() if levels or entry.sizes[dim] > 1}
    if len(vertical) > 1 or None in vertical.values():
        return
    along = [(level, {dim: at}) for dim, levels in vertical.items() for at, level in enumerate(levels or ())]

    if mapped := [ours for ours, theirs in names.items() if theirs == entry.name and ours in LAYER_UNITS]:
        for ours in mapped:
            stem = re.sub(r"\d.*", "", ours)
            places = [fixed for level, fixed in along if layer_name(stem, level) == ours] if along else [{}]
            yield from (Claim(ours, Evidence.MAPPED, fixed) for fixed in places)
        return

    if entry.name in WITHIN_DAY:
        yield Claim(entry.name, Evidence.OUR_NAME, {})
        return
    parts = _NAME.fullmatch(_WHOLE_NAMES.get(entry.name.lower(), entry.name.lower()))
    if not parts or not (quantity := _quantity(entry, parts["stem"])):
        return
    evidence = Evidence.OUR_NAME if entry.name in LAYER_UNITS else Evidence.STATED
    if quantity in _LEVELLESS:
        if len(along) <= 1:
            yield Claim(quantity, evidence, {})
        return
    # A name outranks a scalar coordinate, which xarray attaches to every variable of a merged file.
    named, scalars = _named_level(entry, parts), _scalar_levels(header, entry)
    if along or named or scalars:
        all_near_surface = all(level.unit == "m" and level.value <= 10 for level in scalars)
        only = [named] if named else scalars if len(scalars) == 1 or all_near_surface else []
        for level, fixed in along or [(level, {}) for level in only]:
            if layer := layer_name(quantity, level):
                yield Claim(layer, evidence, fixed)
    elif not _hints_at_a_level(entry):
        if entry.text("standard_name") == "geopotential":
            yield Claim("terrain", Evidence.ASSUMED, {})
        elif _may_be_near_surface(entry) and not level_dims:
            near_surface = Level(2 if quantity in SCREEN_LEVEL else 10, "m")
            if layer := layer_name(quantity, near_surface):
                yield Claim(layer, Evidence.ASSUMED, {})
