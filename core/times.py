"""Times of any calendar as plain seconds, for matching, keying and date features."""

import re
from typing import Any

import cftime
import numpy as np

from .arrays import Array, Indices

EPOCH_UNITS = "seconds since 1970-01-01 00:00:00"
DAY = 86_400
_YEAR_DAYS = {"360_day": 360.0, "noleap": 365.0, "all_leap": 366.0, "julian": 365.25}


def calendar_of(times: Array) -> str:
    """The CF calendar of `datetime64` or `cftime` values."""
    return str(times.flat[0].calendar) if times.dtype == object else "proleptic_gregorian"


def to_seconds(times: Array) -> Indices:
    """Whole seconds since 1970, counted in the times' own calendar."""
    if times.dtype == object:
        return np.asarray(np.rint(np.asarray(cftime.date2num(times, EPOCH_UNITS), float)), np.int64)
    return np.asarray((times + np.timedelta64(500, "ms")).astype("datetime64[s]"), np.int64)


def parse_date(text: str, calendar: str) -> int | None:
    """Seconds since 1970 of a year, a month, a day or an hour and minute, in ISO order; None for anything else."""
    if not (match := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d)(?::(\d\d))?)?)?)?", text)):
        return None
    parts = [int(part or default) for part, default in zip(match.groups(), (0, 1, 1, 0, 0), strict=True)]
    dates: Any = cftime.datetime  # whose calendars are typed as literals
    try:
        return int(cftime.date2num(dates(*parts, calendar=calendar), EPOCH_UNITS))
    except ValueError:
        return None


def year_seconds(calendar: str) -> float:
    return DAY * _YEAR_DAYS.get(calendar, 365.2425)


def time_step(seconds: Indices, starts: Indices | None = None) -> int:
    """The commonest gap between valid times, within a forecast run where there are runs; 0 if none."""
    runs = np.zeros_like(seconds) if starts is None else starts
    order = np.lexsort((seconds, runs))
    gaps = np.diff(seconds[order])[np.diff(runs[order]) == 0]
    values, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if len(values):
        return int(values[counts.argmax()])
    return 0 if starts is None else time_step(seconds)


def is_monthly(step: int) -> bool:
    return 28 * DAY <= step <= 31 * DAY


def describe_step(step: int) -> str:
    return "a month" if is_monthly(step) else f"{step / DAY:g} d" if step >= DAY else f"{step / 3600:g} h"
