"""Cells as numbers in our units: decimal commas, marks for missing values, compass points, degrees and minutes."""

import math
import re
from collections.abc import Iterable

import numpy as np

from ...core.arrays import Array, Floats
from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from ..units import Linear, conversion
from .headings import TARGET_UNITS, fold
from .table import Column, Table

_MISSING = {"", "m", "mm", "na", "n/a", "nan", "null", "none", "missing", "nd", "s/d", "缺测", "缺", "—", "–", "?"}
_MISSING_MARK = re.compile(r"[-/*.]+|#(n/a|div/0!|value!|ref!|num!)")
_CALM = {"calm", "calma", "c", "静风", "静"}
_VARIABLE = {"vrb", "var", "variable", "不定"}
_COMPASS = {
    point: 360 / len(points) * position
    for points in (
        ["n", "nne", "ne", "ene", "e", "ese", "se", "sse", "s", "ssw", "sw", "wsw", "w", "wnw", "nw", "nnw"],
        ["north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"],
        ["北", "北东北", "东北", "东东北", "东", "东东南", "东南", "南东南"]
        + ["南", "南西南", "西南", "西西南", "西", "西西北", "西北", "北西北"],
    )
    for position, point in enumerate(points)
}
RANGES = {
    **{"u": (-90, 90), "v": (-90, 90), "speed": (0, 90), "direction": (0, 360), "t2m": (180, 335)},
    **{"lat": (-90, 90), "lon": (-180, 360), "elevation": (-450, 8900), "height": (0.5, 500)},
}
_LARGEST = 1e100  # sums and changes of units stay finite
# Out of range, these are codes for "missing": runs of nines, and those of the China Meteorological Administration.
_SENTINEL = re.compile(r"-?(99+(\.9+)?|990|999\d{3}|327\d\d|8888)")
_OTHER_SPEED_UNITS = re.compile(r"\b(knots?|kts?|nudos|mph|km/h)\b|0[.,]1 ?(m/s|米)")
_OTHER_DIRECTION = re.compile(r"\b(to|towards?|tens|10s|magnetic)\b|去向")
_UNITS_OPTIONS = {"m s-1": "speed_units", "K": "temperature_units"}
_SURE_DECIMAL = re.compile(
    r"[+-]?(?:\d*([.,])(?:\d{1,2}|\d{4,})|0?([.,])\d+|[\d., ]+[., ]\d{3}([.,])\d{1,2})(?![\d.,])"
)
_NUMBERS = {
    mark: re.compile(rf"([+-]?(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:e[+-]?\d+)?)\s*(\D.*)?")
    for mark, other in (".,", ",.")
}
_PART = r"(\d+(?:[.,]\d+)?)\s*"
_ANGLE = re.compile(
    rf"([-+nsew]|[东西]经|[南北]纬)?\s*{_PART}(?:[°度]\s*(?:{_PART}['′分]\s*(?:{_PART}[\"′'秒]*)?)?)?\s*([nsew])?"
)


def _text(cell: str) -> str:
    return fold(cell).replace("−", "-")


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that are surely decimal. `1,234` shows nothing."""
    return {match[match.lastindex or 0] for cell in cells if (match := _SURE_DECIMAL.match(_text(cell)))}


def _decimal_mark(column: Column, table: Table, options: StationOptions) -> str:
    if options.decimal:
        return options.decimal
    own = _decimal_marks(column.distinct)
    if len(own) == 2:
        odd = next(cell for cell in column.distinct if _decimal_marks([cell]) == {","})
        raise column.refusal_of(odd, "has a decimal comma, and other cells a decimal point. Use one of them.")
    with_commas = [cell for cell in column.distinct if "," in cell]
    if own or not any("." in cell or "," in cell for cell in column.distinct):
        return next(iter(own), ".")
    others = _decimal_marks(cell for role in TARGET_UNITS if role in table for cell in table[role].distinct)
    if len(others) == 1:
        return others.pop()
    if with_commas and column.heading.role in ("elevation", "") and not _has_commas(table, "lat"):
        raise column.refusal_of(with_commas[0], "may have a decimal or a thousands comma. Set stations.decimal.")
    return "," if with_commas or _has_commas(table, "lat") else "."  # no wind or latitude reaches a thousand


def _has_commas(table: Table, role: str) -> bool:
    return role in table and any("," in cell for cell in table[role].distinct)


def _angle(text: str, role: str) -> float | None:
    """A latitude or longitude such as `-74,231`, `74.231 W` or `74°13'52"W`."""
    if not (match := _ANGLE.fullmatch(text)):
        return None
    degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups()[1:4])
    sides = (match[1] or "").rstrip("经纬") + (match[5] or "")
    if max(minutes, seconds) >= 60 or set(sides) & set("ew东西" if role == "lat" else "ns南北"):
        return None
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if set(sides) & set("-sw南西") else 1)


def _parse(text: str, role: str, mark: str) -> tuple[float, str] | None:
    """A cell's number and the text after it; None if it has no number."""
    if role in ("lat", "lon") and (angle := _angle(text, role)) is not None:
        return angle, ""
    if role == "direction" and text.removesuffix("风") in _COMPASS:
        return _COMPASS[text.removesuffix("风")], "deg"
    if (role == "direction" and text in _CALM | _VARIABLE) or text in _MISSING or _MISSING_MARK.fullmatch(text):
        return math.nan, ""
    if role == "speed" and text in _CALM:
        return 0.0, ""
    if not (match := _NUMBERS[mark].fullmatch(text)) or not re.match(r"[+-]?[.,]?\d", match[1]):
        return None
    number = float(re.sub(rf"[^\de+\-{mark}]", "", match[1]).replace(",", "."))
    return (number, match[2] or "") if abs(number) < _LARGEST else None


def _stated_units(column: Column, table: Table, options: StationOptions, values: Floats) -> Linear:
    role, note = column.heading.role, column.heading.note
    target = TARGET_UNITS[role]
    if role == "direction" and _OTHER_DIRECTION.search(note):
        raise KMCastError(
            f"{column.path}: convert the column '{column.title}' to the direction that the wind blows from, in "
            "degrees clockwise from true north."
        )
    if role in ("lat", "lon", "direction"):
        return conversion(note, target) or Linear()
    option = _UNITS_OPTIONS.get(target)
    given = getattr(options, option) if option else None
    if linear := conversion(note, target) or conversion(given or "", target):
        return linear
    if note or given:
        remedy = f"Set stations.{option}, such as m/s, kt, km/h, degC or K" if option else "Give it in m or ft"
        raise KMCastError(
            f"{column.path}: the column '{column.title}' is in unknown units, '{given or note}'. {remedy}."
        )
    if option == "speed_units" and "units" not in table and (hint := _OTHER_SPEED_UNITS.search(table.preamble)):
        raise KMCastError(f"{column.path}: the lines above its header mention '{hint[0]}'. Set stations.speed_units.")
    return Linear(1.0, 273.15) if role == "t2m" and not ((values > 150) & (values < 400)).any() else Linear()


def _parse_all(column: Column, table: Table, options: StationOptions) -> tuple[Floats, list[str]]:
    role, listed = column.heading.role, {_text(str(cell)) for cell in options.missing}
    mark = "." if role in ("lat", "lon") else _decimal_mark(column, table, options)
    numbers_listed = {parsed[0] for text in listed if (parsed := _parse(text, "", "."))}
    values, suffixes = [], []
    for cell in column.distinct:
        parsed = (math.nan, "") if _text(cell) in listed else _parse(_text(cell), role, mark)
        if parsed is None or (parsed[1] and not (role in TARGET_UNITS and conversion(parsed[1], TARGET_UNITS[role]))):
            raise column.refusal_of(
                cell,
                "is not a number. If a spreadsheet has damaged the file, fetch the original again; if this marks a "
                "missing value, list it in stations.missing.",
            )
        values.append(math.nan if parsed[0] in numbers_listed else parsed[0])
        suffixes.append(parsed[1])
    return np.array(values), suffixes


def plain_numbers(column: Column, table: Table, options: StationOptions) -> Floats:
    """A column with no units or range of its own."""
    return _parse_all(column, table, options)[0][column.codes]


def marked_calm(directions: Column) -> Array:
    """The rows whose direction says that it was calm. 999017 is the China Meteorological Administration's code."""
    calm = np.array([_text(cell).removesuffix(".0") in (*_CALM, "999017") for cell in directions.distinct])
    return np.asarray(calm[directions.codes])


def _units_by_row(table: Table) -> Floats:
    """Factors to m/s from a column of units."""
    column = table["units"]
    linears = [conversion(cell or "m/s", "m s-1") for cell in column.distinct]
    if None in linears:
        raise column.refusal_of(
            column.distinct[linears.index(None)], "is not a unit of speed. Keep the wind speeds only."
        )
    return np.array([linear.scale for linear in linears if linear])[column.codes]


def measurements(table: Table, role: str, options: StationOptions) -> Floats:
    """The column of this role in our units, NaN where missing; all NaN if the table has none."""
    if role not in table:
        return np.full(len(table), np.nan)
    column, target = table[role], TARGET_UNITS[role]
    stored, suffixes = _parse_all(column, table, options)
    default = _stated_units(column, table, options, stored)
    scale, offset = np.array([(conversion(suffix, target) if suffix else None) or default for suffix in suffixes]).T
    values = (stored * scale + offset)[column.codes]
    if target == "m s-1" and "units" in table and not column.heading.note:
        values = stored[column.codes] * _units_by_row(table)
    low, high = RANGES[role]
    outside = (values < low) | (values > high)
    coded = np.array([bool(_SENTINEL.fullmatch(f"{value:.10g}")) for value in stored])[column.codes]
    always = (target == "m s-1") & np.isin(np.abs(stored), (99.9, 999, 999.9, 9999))[column.codes]  # in any units
    if (wrong := outside & ~coded).any():
        option = _UNITS_OPTIONS.get(target)
        raise column.refusal(
            int(wrong.argmax()),
            f"is outside {low} to {high} {target}. Check the columns' order and units"
            f"{f' (stations.{option})' if option else ''}; if it marks a missing value, list it in stations.missing.",
        )
    return np.where(outside | always, np.nan, values)
