"""Pointwise ridge regression of the fine field on the coarse neighbourhood.

It is the fast recipe's first guess, and every model's baseline. All fine points between the same four coarse
points share their features, so fitting and predicting are one small matrix product for each coarse cell.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats, Indices
from ..core.grid import Grid
from ..core.regrid import Bilinear

PENALTIES = 4.0, 1.0, 1 / 4, 1 / 16, 1 / 64  # from the firmest
_OFFSETS = np.arange(-1, 3)
# Features are scaled by how much we expect of them, since one penalty serves all.
_NEARNESS = np.exp(0.5**0.5 - np.hypot(*np.meshgrid(_OFFSETS - 0.5, _OFFSETS - 0.5))).astype(np.float32)
_SPEED, _OTHER, _CLOCK, _CONSTANT = 0.5, 0.15, 0.1, 3.0


@dataclass
class Sums:
    """The normal equations of each cell."""

    gram: Floats
    cross: Floats

    @classmethod
    def of(cls, features: Floats, wanted: Floats, weights: Floats | float = 1.0) -> "Sums":
        weighted = (features * weights).astype(np.float32).mT
        return cls(weighted.astype(np.float64) @ features, weighted @ wanted)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.cross + other.cross)

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.gram - other.gram, self.cross - other.cross)

    def solve(self, penalty: float) -> Floats:
        coefficients, ridge = np.empty_like(self.cross), penalty * np.eye(self.gram.shape[-1])
        for first in range(0, len(self.gram), 256):  # double precision, but never for a whole large grid at once
            cells = slice(first, first + 256)
            coefficients[cells] = np.linalg.inv(self.gram[cells] + ridge) @ self.cross[cells]
        return coefficients


def sharpen(fields: Floats) -> Floats:
    """Node values whose bilinear interpolation has nearly `fields` as its cell means."""
    nodes = fields
    for _ in range(4):
        means = nodes
        for axis in (-2, -1):
            size = fields.shape[axis]
            sides = (means.take(np.clip(np.arange(size) + shift, 0, size - 1), axis) for shift in (-1, 1))
            means = 0.75 * means + 0.125 * sum(sides)
        nodes = nodes + fields - means
    return nodes


class Regression:
    """The features of each cell, and where its fine points are. `main` lists the channels given a neighbourhood."""

    def __init__(self, coarse: Grid, fine: Grid, main: list[int], wind: list[int]) -> None:
        ratio = np.mean(coarse.spacing_km) / np.mean(fine.spacing_km)
        # Input that is already on the fine grid is thinned to a coarse one.
        self.stride = 1 if ratio > 2.5 else int(min(round(8 / ratio), max(min(coarse.shape) // 2, 1)))
        lattice = coarse.take(slice(None, None, self.stride), slice(None, None, self.stride))
        self.main, self.wind, self.interpolate = main, wind, Bilinear.between(lattice, fine)

        cells, cell_of, counts = np.unique(
            self.interpolate.corners[..., 0].ravel(), return_inverse=True, return_counts=True
        )
        order = np.argsort(cell_of, kind="stable")
        self.cells, self.points = len(cells), int(counts.max())
        self.slots = np.empty_like(order)
        self.slots[order] = (
            cell_of[order] * self.points + np.arange(len(order)) - (counts.cumsum() - counts)[cell_of[order]]
        )
        self.shape = fine.shape
        height, width = lattice.shape
        rows = np.clip(cells[:, None] // width + _OFFSETS, 0, height - 1)
        columns = np.clip(cells[:, None] % width + _OFFSETS, 0, width - 1)
        self.neighbours: Indices = rows[:, :, None] * width + columns[:, None, :]

    def thin(self, coarse: Floats) -> Floats:
        return coarse[..., :: self.stride, :: self.stride]

    def features(self, standard: Floats, clock: Floats) -> Floats:
        """(cell, sample, feature), from standardised thinned fields and each sample's clock features."""
        nodes = standard.reshape(*standard.shape[:2], -1)
        corners = nodes[:, :, self.neighbours[:, 1:3, 1:3].reshape(-1, 4)]
        parts = [
            (nodes[:, self.main][:, :, self.neighbours] * _NEARNESS).reshape(len(nodes), -1, self.cells, 16),
            _OTHER * np.delete(corners, self.main, axis=1).mean(axis=3, keepdims=True),
            np.broadcast_to(_CLOCK * clock[:, :, None, None], (*clock.shape, self.cells, 1)),
            np.full((len(nodes), 1, self.cells, 1), _CONSTANT, np.float32),
        ]
        if self.wind:
            parts.append(_SPEED * np.linalg.norm(corners[:, self.wind], axis=1, keepdims=True))
        flat = [
            part.transpose(2, 0, 1, 3).reshape(self.cells, len(nodes), part.shape[1] * part.shape[3]) for part in parts
        ]
        return np.concatenate(flat, axis=2, dtype=np.float32)

    def by_cell(self, fields: Floats) -> Floats:
        """(cell, sample, target and point), with zeros where a cell has fewer points than the largest."""
        samples, targets = fields.shape[:2]
        slotted = np.zeros((samples, targets, self.cells * self.points), np.float32)
        slotted[..., self.slots] = fields.reshape(samples, targets, -1)
        return slotted.reshape(samples, targets, self.cells, -1).transpose(2, 0, 1, 3).reshape(self.cells, samples, -1)

    def predict(self, features: Floats, coefficients: Floats) -> Floats:
        samples = features.shape[1]
        by_cell = (features @ coefficients).reshape(self.cells, samples, -1, self.points)
        slotted = by_cell.transpose(1, 2, 0, 3).reshape(samples, -1, self.cells * self.points)
        return slotted.take(self.slots, axis=2).reshape(samples, -1, *self.shape)
