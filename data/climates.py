"""Records of any calendar, step and grid, brought to one footing and read once for a comparison of climates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arrays import Floats
from ..core.climate.record import FieldTally, Series
from ..core.config.verification import VerifyOptions
from ..core.errors import KMCastError
from ..core.grid import Grid
from ..core.regrid import Bilinear, covering_indices
from ..core.times import DAY, describe_step
from ..core.verification.loading import sampled_variables, with_speeds
from ..core.verification.setting import Setting
from ..core.verification.stations import Stations
from .chunks import chunks
from .daily import at_step, in_years, step_of

_SERIES_VALUES = 2**22  # of each variable and source; a long record is scored at fewer points
_FEWEST_REPORTS = 30


def on_one_footing(records: Mapping[str, xr.Dataset], names: Mapping[str, str]) -> tuple[dict[str, xr.Dataset], int]:
    """The records at the longest of their time steps, in the calendar months that all hold; and that step."""
    for source, fields in records.items():
        if fields.attrs.get("placeholder_times") or not step_of(fields):
            raise KMCastError(f"The {names[source]} is not a dated series, so it has no climate. Give a longer record.")
    step = max(map(step_of, records.values()))
    records = {
        source: at_step(fields, step, f"The fields of the {names[source]}") for source, fields in records.items()
    }
    months = {source: fields["time"].dt.month.values for source, fields in records.items()}
    if not (shared := set.intersection(*map(set, months.values()))):
        raise KMCastError("The records have no calendar month in common. Give records of the same seasons.")
    kept = {source: np.flatnonzero(np.isin(held, list(shared))) for source, held in months.items()}
    return {source: fields.isel(sample=kept[source]) for source, fields in records.items()}, step


def scored_points(records: Mapping[str, xr.Dataset], grid: Grid) -> tuple[slice, slice]:
    """Every so many rows and columns, so that memory does not grow with the record."""
    longest = max(fields.sizes["sample"] * fields.sizes.get("member", 1) for fields in records.values())
    stride = int(np.ceil(np.sqrt(grid.shape[0] * grid.shape[1] * longest / _SERIES_VALUES)))
    rows, columns = (slice((size - 1) % stride // 2, None, stride) for size in grid.shape)
    return rows, columns


def observed_series(
    table: pd.DataFrame, forecast: xr.Dataset, step: int, options: VerifyOptions
) -> tuple[Stations, Series]:
    """The stations on their own dates: as daily means if the step is a day, else at the forecast's hours."""
    if step > DAY:
        raise KMCastError(f"Stations cannot be compared with a step of {describe_step(step)}. Unset verify.stations.")
    reported = pd.to_datetime(table["time"], utc=True).dt.tz_localize(None)
    first = forecast["time"][0].dt
    offset = pd.Timedelta(seconds=int(3600 * first.hour + 60 * first.minute) % step)
    times = pd.date_range(reported.min().floor("D") + offset, reported.max().ceil("D") + offset, freq=f"{step}s")
    samples = xr.Dataset(coords={"time": ("sample", times), **Grid.of(forecast).coords})
    samples = samples.isel(sample=np.isin(times.month, forecast["time"].dt.month.values))
    if not samples.sizes["sample"]:
        raise KMCastError("The stations have no report in the forecast's months. Give records of the same seasons.")
    samples = in_years(samples, options.truth_years or options.years, "verify.truth_years", "The station table")
    daily = step == DAY if options.station_daily_means is None else options.station_daily_means
    stations = Stations(table, Setting(samples, replace(options, station_daily_means=daily)))
    enough = {name: np.isfinite(seen).sum(axis=0) >= _FEWEST_REPORTS for name, seen in stations.observed.items()}
    values = {
        name: np.where(enough[name], seen, np.nan).T[:, None]
        for name, seen in stations.observed.items()
        if enough[name].any()
    }
    if not values:
        raise KMCastError(
            f"No station on the grid ({Grid.of(forecast).bounds}) has {_FEWEST_REPORTS} usable reports "
            f"({stations.matching}). Check the stations' positions and period."
        )
    return stations, _dated(values, samples)


def _dated(values: dict[str, Floats], fields: xr.Dataset) -> Series:
    return Series(values, fields["time"].dt.year.values, fields["time"].dt.month.values)


def read_climate(
    fields: xr.Dataset,
    grid: Grid,
    points: tuple[slice, slice],
    stations: Stations | None,
    variables: list[str],
    name: str,
) -> tuple[FieldTally, Series, Series]:
    """One pass over a record, interpolated to `grid` if it is on another: its tally, and its series on the grid and
    at the stations."""
    own, regrid = Grid.of(fields), None
    if not own.matches(grid):
        if not own.covers(*own.locate(*grid.points)).all():
            raise KMCastError(
                f"The {name} ({own.bounds}) does not cover the forecast ({grid.bounds}). Use a larger area."
            )
        fields = fields.isel(dict(zip(own.dims, covering_indices(own, grid), strict=True)))
        regrid = Bilinear.between(Grid.of(fields), grid)
    held, tally = sampled_variables(fields, variables), FieldTally(fields.sizes["sample"])
    if not held:
        raise KMCastError(f"The {name} has none of the forecast's variables ({', '.join(variables)}). Check the path.")
    places: tuple[dict[str, list[Floats]], ...] = {}, {}
    for positions, values in chunks(fields, held, grid.shape[0] * grid.shape[1]):
        values = with_speeds({key: regrid(array) for key, array in values.items()} if regrid else values)
        tally.add(values, positions)
        on_grid = {key: array[..., *points].reshape(*array.shape[:2], -1).copy() for key, array in values.items()}
        for parts, found in zip(places, (on_grid, stations.sample(values) if stations else {}), strict=True):
            for key, array in found.items():
                parts.setdefault(key, []).append(array.transpose(2, 0, 1))
    at_points, at_stations = (
        _dated({key: np.concatenate(arrays, axis=2) for key, arrays in parts.items()}, fields) for parts in places
    )
    return tally, at_points, at_stations
