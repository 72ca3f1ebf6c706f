"""The coded fields of NOAA's Integrated Surface Database: its CSV form, and ISD-Lite."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.errors import KMCastError
from .numbers import RANGES
from .table import Column, Table

_FAILED = set("2367")  # quality codes: suspect or erroneous
_WIND = re.compile(r"(\d{3}),(\w),(\w),(\d{4}),(\w)")  # direction, flag, type, speed in 0.1 m/s, flag
_TEMPERATURE = re.compile(r"([+-]\d{4}),(\w)")
_LITE_LINE = re.compile(r"\s*\d{4} +\d\d? +\d\d? +\d\d?( +-?\d{1,6}){8}\s*", re.ASCII)
_LITE_MISSING = -9999


def _coded(column: Column, pattern: re.Pattern[str]) -> list[re.Match[str] | None]:
    matches = [pattern.fullmatch(cell) for cell in column.distinct]
    for cell, match in zip(column.distinct, matches, strict=True):
        if cell and not match:
            raise column.refusal_of(cell, "is not an ISD code. Fetch the file again, and keep it out of spreadsheets.")
    return matches


def _possible(values: dict[str, Floats]) -> dict[str, Floats]:
    """An impossible value is missing. A user cannot mend NOAA's files, so it must not cost a station its year."""
    return {
        role: np.where((own < RANGES[role][0]) | (own > RANGES[role][1]), np.nan, own) for role, own in values.items()
    }


def _speed_and_direction(match: re.Match[str] | None) -> tuple[float, float]:
    if not match or match[5] in _FAILED:
        return np.nan, np.nan
    direction, direction_flag, kind, speed, _ = match.groups()
    if speed == "9999":
        return 0.0 if kind == "C" else np.nan, np.nan
    has_direction = direction_flag not in _FAILED and kind != "V"
    return int(speed) / 10, int(direction) if has_direction else np.nan


def isd_values(table: Table) -> dict[str, Floats]:
    wind = table["wnd"]
    speed, direction = np.array([_speed_and_direction(match) for match in _coded(wind, _WIND)])[wind.codes].T
    values = {"speed": speed, "direction": direction}
    if "tmp" in table:
        kelvin = [
            int(match[1]) / 10 + 273.15 if match and match[1] != "+9999" and match[2] not in _FAILED else np.nan
            for match in _coded(table["tmp"], _TEMPERATURE)
        ]
        values["t2m"] = np.array(kelvin)[table["tmp"].codes]
    return _possible(values)


def is_isd_lite(lines: Iterable[str]) -> bool:
    return bool(_LITE_LINE.fullmatch(next(filter(str.strip, lines), "")))


def read_isd_lite(path: Path, text: Iterable[str]) -> pd.DataFrame:
    """Twelve numbers a line, in UTC and tenths. Only the file's name, USAF-WBAN-year, says which station it is."""
    lines = {number: line.strip() for number, line in enumerate(text, start=1) if line.strip()}

    def refusal(number: int) -> KMCastError:
        return KMCastError(f"{path}, line {number}: '{lines[number][:70]}' is not ISD-Lite. Fetch the file again.")

    if damaged := [number for number, line in lines.items() if not _LITE_LINE.fullmatch(line)]:
        raise refusal(damaged[0])
    numbers = np.loadtxt(list(lines.values()), ndmin=2)
    numbers[numbers == _LITE_MISSING] = np.nan
    times = pd.to_datetime(pd.DataFrame(numbers[:, :4], columns=["year", "month", "day", "hour"]), errors="coerce")
    if (wrong := ~times.dt.year.between(1701, 2199).to_numpy() | (numbers[:, 3] > 24)).any():
        raise refusal(list(lines)[wrong.argmax()])
    tenths_celsius, direction, tenths_speed = numbers[:, [4, 7, 8]].T
    values = _possible({"speed": tenths_speed / 10, "direction": direction, "t2m": tenths_celsius / 10 + 273.15})
    named = re.search(r"\w{6}-\d{5}", path.name)
    return pd.DataFrame({"station": named[0] if named else path.stem, "name": "", "time": times, **values})
