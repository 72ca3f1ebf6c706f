"""The two published KMCast data files: u and v along one axis, scaled to 0..1, perhaps with no coordinates."""

import numpy as np

from ....core.config.reading import ReadOptions
from ....core.errors import KMCastError
from ....core.grid import Grid
from ....core.published import GFS_V_RANGE, SCALED_U, WRF_V_RANGE
from ...units import Linear
from ..source import Contents, Source, Times
from .coordinates import find_coordinate
from .handles import Entry, Header
from .stored import Axes, Stored, values_of
from .time_axes import time_axes

ROWS, COLUMNS = 192, 256
PLACEHOLDER_DEGREES = 0.027  # 3 km
PLACEHOLDER_SECONDS = 3 * 3600
_V_RANGES = {"GFS13110": GFS_V_RANGE, "WRF13110": WRF_V_RANGE}


def is_published(header: Header) -> bool:
    return bool(_V_RANGES.keys() & header.entries.keys())


def _unscaling(low: float, high: float) -> Linear:
    return Linear(high - low, low)


def _stored_grid(header: Header, entry: Entry) -> Grid | None:
    """The grid of the points in use, if the file has coordinates that are degrees and not mere indices."""
    lat, lon = (find_coordinate(header, entry.dims[-2:], axis, {}) for axis in ("lat", "lon"))
    if not lat or not lon or len(lat.dims) != len(lon.dims):
        return None
    grid = Grid(values_of(lat), values_of(lon)).take(slice(ROWS), slice(COLUMNS))
    steps = np.abs(np.concatenate([np.diff(grid.lat, axis=0).ravel(), np.diff(grid.lon).ravel()]))
    return grid if (np.abs(grid.lat) <= 90).all() and (steps > 0).all() and np.median(steps) < 1 else None


def scan_published(header: Header, options: ReadOptions) -> Contents:
    entry = next(header.entries[name] for name in _V_RANGES if name in header.entries)
    if len(entry.dims) != 4 or entry.sizes[entry.dims[0]] < 2:
        raise KMCastError(
            f"{header.path}: {entry.name} has the dimensions {entry.sizes}, not (uv, sample, lat, lon). "
            "Fetch the published file with mode=download."
        )
    channel, sample, rows, columns = entry.dims
    attrs = header.attrs | {"published": 1}
    if not (grid := _stored_grid(header, entry)):
        sizes = min(entry.sizes[rows], ROWS), min(entry.sizes[columns], COLUMNS)
        grid, attrs["placeholder_grid"] = Grid(*(PLACEHOLDER_DEGREES * np.arange(size) for size in sizes)), 1
    when = time_axes(header, entry, (channel, rows, columns), {})
    if when and when.dims and not len(when.undated):
        times = when.times
    else:
        times, attrs["placeholder_times"] = Times(PLACEHOLDER_SECONDS * np.arange(entry.sizes[sample])), 1

    model = entry.name[:3].lower()
    option = f"datasets.read.{model}_u_range"
    u_range = options.gfs_u_range if model == "gfs" else options.wrf_u_range
    channels = {"v10": (1, _unscaling(*_V_RANGES[entry.name]))} | ({SCALED_U: (0, Linear())} if model == "gfs" else {})
    contents = Contents([], [entry.name], attrs)
    if u_range is None:
        contents.withheld["u10"] = (
            f"the range that scales its u was not published, so it gives v10 alone. "
            f"Use v10, or give {option}=[LOW,HIGH]."
        )
    elif len(u_range) == 2 and u_range[0] < u_range[1]:
        channels["u10"] = 0, _unscaling(*u_range)
    else:
        raise KMCastError(f"{option} is {list(u_range)}; it must be [LOW,HIGH] in m/s, the lower first.")
    source = Source(header.path, grid, {}, times, repeats_differ=True)
    for name, (position, units) in channels.items():
        source.layers[name] = Stored.of(header, entry, Axes(rows, columns, (sample,)), units, {channel: position})
    contents.sources.append(source)
    return contents
