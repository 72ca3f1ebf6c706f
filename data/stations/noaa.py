"""The coded fields of NOAA's Integrated Surface Database: its CSV form, and ISD-Lite."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.errors import KMCastError
from .table import Column, Table

_FAILED = set("2367")  # quality codes: suspect or erroneous
_WIND = re.compile(r"(\d{3}),(\w),(\w),(\d{4}),(\w)")  # direction, flag, type, speed in 0.1 m/s, flag
_TEMPERATURE = re.compile(r"([+-]\d{4}),(\w)")
_LITE_LINE = re.compile(r"\s*\d{4} +\d\d? +\d\d? +\d\d?( +-?\d+){8}\s*")
_LITE_MISSING = -9999


def _coded(column: Column, pattern: re.Pattern[str]) -> list[re.Match[str] | None]:
    matches = [pattern.fullmatch(cell) for cell in column.distinct]
    for cell, match in zip(column.distinct, matches, strict=True):
        if cell and not match:
            raise column.refusal_of(cell, "is not an ISD code. Fetch the file again, and keep it out of spreadsheets.")
    return matches


def _speed_and_direction(match: re.Match[str] | None) -> tuple[float, float]:
    if not match or match[5] in _FAILED:
        return np.nan, np.nan
    direction, direction_flag, kind, speed, _ = match.groups()
    if speed == "9999":
        return 0.0 if kind == "C" else np.nan, np.nan
    has_direction = int(direction) <= 360 and direction_flag not in _FAILED and kind != "V"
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
    return values


def is_isd_lite(text: str) -> bool:
    return bool(_LITE_LINE.fullmatch(text[:200].lstrip().partition("\n")[0]))


def read_isd_lite(path: Path, text: str) -> pd.DataFrame:
    """Twelve numbers a line, in UTC and tenths. Only the file's name, USAF-WBAN-year, says which station it is."""
    lines = {number: line for number, line in enumerate(text.splitlines(), start=1) if line.strip()}

    def refusal(number: int) -> KMCastError:
        return KMCastError(f"{path}, line {number}: '{lines[number][:70]}' is not ISD-Lite. Fetch the file again.")

    if damaged := [number for number, line in lines.items() if not _LITE_LINE.fullmatch(line)]:
        raise refusal(damaged[0])
    numbers = np.loadtxt(list(lines.values()), ndmin=2)
    numbers[numbers == _LITE_MISSING] = np.nan
    times = pd.to_datetime(pd.DataFrame(numbers[:, :4], columns=["year", "month", "day", "hour"]), errors="coerce")
    tenths_celsius, direction, tenths_speed = numbers[:, [4, 7, 8]].T
    if (wrong := times.isna().to_numpy() | (direction < 0) | (direction > 360) | (tenths_speed < 0)).any():
        raise refusal(list(lines)[wrong.argmax()])
    named = re.search(r"\w{6}-\d{5}", path.name)
    columns = {"time": times, "speed": tenths_speed / 10, "direction": direction, "t2m": tenths_celsius / 10 + 273.15}
    return pd.DataFrame({"station": named[0] if named else path.stem, "name": "", **columns})
