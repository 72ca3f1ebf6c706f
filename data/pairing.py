"""Matching the samples of two sets of fields, and splitting them by valid time."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arrays import Indices
from ..core.errors import KMCastError
from ..core.times import DAY, calendar_of, time_step, to_seconds

log = logging.getLogger(__name__)

START = "forecast_reference_time"
MOST_HELD_OUT = 2000
MOST_VALIDATION = 256


def describe_period(fields: xr.Dataset) -> str:
    times = fields["time"].values
    return f"{str(times.min())[:16]} to {str(times.max())[:16]}".replace("T", " ")


def is_analysis(fields: xr.Dataset) -> bool:
    """Analyses have no start, or start at their valid time, and pair with any run."""
    return START not in fields.coords or bool((fields[START].values == fields["time"].values).all())


def _are_days(forecast: xr.Dataset, series: xr.Dataset) -> bool:
    """Whether daily forecasts from midnight have leads of 0.5, 1.5, ... days, and a daily series is at midnight.

    That is how daily means are stamped at their centre in one file and at their start in another.
    """
    if is_analysis(forecast) or not is_analysis(series):
        return False
    methods = [str(one.attrs.get("cell_methods")) for fields in (forecast, series) for one in fields.data_vars.values()]
    valid, starts, days = (to_seconds(times.values) for times in (forecast["time"], forecast[START], series["time"]))
    return (
        not ((valid - DAY // 2) % DAY).any()
        and not (starts % DAY).any()
        and not (days % DAY).any()
        and time_step(valid - starts) == time_step(days) == DAY
        and not any("time: point" in method for method in methods)
    )


def pair_samples(first: xr.Dataset, second: xr.Dataset, *, by_start: bool = True) -> tuple[Indices, Indices]:
    """Positions in `first` and in `second` of the samples that match, in the order of `first`.

    Samples match by valid time, and by forecast start too where both sets are forecasts, unless `by_start` is
    false. Where several samples of `second` match, the one with the shortest lead is taken.
    """
    calendars = {calendar_of(fields["time"].values) for fields in (first, second)}
    if len(calendars - {"standard", "proleptic_gregorian"}) and len(calendars) > 1:
        raise KMCastError(f"Times in different calendars ({', '.join(sorted(calendars))}) cannot be paired.")
    keys = ["time", START] if by_start and not (is_analysis(first) or is_analysis(second)) else ["time"]
    left, right = (
        pd.DataFrame({name: to_seconds(fields[name].values) for name in ("time", START) if name in fields.coords})
        for fields in (first, second)
    )
    if _are_days(first, second):
        log.warning(
            "The forecasts are a day apart and stamped at noon, and the other series is daily and stamped at midnight: "
            "both are taken to be daily means, and are paired by UTC day. If they are instants, this is 12 h off."
        )
        left["time"] -= DAY // 2
    if START in right:
        right = right.sort_values(START, ascending=False, kind="stable")
    pairs = left[keys].reset_index().merge(right[keys].drop_duplicates().reset_index(), on=keys)
    if pairs.empty:
        shared_times = np.intersect1d(left["time"], right["time"]).size
        cause = (
            f"they share {shared_times} valid times, but none from the same forecast start"
            if shared_times
            else f"one covers {describe_period(first)}, the other {describe_period(second)}"
        )
        raise KMCastError(
            f"The two sets of files have no common times: {cause}. Use files of the same period and runs."
        )
    in_first, in_second = pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()
    unpaired = len(left) - len(pairs), len(right) - len(np.unique(in_second))
    if any(unpaired):
        log.info("Paired %d samples; %d of the first set and %d of the second have no partner.", len(pairs), *unpaired)
    return in_first, in_second


@dataclass(frozen=True)
class Split:
    """Sample positions, each part in time order. No valid time is in two parts."""

    train: Indices
    validation: Indices
    held_out: Indices


def cut_end(seconds: Indices, count: int) -> tuple[Indices, Indices]:
    """Positions before and in the last `count` samples; the end grows to take in whole valid times."""
    order = np.argsort(seconds, kind="stable")
    if count <= 0:
        return order, order[:0]
    cut = int(np.searchsorted(seconds[order], seconds[order[max(len(order) - count, 0)]]))
    return order[:cut], order[cut:]


def held_out_count(samples: int, requested: int | None) -> int:
    return min(max(samples // 6, 1), MOST_HELD_OUT) if requested is None else requested


def split_samples(seconds: Indices, held_out: int | None, validation: int | None = None, most: int = -1) -> Split:
    """The held-out end; before it the validation split; and the first `most` of the rest, if that is positive."""
    rest, end = cut_end(seconds, held_out_count(len(seconds), held_out))
    if validation is None:
        validation = min(max(len(rest) // 10, 1), MOST_VALIDATION) if len(np.unique(seconds[rest])) > 2 else 0
    train, checked = cut_end(seconds[rest], min(validation, len(rest)))
    train = rest[train[:most] if most > 0 else train]
    if not len(train):
        raise KMCastError(
            f"Nothing is left to train on: of {len(seconds)} pairs at {len(np.unique(seconds))} valid times, "
            f"{len(end)} are held out and {len(checked)} are for validation. Give more data, or lower "
            "datasets.val_samples."
        )
    return Split(train, rest[checked], end)
