"""Preparing forecast runs: finer time steps, late arrival, and the analysis that was known at the start."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arrays import Floats, Indices
from ..core.errors import KMCastError
from ..core.times import calendar_of, describe_step, to_seconds
from .daily import runs_of, step_of
from .pairing import START, is_analysis
from .pairs import Fields
from .readers.lazy import lazy_array
from .readers.samples import to_dates
from .readers.source import Selection

log = logging.getLogger(__name__)

OLDEST_ANALYSIS = 6 * 3600  # before the start
_LONGEST_GAP = 6 * 3600  # that is interpolated across, unless the usual step is longer


def starts_of(fields: Fields) -> Indices | None:
    """Forecast starts in seconds; None for analyses."""
    return None if is_analysis(fields.data) else to_seconds(fields.data[START].values)


def _required_starts(fields: Fields, purpose: str) -> Indices:
    if (starts := starts_of(fields)) is None:
        raise KMCastError(f"{purpose} needs forecasts, and {fields.name} has no forecast starts before its times.")
    return starts


@dataclass(frozen=True)
class _Blend:
    variable: xr.Variable  # over (sample, row, column)
    ends: Indices  # (sample, 2): the samples before and after
    shares: Floats  # of the one after

    def read(self, selection: Selection) -> Floats:
        needed, places = np.unique(self.ends[selection.samples], return_inverse=True)
        before, after = self.variable[needed, selection.rows, selection.columns].values[places.reshape(-1, 2).T]
        return np.asarray(before + self.shares[selection.samples, None, None] * (after - before), np.float32)[None]


def interpolated(fields: Fields, step: int) -> Fields:
    """With more times, at the multiples of `step` seconds: linear between neighbours of one run, and lazy."""
    data, dims = fields.data, ("sample", *fields.grid.dims)
    fields.require([])
    if (starts := starts_of(fields)) is None:
        data = data.drop_vars(START, errors="ignore")  # or the new times would pass for forecasts
    seconds, runs = to_seconds(data["time"].values), runs_of(data) if starts is None else starts
    order, longest = np.lexsort((seconds, runs)), max(step_of(data), _LONGEST_GAP)
    rows = []
    for here, following in zip(order, np.roll(order, -1), strict=True):
        rows.append((here, here, seconds[here]))
        if runs[here] == runs[following] and seconds[following] - seconds[here] <= longest:
            between = range(seconds[here] // step * step + step, seconds[following], step)
            rows += [(here, following, second) for second in between]
    ends, times = np.array(rows)[:, :2], np.array(rows)[:, 2]
    shares = (times - seconds[ends[:, 0]]) / np.maximum(np.diff(seconds[ends])[:, 0], 1)
    dates = "sample", to_dates(times, calendar_of(data["time"].values)), data["time"].attrs
    result = data.isel(sample=ends[:, 0]).assign_coords(time=dates)
    for name, array in data.data_vars.items():
        if "sample" in array.dims:
            blend = _Blend(array.variable.transpose(*dims), ends, shares)
            result[name] = xr.Variable(dims, lazy_array(blend, (len(times), *fields.grid.shape)), array.attrs)
    log.info(
        "%s is interpolated from %d times to %d, %s apart.", fields.name, len(order), len(times), describe_step(step)
    )
    return Fields(result, fields.name)


def shifted(fields: Fields, delay: int) -> Fields:
    """Each run as a forecast issued `delay` seconds after its start, without the leads that are over by then."""
    issued = _required_starts(fields, "A lead shift") + delay
    ahead = np.flatnonzero(to_seconds(fields.data["time"].values) > issued)
    if not len(ahead):
        raise KMCastError(f"{fields.name} has no lead beyond the lead shift of {describe_step(delay)}.")
    dates = "sample", to_dates(issued, calendar_of(fields.data["time"].values)), fields.data[START].attrs
    return Fields(fields.data.assign_coords({START: dates}), fields.name).take(ahead)


def analysis_positions(forecasts: Fields, analyses: Fields, delay: int) -> Indices:
    """For each forecast, the last analysis at or before its run's start; -1 where none is recent enough.

    `delay` is the forecasts' lead shift. Where `analyses` are themselves runs, the shortest lead is taken.
    """
    starts = pd.DataFrame({"time": _required_starts(forecasts, "The analysis as an input") - delay})
    held = pd.DataFrame({"time": to_seconds(analyses.data["time"].values), "run": runs_of(analyses.data)})
    held = held.sort_values(["time", "run"]).reset_index(names="position")
    found = pd.merge_asof(starts.reset_index().sort_values("time"), held, on="time", tolerance=OLDEST_ANALYSIS)
    return np.asarray(found.sort_values("index")["position"].fillna(-1), np.int64)
