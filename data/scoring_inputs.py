"""Forecasts, truths and climatologies, from files or from memory, as the verifier's sources."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..core.arrays import Floats, Indices
from ..core.config.reading import ReadOptions
from ..core.errors import KMCastError
from ..core.grid import Grid
from ..core.verification.loading import describe_grid, sampled_variables, with_speeds
from ..core.verification.slab import Source
from .paths import Paths, as_listed
from .readers import open_fields
from .readers.memory import from_memory
from .readers.naming import same_name

Given = xr.Dataset | xr.DataArray | Paths
_SAMPLES_AT_ONCE = 16


def describe(given: Given) -> str:
    if isinstance(given, xr.Dataset | xr.DataArray):
        return "a Dataset"
    first, *rest = as_listed(given)
    return f"{first} and {len(rest)} more" if rest else str(first)


def is_simulated(fields: xr.Dataset) -> bool:
    return "simulated" in str(fields.attrs.get("source", "")).lower()


def as_fields(given: Given, role: str, options: ReadOptions | None = None, like: Sequence[str] = ()) -> xr.Dataset:
    """Files are opened, and a Dataset is given the same shape. Variables take the names in `like`, ignoring case."""
    if isinstance(given, xr.Dataset | xr.DataArray):
        fields = from_memory(given, f"The {role} ({describe(given)})", options)
    else:
        fields = open_fields(given, options=options, also=like)
        if "time" not in fields.coords:
            raise KMCastError(f"The {role} ({describe(given)}) has no fields over time. Give files that hold some.")
    held = [str(name) for name in fields.data_vars]
    return fields.rename_vars({own: name for name in like if (own := same_name(name, held)) and own not in like})


def select_grid(fields: xr.Dataset, grid: Grid) -> xr.Dataset | None:
    """`fields` at exactly the points of `grid`, which it may hold in another order or among more; else None."""
    own = Grid.of(fields)
    if not own.matches(grid) and min(own.shape) > 1 and not grid.is_nowhere:
        rows, columns = (np.rint(positions).astype(int) for positions in own.locate(*grid.points))
        rows, columns = rows[:, 0] % own.shape[0], columns[0] % own.shape[1]
        # Every second point of a finer grid is not the same field.
        steps = (np.abs(np.diff(index)) for index in (rows, columns))
        if all(np.isin(step, (1, size - 1)).all() for step, size in zip(steps, own.shape, strict=True)):
            fields = fields.isel(dict(zip(own.dims, (rows, columns), strict=True)))
    if not Grid.of(fields).matches(grid):
        return None
    if own.rectilinear != grid.rectilinear:
        renamed = dict(zip(own.dims, grid.dims, strict=True))
        fields = fields.drop_vars(["lat", "lon"]).rename_dims(renamed).assign_coords(grid.coords)
    return fields


def on_grid(fields: xr.Dataset, grid: Grid, name: str) -> xr.Dataset:
    if (selected := select_grid(fields, grid)) is None:
        raise KMCastError(
            f"The {name} is on another grid ({describe_grid(Grid.of(fields))}) than the forecast "
            f"({describe_grid(grid)}). Regrid one of them first; a coarse input belongs in verify.coarse."
        )
    return selected


def source_of(fields: xr.Dataset, positions: Indices, variables: list[str] | None) -> Source:
    """Reads only the scored variables, and only the chunk that is asked for. Position -1 is a missing sample."""
    fields = fields[sampled_variables(fields, variables) or sampled_variables(fields)]

    def source(chunk: Indices) -> xr.Dataset:
        loaded, held = fields.isel(sample=np.maximum(positions[chunk], 0)).compute(), positions[chunk] >= 0
        return loaded if held.all() else loaded.where(xr.DataArray(held, dims="sample"))

    return source


def _mean_fields(source: Source, count: int, dims: tuple[str, str]) -> dict[str, Floats]:
    """Each point's mean over samples and members. Speed is the mean of the speeds."""
    sums: dict[str, Floats] = {}
    for start in range(0, count, _SAMPLES_AT_ONCE):
        chunk = source(np.arange(start, min(start + _SAMPLES_AT_ONCE, count)))
        fields = {str(name): variable.transpose(..., *dims).values for name, variable in chunk.data_vars.items()}
        for name, values in with_speeds(fields).items():
            values = values.reshape(-1, *values.shape[-2:])
            sums[name] = sums.get(name, 0) + np.array([np.nansum(values, 0, np.float64), np.isfinite(values).sum(0)])
    return {name: total / np.where(present, present, np.nan) for name, (total, present) in sums.items()}


def climatology_source(record: xr.Dataset, samples: xr.Dataset, variables: list[str] | None, name: str) -> Source:
    """For each sample, the record's mean in that calendar month. A record of one field serves every month."""
    held, wanted = record["time"].dt.month.values, samples["time"].dt.month.values
    if len(held) == 1 or record.attrs.get("placeholder_times") or samples.attrs.get("placeholder_times"):
        held, wanted = np.zeros_like(held), np.zeros_like(wanted)
    if len(absent := np.setdiff1d(wanted, held)):
        raise KMCastError(
            f"The {name} has no field in month {absent[0]}, which is scored. Give a record that covers every scored "
            "month, or a single mean field."
        )
    dims, means = Grid.of(record).dims, {}
    for month in np.unique(wanted):
        positions = np.flatnonzero(held == month)
        means[month] = _mean_fields(source_of(record, positions, variables), len(positions), dims)

    def source(chunk: Indices) -> xr.Dataset:
        fields = {key: np.stack([means[month][key] for month in wanted[chunk]]) for key in means[wanted[0]]}
        return xr.Dataset(
            {
                key: (("sample", *dims), values, record[key].attrs if key in record else {})
                for key, values in fields.items()
            }
        )

    return source
