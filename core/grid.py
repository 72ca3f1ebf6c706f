"""Horizontal grids: where their points lie, and where other points lie on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, Floats, Window

EARTH_RADIUS_KM = 6371.0


def wrap_longitude(degrees: Array) -> Floats:
    """Longitudes, or their differences, in -180..180."""
    return np.where((degrees >= -180) & (degrees < 180), degrees, (degrees + 180.0) % 360.0 - 180.0)


def _unit_vectors(lat: Array, lon: Array) -> Floats:
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def _fractional_index(axis: Array, values: Array) -> Floats:
    """Position of `values` along a monotonic axis, extended linearly past its ends."""
    if axis[0] > axis[-1]:
        axis, values = -axis, -values
    below = np.clip(np.searchsorted(axis, values) - 1, 0, len(axis) - 2)
    return np.asarray(below + (values - axis[below]) / (axis[below + 1] - axis[below]))


@dataclass(frozen=True)
class Box:
    """A latitude-longitude box. It crosses the 180° meridian where `west` is east of `east`."""

    west: float
    east: float
    south: float
    north: float

    def contains(self, lat: Array, lon: Array) -> Array:
        width = self.east - self.west if self.east >= self.west else (self.east - self.west) % 360
        slack = 1e-5  # float32 coordinates on the edge are inside
        along = (lon - self.west + slack) % 360 <= width + 2 * slack
        return np.asarray(along & (lat >= self.south - slack) & (lat <= self.north + slack))

    def __str__(self) -> str:
        return f"longitude {self.west:.2f} to {self.east:.2f}, latitude {self.south:.2f} to {self.north:.2f}"


@dataclass(frozen=True, eq=False)
class Grid:
    """A grid given by two axes (1-D `lat` and `lon`) or by every point (2-D)."""

    lat: Floats
    lon: Floats

    @classmethod
    def of(cls, fields: Any) -> "Grid":
        """The grid of a Dataset or DataArray."""
        return cls(np.asarray(fields["lat"], np.float64), np.asarray(fields["lon"], np.float64))

    @classmethod
    def nowhere(cls) -> "Grid":
        """The one point of a series that has no position, such as a climate index."""
        return cls(np.zeros(1), np.zeros(1))

    @property
    def is_point(self) -> bool:
        return self.shape == (1, 1)

    @property
    def is_nowhere(self) -> bool:
        return self.is_point and not (self.lat.any() or self.lon.any())

    @property
    def rectilinear(self) -> bool:
        return self.lat.ndim == 1

    @property
    def dims(self) -> tuple[str, str]:
        return ("lat", "lon") if self.rectilinear else ("y", "x")

    @property
    def shape(self) -> tuple[int, int]:
        return self.lat.shape[0], self.lon.shape[-1]

    @property
    def coords(self) -> dict[str, Any]:
        """The `lat` and `lon` coordinates, as xarray takes them."""
        lat_dims, lon_dims = self.dims if self.rectilinear else (self.dims, self.dims)
        return {
            "lat": (lat_dims, self.lat, {"standard_name": "latitude", "units": "degrees_north"}),
            "lon": (lon_dims, self.lon, {"standard_name": "longitude", "units": "degrees_east"}),
        }

    @property
    def points(self) -> tuple[Floats, Floats]:
        """Latitude and longitude of every point, both of the grid's shape."""
        lat = self.lat[:, None] if self.rectilinear else self.lat
        return np.broadcast_to(lat, self.shape), np.broadcast_to(self.lon, self.shape)

    @cached_property
    def periodic(self) -> bool:
        """Whether the columns go round the globe."""
        if not self.rectilinear or len(self.lon) < 3:
            return False
        steps = np.abs(wrap_longitude(np.diff(self.lon)))
        return bool(abs(360 - steps.sum() - steps.mean()) < 0.5 * steps.mean())

    @cached_property
    def _steps_km(self) -> list[Floats]:
        return list(np.gradient(EARTH_RADIUS_KM * _unit_vectors(*self.points), axis=(0, 1)))

    @cached_property
    def spacing_km(self) -> tuple[float, float]:
        """Median distance between rows, and between columns."""
        rows, columns = (float(np.median(np.linalg.norm(step, axis=-1))) for step in self._steps_km)
        return rows, columns

    @cached_property
    def cell_areas(self) -> Floats:
        """Area of each cell, km²."""
        return np.asarray(np.linalg.norm(np.cross(self._steps_km[0], self._steps_km[1]), axis=-1))

    @property
    def bounds(self) -> Box:
        lat, lon = self.points
        centre = lon[lon.shape[0] // 2, lon.shape[1] // 2]
        offsets = wrap_longitude(lon - centre)
        west, east = wrap_longitude(centre + np.array([offsets.min(), offsets.max()]))
        return Box(float(west), float(east), float(lat.min()), float(lat.max()))

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same points in the same order, to about 20 m. A point without a position may be any."""
        if self.is_nowhere or other.is_nowhere:
            return self.shape == other.shape
        return self.shape == other.shape and all(
            np.abs(wrap_longitude(mine - theirs)).max() < 2e-4
            for mine, theirs in zip(self.points, other.points, strict=True)
        )

    def take(self, rows: slice | Array, columns: slice | Array) -> "Grid":
        if self.rectilinear:
            return Grid(self.lat[rows], self.lon[columns])
        return Grid(self.lat[rows][:, columns], self.lon[rows][:, columns])

    def window(self, box: Box) -> Window | None:
        """The smallest rows and columns that hold every point in the box; None if it holds none."""
        inside = box.contains(*self.points)
        rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
        if not len(rows):
            return None
        return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)

    def locate(self, lat: Array, lon: Array) -> tuple[Floats, Floats]:
        """Fractional row and column of points. Points off the grid get positions off its index range."""
        lat, lon = np.asarray(lat, np.float64), np.asarray(lon, np.float64)
        if not self.rectilinear:
            return self._locate_curvilinear(lat, lon)
        axis = np.unwrap(self.lon, period=360)
        if self.periodic:
            axis = np.append(axis, axis[0] + np.copysign(360, axis[-1] - axis[0]))
        middle = (axis[0] + axis[-1]) / 2
        return _fractional_index(self.lat, lat), _fractional_index(axis, middle + wrap_longitude(lon - middle))

    def covers(self, rows: Floats, columns: Floats, margin: float = 0.5) -> Array:
        """Which located points lie at most `margin` cells beyond the outermost grid points."""
        height, width = self.shape
        reach = margin + 1e-3
        across = self.periodic | ((columns >= -reach) & (columns <= width - 1 + reach))
        return np.asarray(across & (rows >= -reach) & (rows <= height - 1 + reach))

    def _locate_curvilinear(self, lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
        """Newton's method on the bilinear surface, from the nearest grid point."""
        from scipy.spatial import KDTree

        nodes, wanted = _unit_vectors(*self.points), _unit_vectors(lat, lon).reshape(-1, 3)
        distance, nearest = KDTree(nodes.reshape(-1, 3), balanced_tree=False).query(wanted)
        position = np.stack(np.unravel_index(nearest, self.shape), axis=-1).astype(np.float64)
        for _ in range(3):
            corner = np.clip(np.floor(position).astype(int), 0, np.array(self.shape) - 2)
            (row, column), (down, right) = corner.T, (position - corner).T[..., None]
            origin = nodes[row, column]
            along_rows, along_columns = nodes[row + 1, column] - origin, nodes[row, column + 1] - origin
            twist = nodes[row + 1, column + 1] - origin - along_rows - along_columns
            miss = wanted - origin - down * along_rows - right * along_columns - down * right * twist
            jacobian = np.stack([along_rows + right * twist, along_columns + down * twist], axis=1)
            position += np.linalg.solve(jacobian @ jacobian.mT, jacobian @ miss[..., None])[..., 0]
            position = np.clip(position, -3, np.array(self.shape) + 2)
        # A point on the far side of the globe projects onto the grid, but is not on it.
        position[distance * EARTH_RADIUS_KM > 5 * max(self.spacing_km)] = -3
        return position[:, 0].reshape(lat.shape), position[:, 1].reshape(lat.shape)
