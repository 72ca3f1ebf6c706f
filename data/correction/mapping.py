"""Quantile mapping of series. Arrays are (point, time); each point is mapped on its own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats, Indices
from ...core.climate.statistics import quantiles


def _interpolate(x: Floats, nodes: Floats, values: Floats) -> Floats:
    """Row by row. Past the outer nodes their correction is held, so a new extreme stays an extreme."""
    rows = zip(x, np.broadcast_to(nodes, values.shape), values, strict=True)
    return np.stack([np.interp(*row) for row in rows])


def _ranks(values: Floats) -> Floats:
    """From 0 to 1 along time. Equal values, as in packed files, share a rank."""
    ranks = np.empty(values.shape, np.float32)
    for row, series in zip(ranks, values, strict=True):
        _, position, counts = np.unique(series, return_inverse=True, return_counts=True)
        row[:] = (np.cumsum(counts) - (counts + 1) / 2)[position] / max(len(series) - 1, 1)
    return ranks


def _without_trend(values: Floats, years: Indices) -> Floats:
    centred = (years - years.mean()).astype(np.float32)
    slopes = values @ centred / max(float(centred @ centred), 1e-9)
    return np.asarray(values - np.outer(slopes, centred))


def windows(years: Indices, length: int) -> Iterator[tuple[Array, Array]]:
    """Masks of times: each third of a window's length, and the window around it, which stays within the record."""
    held = np.unique(years)
    stride = len(held) if len(held) <= length else max(length // 3, 1)
    for first in range(0, len(held), stride):
        start = max(min(first - (length - stride) // 2, len(held) - length), 0)
        yield np.isin(years, held[first : first + stride]), np.isin(years, held[start : start + length])


@dataclass(frozen=True, eq=False)
class QuantileMap:
    levels: Floats
    modelled: Floats  # (point, level): the historical run's quantiles
    shifts: Floats  # and the reference's less those

    @classmethod
    def fit(cls, historical: Floats, reference: Floats, count: int) -> "QuantileMap":
        levels = (np.arange(count) + 0.5) / count
        modelled, wanted = (quantiles(values, levels) for values in (historical, reference))
        return cls(levels, modelled, wanted - modelled)

    def empirical(self, values: Floats) -> Floats:
        """`F_ref⁻¹(F_hist(x))`: the shift that the historical run needs at this value."""
        return values + _interpolate(values, self.modelled, self.shifts)

    def delta(self, values: Floats, years: Indices, window_years: int, detrend: bool) -> Floats:
        """`x + F_ref⁻¹(τ) - F_hist⁻¹(τ)`, where τ is the rank of x in its own period (Cannon et al. 2015).

        Ranks that rise with a trend would scale it by the error in variance, hence `detrend`.
        """
        corrected = np.empty_like(values)
        for own, around in windows(years, window_years):
            ranked = _without_trend(values[:, around], years[around]) if detrend else values[:, around]
            ranks = _ranks(ranked)[:, own[around]]
            corrected[:, own] = values[:, own] + _interpolate(ranks, self.levels, self.shifts)
        return corrected
