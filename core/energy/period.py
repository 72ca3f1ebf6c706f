"""What a record's samples stand for in time."""

from functools import cached_property

import numpy as np
import xarray as xr

from ..arrays import Floats, Indices
from ..times import DAY, to_seconds

YEAR_HOURS = 8766.0
_MONTH_DAYS = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_FULL_MONTH = 0.8


class Period:
    """A valid time counts once, however many runs hold it. In an annual record, each month counts by its length."""

    def __init__(self, times: xr.DataArray, runs: Indices, step: int) -> None:
        self.seconds, self.runs, self.step = to_seconds(times.values), runs, step
        distinct, position, repeats = np.unique(self.seconds, return_inverse=True, return_counts=True)
        self.hours = len(distinct) * step / 3600
        months, weights = times.dt.month.values - 1, 1 / repeats[position]
        in_month = np.bincount(months, weights, 12)
        dates = np.bincount(np.unique(months * 32 + times.dt.day.values) // 32, minlength=12)
        self.annual = bool((np.minimum(dates, in_month * step / DAY) >= _FULL_MONTH * _MONTH_DAYS).all())
        if self.annual:
            weights *= _MONTH_DAYS[months] / in_month[months]
        self.weights: Floats = weights / weights.sum()

    @cached_property
    def successive(self) -> tuple[Indices, Indices]:
        """The samples before and after each single time step within a run."""
        order = np.lexsort((self.seconds, self.runs))
        follows = (np.diff(self.seconds[order]) == self.step) & (np.diff(self.runs[order]) == 0)
        return order[:-1][follows], order[1:][follows]
