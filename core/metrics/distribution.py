"""Distributions of values that stream past."""

import math

import numpy as np

from ..arrays import Array, Floats

_BINS = 1 << 14
KL_BINS = 100


class Histogram:
    """Counts in bins no wider than 1/8,000 of the values' range, which need not be known beforehand.

    The bins' width is a power of two and doubles as the range grows, so the result does not depend on the order.
    """

    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self.width, self.first = 2.0**-60, 0
        self.counts: Floats = np.zeros(_BINS)

    def add(self, values: Floats) -> None:
        """Count finite values."""
        if not values.size:
            return
        self._cover(float(values.min()), float(values.max()))
        bins = np.floor(values * (1 / self.width))
        bins -= self.first
        self.counts += np.bincount(bins.astype(np.intp).ravel(), minlength=_BINS)

    def _cover(self, low: float, high: float) -> None:
        self.low, self.high, width = min(self.low, low), max(self.high, high), self.width
        finest = max(-self.low, self.high) / 2**23  # bin numbers stay exact in float32
        while width < finest or self.high // width - self.low // width >= _BINS:
            width *= 2
        first = int(self.low // width)
        if (width, first) != (self.width, self.first):
            used = np.flatnonzero(self.counts)
            moved = ((self.first + used) * self.width // width).astype(np.intp) - first
            self.counts = np.bincount(moved, self.counts[used], _BINS).astype(np.float64)
            self.width, self.first = width, first

    @property
    def edges(self) -> Floats:
        return np.asarray((self.first + np.arange(_BINS + 1)) * self.width)

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def mean(self) -> float:
        return float(self.counts @ self.edges[:-1] / np.float64(self.total) + self.width / 2)

    @property
    def std(self) -> float:
        offsets = self.edges[:-1] + self.width / 2 - self.mean
        return float(np.sqrt(self.counts @ offsets**2 / np.float64(self.total)))

    def quantiles(self, levels: Array) -> Floats:
        if not self.total:
            return np.full(len(levels), np.nan)
        cumulative, wanted = np.cumsum(self.counts), levels * self.total
        bins = np.searchsorted(cumulative, wanted)
        values = self.edges[bins + 1] - self.width * (cumulative[bins] - wanted) / self.counts[bins]
        return np.asarray(np.clip(values, self.low, self.high))

    def rebinned(self, inner_edges: Floats) -> Floats:
        """Counts between other edges, with an open bin at each end."""
        below = np.interp(inner_edges, self.edges, np.r_[0, np.cumsum(self.counts)])
        return np.diff(np.concatenate([[0], below, [self.total]]))


def kl_divergence(forecast: Histogram, truth: Histogram) -> float:
    """`sum f log(f / o)` in nats, over 100 equal bins across both. An empty bin of the truth gets half a count."""
    if not truth.total:
        return math.nan
    inner_edges = np.linspace(min(forecast.low, truth.low), max(forecast.high, truth.high), KL_BINS + 1)[1:-1]
    own, theirs = forecast.rebinned(inner_edges) / forecast.total, truth.rebinned(inner_edges)
    used = own > 0
    theirs = np.where(used & (theirs < 0.5), np.maximum(theirs, np.minimum(0.5, own * truth.total)), theirs)
    return float(own[used] @ np.log(own[used] * theirs.sum() / theirs[used]))
