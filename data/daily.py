"""Means over whole UTC days, or other periods, that are computed as they are read.

The mean of the wind vector is shorter than the mean of the speeds: `hypot(u10, v10)` of a daily mean is the *speed of
the mean wind*. What the means lose is kept as static maps. A daily model takes `within_day_variances` of its sub-daily
fine training samples and adds them to its static fields, which go into its predictions, where `mode=energy` finds them.
"""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arrays import Array, Floats, Indices
from ..core.errors import KMCastError
from ..core.grid import Grid
from ..core.times import DAY, calendar_of, describe_step, is_monthly, time_step, to_seconds
from ..core.variables import WITHIN_DAY
from .pairing import START
from .readers.lazy import lazy_array
from .readers.samples import to_dates
from .readers.source import Selection

log = logging.getLogger(__name__)

DAILY_MEANS = "kmcast_daily_means"
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class _Periods:
    """The complete periods: each one's samples, and its middle in seconds."""

    samples: list[Indices]
    middles: Indices
    incomplete: int
    by_run: bool


def runs_of(fields: xr.Dataset) -> Indices:
    """A label for each sample's forecast run. Without starts, a repeated time means that a run began again."""
    seconds = to_seconds(fields["time"].values)
    if START in fields.coords:
        starts = np.broadcast_to(to_seconds(fields[START].values), seconds.shape)
        return np.zeros_like(seconds) if len(np.unique(starts)) == len(starts) else starts
    if len(np.unique(seconds)) == len(seconds):
        return np.zeros_like(seconds)
    return np.cumsum(np.diff(seconds, prepend=seconds[0] - 1) <= 0)


def step_of(fields: xr.Dataset) -> int:
    """The usual time between samples, in seconds; 0 for a single time."""
    return time_step(to_seconds(fields["time"].values), runs_of(fields))


def _group(times: xr.DataArray, runs: Indices, step: int, period: int) -> _Periods:
    seconds = to_seconds(times.values)
    if is_monthly(period):
        first = (seconds // DAY - times.dt.day.values + 1) * DAY
        length = times.dt.days_in_month.values.astype(np.int64) * DAY
    else:
        first, length = seconds - seconds % period, np.full(len(seconds), period)
    # Runs that start hourly and go on three-hourly keep only the usual step, or their first hours would count thrice.
    usual = np.flatnonzero(seconds % step == np.bincount(seconds % step).argmax())
    table = pd.DataFrame({"run": runs, "first": first, "time": seconds}).iloc[usual].drop_duplicates()
    groups = [table.index.to_numpy()[at] for at in table.groupby(["run", "first"]).indices.values()]
    complete = sorted((group for group in groups if len(group) * step == length[group[0]]), key=lambda group: group[0])
    heads = [group[0] for group in complete]
    return _Periods(complete, first[heads] + length[heads] // 2, len(groups) - len(complete), bool(np.ptp(runs)))


def _complete_periods(fields: xr.Dataset, period: int, name: str) -> _Periods:
    if fields.attrs.get("placeholder_times"):
        raise KMCastError(f"{name} have no real times, so they cannot be averaged by date. Use dated files.")
    seconds, step, wanted = to_seconds(fields["time"].values), step_of(fields), describe_step(period)
    if not step or (DAY if is_monthly(period) else period) % step:
        held = f"a time step of {describe_step(step)}" if step else "a single time"
        raise KMCastError(f"{name} have {held}, so they give no means over {wanted}. Use files whose step divides it.")
    periods = _group(fields["time"], runs_of(fields), step, period)
    if not periods.samples and len(np.unique(seconds)) == len(seconds):  # one series, stitched from short runs
        periods = _group(fields["time"], np.zeros_like(seconds), step, period)
    if not periods.samples:
        raise KMCastError(
            f"{name} hold no complete period of {wanted}: each of {periods.incomplete} lacks some of its times, "
            f"{describe_step(step)} apart. Use files that cover whole periods, in UTC."
        )
    return periods


@dataclass(frozen=True)
class _Means:
    variable: xr.Variable  # over (member,) sample and the grid
    samples: list[Indices]

    def read(self, selection: Selection) -> Floats:
        means = np.empty(selection.shape, np.float32)
        at_once = max(_VALUES_AT_ONCE // (means[:, 0].size * len(self.samples[0])), 1)
        for first in range(0, len(selection.samples), at_once):
            groups = [self.samples[at] for at in selection.samples[first : first + at_once]]
            part = selection._replace(samples=np.concatenate(groups))
            values = self.variable[tuple(part)[-self.variable.ndim :]].values.reshape(part.shape)
            ends = np.cumsum([len(group) for group in groups])
            for at, own in enumerate(np.split(values, ends[:-1], axis=1), first):
                means[:, at] = own.mean(axis=1)
        return means


def period_means(fields: xr.Dataset, period: int, name: str = "The fields") -> xr.Dataset:
    """Means over each complete period of so many seconds, or each month, stamped at its middle; by forecast run."""
    periods, dims = _complete_periods(fields, period, name), Grid.of(fields).dims
    counts = len(periods.samples), describe_step(period), periods.incomplete
    log.info("%s give %d means over %s; %d incomplete periods are left out.", name, *counts)
    times: Array = to_dates(periods.middles, calendar_of(fields["time"].values))
    coords: dict[str, Any] = {"time": ("sample", times, fields["time"].attrs)}
    if START in fields.coords:
        starts = np.broadcast_to(fields[START].values, fields["time"].shape)
        if periods.by_run or (starts == starts[0]).all():
            coords[START] = ("sample", starts[[group[0] for group in periods.samples]], fields[START].attrs)
    means = fields.drop_dims("sample").drop_vars(START, errors="ignore").assign_coords(coords)
    for key, array in fields.data_vars.items():
        if "sample" in array.dims:
            variable = array.variable.transpose(..., "sample", *dims)
            shape = (*variable.shape[:-3], len(times), *variable.shape[-2:])
            lazy = lazy_array(_Means(variable, periods.samples), shape)
            means[key] = xr.Variable(variable.dims, lazy, variable.attrs | {"cell_methods": "time: mean"})
    return means.assign_attrs(kmcast_incomplete_periods=periods.incomplete)


def daily_means(fields: xr.Dataset, name: str = "The fields") -> xr.Dataset:
    """Means of complete UTC days, stamped at 12:00. Fields that are a day apart are taken to be such means already."""
    return period_means(fields, DAY, name).assign_attrs({DAILY_MEANS: 1})


def within_day_variances(fields: xr.Dataset, most_days: int = 365, name: str = "The fields") -> dict[str, Floats]:
    """Maps, by name, of the mean of |wind - its daily mean|², from days spread over the record; none if it is daily."""
    days = _complete_periods(fields, DAY, name).samples
    chosen = [days[at] for at in np.linspace(0, len(days) - 1, min(most_days, len(days))).round().astype(int)]
    maps: dict[str, Floats] = {}
    for key, components in WITHIN_DAY.items():
        if len(days[0]) > 1 and set(components) <= set(fields.data_vars):
            wind = fields[list(components)].transpose(..., *Grid.of(fields).dims)
            total: Any = sum(wind.isel(sample=day).compute().var("sample", skipna=False) for day in chosen)
            summed = np.sum([total[component].values for component in components], axis=0) / len(chosen)
            maps[key] = summed.reshape(-1, *summed.shape[-2:]).mean(axis=0, dtype=np.float32)
    return maps


def at_step(fields: xr.Dataset, step: int, name: str) -> xr.Dataset:
    """The fields as they are if they have this time step, else averaged to it."""
    own = step_of(fields)
    return fields if own == step or (is_monthly(own) and is_monthly(step)) else period_means(fields, step, name)


def in_years(fields: xr.Dataset, years: list[int] | None, option: str, name: str) -> xr.Dataset:
    """The samples from the first to the last of `years`, which is the value of `option`."""
    if years is None:
        return fields
    held = fields["time"].dt.year.values
    if len(years) != 2 or not (inside := (held >= years[0]) & (held <= years[1])).any():
        raise KMCastError(f"{name} covers {held.min()} to {held.max()}. Give {option}=[first,last] within that.")
    return fields.isel(sample=np.flatnonzero(inside))
