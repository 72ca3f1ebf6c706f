"""Linear maps between grids: bilinear interpolation, and area-weighted cell means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .arrays import Array, Floats, Indices, Window
from .errors import KMCastError
from .grid import Grid


def _apply(matrix: csr_array, fields: Array, shape: tuple[int, ...]) -> Floats:
    """Apply a map to the last two axes of `fields`."""
    columns = fields.reshape(-1, matrix.shape[1]).T
    return np.ascontiguousarray((matrix @ columns).T).reshape(*fields.shape[:-2], *shape)


@dataclass(frozen=True, eq=False)
class Bilinear:
    """Interpolation from a grid to points of any shape: four source points and weights for each."""

    source_shape: tuple[int, int]
    corners: Indices
    weights: Floats

    @classmethod
    def at(cls, source: Grid, rows: Floats, columns: Floats) -> "Bilinear":
        """To positions from `Grid.locate`. Those past the edge take the edge's value."""
        height, width = source.shape
        rows = np.clip(rows, 0, height - 1)
        columns = np.clip(columns, 0, width - 1 + source.periodic)
        top = np.minimum(rows.astype(np.int32), height - 2)
        left = np.minimum(columns.astype(np.int32), width - 2 + source.periodic)
        down, right = rows - top, columns - left
        corners = [(top + below) * width + (left + beside) % width for below in (0, 1) for beside in (0, 1)]
        weights = [vertical * sideways for vertical in (1 - down, down) for sideways in (1 - right, right)]
        return cls(source.shape, np.stack(corners, axis=-1), np.stack(weights, axis=-1).astype(np.float32))

    @classmethod
    def between(cls, source: Grid, target: Grid) -> "Bilinear":
        return cls.at(source, *source.locate(*target.points))

    def window(self, window: Window) -> "Bilinear":
        """The same map for a part of the target grid."""
        return Bilinear(self.source_shape, self.corners[window], self.weights[window])

    @cached_property
    def matrix(self) -> csr_array:
        starts = np.arange(0, self.corners.size + 1, 4, dtype=np.int32)
        shape = len(starts) - 1, self.source_shape[0] * self.source_shape[1]
        return csr_array((self.weights.ravel(), self.corners.ravel(), starts), shape=shape)

    def gather(self, fields: Array) -> Floats:
        """Quicker for a few points, and a missing neighbour that has no weight does no harm."""
        corners = fields.reshape(*fields.shape[:-2], -1)[..., self.corners]
        return np.asarray((np.where(self.weights > 0, corners, 0) * self.weights).sum(axis=-1))

    def __call__(self, fields: Array) -> Floats:
        return _apply(self.matrix, fields, self.corners.shape[:-1])


def require_cover(source: Grid, fine: Grid, source_name: str) -> None:
    if not source.covers(*source.locate(*fine.points)).all():
        raise KMCastError(
            f"{source_name} does not cover the fine grid: it spans {source.bounds}, and the fine grid "
            f"{fine.bounds}. Use coarse files of a larger area, or a smaller region."
        )


def covering_indices(source: Grid, target: Grid) -> tuple[Indices, Indices]:
    """The rows and columns of `source` that interpolation to `target` needs, in contiguous order."""
    rows, columns = source.locate(*target.points)
    height, width = source.shape
    if source.periodic:
        middle = columns[columns.shape[0] // 2, columns.shape[1] // 2]
        columns = middle + (columns - middle + width / 2) % width - width / 2
        return _span(rows, 0, height), _span(columns, -width, 2 * width)[:width] % width
    return _span(rows, 0, height), _span(columns, 0, width)


def _span(positions: Floats, start: int, stop: int) -> Indices:
    """The indices around the positions: at least two, within `start..stop`."""
    first = int(np.clip(np.floor(positions.min() + 1e-3), start, stop - 2))
    last = int(np.clip(np.ceil(positions.max() - 1e-3), first + 1, stop - 1))
    return np.arange(first, last + 1)


class CellMeans:
    """Area-weighted means of a fine field over the cells of a coarse grid.

    A fine point counts towards the cell that holds its centre. `coverage` is the share of each cell that
    the fine grid fills; a cell that holds no fine point gets NaN.
    """

    def __init__(self, fine: Grid, coarse: Grid) -> None:
        height, width = self.shape = coarse.shape
        rows, columns = coarse.locate(*fine.points)
        inside = coarse.covers(rows, columns)
        row = np.clip(np.floor(rows + 0.5).astype(int), 0, height - 1)
        column = np.floor(columns + 0.5).astype(int)
        self.cell_of = row * width + (column % width if coarse.periodic else np.clip(column, 0, width - 1))
        cells, areas = self.cell_of[inside], fine.cell_areas[inside]
        totals = np.bincount(cells, areas, minlength=height * width)
        self.coverage = totals.reshape(self.shape) / np.maximum(coarse.cell_areas, 1e-12)
        shares = (areas / totals[cells]).astype(np.float32)
        self.matrix = csr_array((shares, (cells, np.flatnonzero(inside))), shape=(height * width, inside.size))

    def __call__(self, fields: Array) -> Floats:
        means = _apply(self.matrix, fields, self.shape)
        means[..., self.coverage == 0] = np.nan
        return means
