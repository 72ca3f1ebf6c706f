"""Walking through a lazy Dataset in flat memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from ..core.arrays import Floats, Indices
from ..core.config.limits import MOST_GRID_POINTS
from ..core.errors import KMCastError
from ..core.grid import Grid

_VALUES_AT_ONCE = 2**21
_MOST_VALUES_A_TIME = 2**26
Chunk = tuple[Indices, dict[str, Floats]]


def require_size(fields: xr.Dataset, name: str, remedy: str) -> None:
    """One time is the least that is read at once."""
    (height, width), members = Grid.of(fields).shape, fields.sizes.get("member", 1)
    if height * width > MOST_GRID_POINTS or members * height * width > _MOST_VALUES_A_TIME:
        raise KMCastError(
            f"{name} has {members} × {height}×{width} members and points. KMCast takes {MOST_GRID_POINTS:,} points, "
            f"and {_MOST_VALUES_A_TIME:,} over all members. {remedy}"
        )


def chunks(fields: xr.Dataset, names: Sequence[str], area: int = 0) -> Iterator[Chunk]:
    """Sample positions, and each variable there as (member, sample, row, column).

    `area` is the number of points that the caller makes of a field, if that is more than the grid's own.
    """
    grid, count = Grid.of(fields), fields.sizes["sample"]
    size = max(_VALUES_AT_ONCE // (fields.sizes.get("member", 1) * max(area, grid.shape[0] * grid.shape[1])), 1)
    for first in range(0, count, size):
        part = fields[list(names)].isel(sample=slice(first, first + size)).compute()
        arrays = {name: part[name].transpose(..., "sample", *grid.dims).values for name in names}
        shaped = {name: values.reshape(-1, *values.shape[-3:]) for name, values in arrays.items()}
        yield np.arange(first, min(first + size, count)), shaped
