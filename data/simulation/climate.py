"""Decades of the region's coarse wind under a trend: as it is, and as a biased climate model has it."""

import cmath
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ...core.arrays import Array, Indices
from ...core.grid import Grid
from ...core.times import DAY, year_seconds
from .region import Region
from .weather import winter_index

TREND = -0.3 - 0.15j  # m/s a decade, in u + iv, from the start of the first year
MODEL_DEGREES = 1.0
_STEP = 6 * 3600
_YEAR = year_seconds("standard")
_OTHER_WEATHER = 1000 * _YEAR  # the same seasons and statistics, on unrelated days


@dataclass(frozen=True)
class ClimateRun:
    grid: Grid
    calendar: str
    seconds: range  # since 1970, in that calendar
    wind: Callable[[Indices], Array]  # u10 + i v10 at some of those times


def _first_year(region: Region) -> int:
    return datetime.fromtimestamp(region.seconds[0], UTC).year


def _trend(region: Region, seconds: Array) -> Array:
    return np.asarray(TREND * (1970 + seconds / _YEAR - _first_year(region))[:, None, None] / 10)


def reference_run(region: Region, years: int) -> ClimateRun:
    """The wind of `coarse.nc`, six-hourly, plus the trend."""
    start, stop = (int(datetime(_first_year(region) + later, 1, 1, tzinfo=UTC).timestamp()) for later in (0, years))

    def wind(seconds: Indices) -> Array:
        return np.asarray(region.atmosphere.coarse_winds(seconds) + _trend(region, seconds))

    return ClimateRun(region.coarse_grid, "proleptic_gregorian", range(start, stop, _STEP), wind)


def model_run(region: Region, years: int) -> ClimateRun:
    """Daily means of other weather. Its wind is turned, too weak unless it is strong, and offset by season."""
    grid, atmosphere = region.weather_on(MODEL_DEGREES)
    year = 360 * DAY
    start = (_first_year(region) - 1970) * year + DAY // 2

    def wind(seconds: Indices) -> Array:
        noons = seconds * (_YEAR / year)
        instants = range(-DAY // 2, DAY // 2, _STEP)
        mean = np.mean([atmosphere.coarse_winds(noons + offset + _OTHER_WEATHER) for offset in instants], axis=0)
        offset = 0.9 + 0.4 * winter_index(noons)[:, None, None] - 0.7j
        return np.asarray(mean * (0.6 + 0.02 * np.abs(mean)) * cmath.exp(0.2j) + offset + _trend(region, noons))

    return ClimateRun(grid, "360_day", range(start, start + years * year, DAY), wind)
