"""Where a variable's points lie: latitude and longitude, or a projection's axes."""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats
from ....core.errors import KMCastError
from ....core.grid import Grid
from ...units import conversion
from .handles import Entry, Header
from .stored import values_of

_SIGNS = {
    "lat": ("latitude", ("degrees_north", "degree_north", "degree_n", "degrees_n"), ("lat", "latitude", "nav_lat")),
    "lon": ("longitude", ("degrees_east", "degree_east", "degree_e", "degrees_e"), ("lon", "longitude", "nav_lon")),
}
_AXIS_NAMES = {
    "x": {"x", "rlon", "west_east", "lon", "longitude", "projection_x_coordinate", "grid_longitude"},
    "y": {"y", "rlat", "south_north", "lat", "latitude", "projection_y_coordinate", "grid_latitude"},
}


@dataclass(frozen=True)
class Placement:
    grid: Grid
    rows: str | None  # a point has no dimensions
    columns: str | None
    x_decreases: bool = False


def find_coordinate(header: Header, dims: tuple[str, ...], axis: str, names: dict[str, str]) -> Entry | None:
    """The latitude (`axis="lat"`) or longitude over some of these dimensions; given none, a single value."""
    if names.get(axis) in header.entries:
        return header.entries[names[axis]]
    standard_name, units, usual_names = _SIGNS[axis]
    candidates = [
        entry
        for entry in header.entries.values()
        if (entry.dims and set(entry.dims) <= set(dims) if dims else set(entry.sizes.values()) <= {1})
        and not entry.text("standard_name").startswith(("grid_", "projection_"))
        and entry.name not in ("rlat", "rlon")
        and (
            entry.text("standard_name") == standard_name
            or entry.text("units").lower() in units
            or entry.name.lower() in usual_names
        )
    ]
    return max(candidates, key=lambda entry: len(entry.dims), default=None)


def _is_axis(header: Header, dim: str, axis: str) -> bool:
    entry = header.entries.get(dim)
    described = [entry.text("axis").lower(), entry.text("standard_name")] if entry else []
    return bool(_AXIS_NAMES[axis] & {dim.lower(), *described})


def plane_of(header: Header, entry: Entry) -> Floats:
    """A 2-D coordinate, which may be repeated along time, as long as it stays the same."""
    leading = len(entry.dims) - 2
    first = values_of(entry, (0,) * leading)
    if leading and (steps := entry.sizes[entry.dims[0]]) > 1:
        # The middle too, in case a nest returns to where it began.
        for step in {steps // 2, steps - 1}:
            if np.abs(values_of(entry, (step,) + (0,) * (leading - 1)) - first).max() > 1e-4:
                raise KMCastError(
                    f"{header.path}: {entry.name} changes with time, so this is a moving nest. KMCast needs a fixed "
                    "grid: use the parent domain."
                )
    return first


def place(header: Header, variable: Entry, names: dict[str, str]) -> Placement | None:
    """The grid of a variable; None if it is not on one."""
    lat, lon = (find_coordinate(header, variable.dims, axis, names) for axis in _SIGNS)
    if lat and lon and len(lat.dims) == len(lon.dims) == 1 and lat.dims != lon.dims:
        return Placement(checked_grid(header, values_of(lat), values_of(lon)), lat.dims[0], lon.dims[0])
    if lat and lon and len(lat.dims) > 1 and lat.dims == lon.dims:
        (rows, columns), points = lat.dims[-2:], [plane_of(header, lat), plane_of(header, lon)]
        if _is_axis(header, rows, "x") and not _is_axis(header, columns, "x"):
            rows, columns, points = columns, rows, [values.T for values in points]
    elif mapping := header.entries.get(variable.text("grid_mapping")):
        rows, columns = (next((dim for dim in variable.dims if _is_axis(header, dim, axis)), "") for axis in "yx")
        if not {rows, columns} <= header.entries.keys():
            return None
        points = _unproject(header, mapping, header.entries[columns], header.entries[rows])
    else:
        return None
    x = values_of(header.entries[columns]) if columns in header.entries else np.zeros(1)
    return Placement(checked_grid(header, *points), rows, columns, bool(x.flat[-1] < x.flat[0]))


def place_point(header: Header, names: dict[str, str]) -> Placement:
    """Where a file without a grid says that its series are, if it does."""
    lat, lon = (find_coordinate(header, (), axis, names) for axis in _SIGNS)
    if lat and lon:
        return Placement(checked_grid(header, values_of(lat).ravel()[:1], values_of(lon).ravel()[:1]), None, None)
    return Placement(Grid.nowhere(), None, None)


def _unproject(header: Header, mapping: Entry, x: Entry, y: Entry) -> list[Floats]:
    import pyproj

    to_metres = conversion(x.text("units"), "m")
    scale = to_metres.scale if to_metres else 1.0  # a rotated pole's axes are in degrees
    # CF gives the false origin in the axes' units, and pyproj takes it in metres.
    attrs = {key: value * scale if key.startswith("false_") else value for key, value in mapping.attrs.items()}
    try:
        crs = pyproj.CRS.from_cf(attrs)
    except (pyproj.exceptions.CRSError, KeyError) as error:
        raise KMCastError(
            f"{header.path}: the projection {mapping.name} is incomplete ({error}). Add lat and lon variables."
        ) from None
    transformer = pyproj.Transformer.from_crs(crs, crs.source_crs or crs, always_xy=True)
    lon, lat = transformer.transform(*np.meshgrid(scale * values_of(x), scale * values_of(y)))
    return [lat, lon]


def checked_grid(header: Header, lat: Floats, lon: Floats) -> Grid:
    if not (lat.size and lon.size and (np.abs(lat) <= 90.001).all() and (np.abs(lon) <= 720).all()):
        raise KMCastError(
            f"{header.path}: its latitudes or longitudes are missing, or are not degrees. If other variables hold "
            "them, give their names with +datasets.read.names.lat=NAME and +datasets.read.names.lon=NAME."
        )
    if lat.ndim == 1 and not ((np.diff(lat) > 0).all() or (np.diff(lat) < 0).all()):
        raise KMCastError(f"{header.path}: its latitudes are not in order. Sort the file by latitude.")
    return Grid(lat, lon)
