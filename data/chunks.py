"""Walking through a lazy Dataset in flat memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from ..core.arrays import Floats, Indices
from ..core.grid import Grid

_VALUES_AT_ONCE = 2**21


def chunks(fields: xr.Dataset, names: Sequence[str], area: int = 0) -> Iterator[tuple[Indices, dict[str, Floats]]]:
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
