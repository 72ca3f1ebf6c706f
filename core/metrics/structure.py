"""Spatial structure: window sums, structural similarity, variograms. The last two axes are the grid's."""

import numpy as np

from ..arrays import Array, Floats

SSIM_WINDOW = 7
VARIOGRAM_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def _running_sums(values: Array, width: int) -> Array:
    """Sums of `width` neighbours along the last axis, built from sums of 1, 2, 4, ... of them."""
    count, start, span = values.shape[-1] - width + 1, 0, 1
    total = None
    while True:
        if width & span:
            part = values[..., start : start + count]
            total, start = part if total is None else total + part, start + span
        if 2 * span > width:
            return np.asarray(total)
        values, span = values[..., :-span] + values[..., span:], 2 * span


def window_sums(values: Array, width: int) -> Array:
    """Sums over every whole `width` × `width` window."""
    return _running_sums(_running_sums(values.mT, width).mT, width)


class Similarity:
    """SSIM (Wang et al. 2004) to the given truth fields, in 7 × 7 uniform windows, as a map for each field."""

    def __init__(self, truth: Floats, data_range: Floats) -> None:
        # Variances are taken about a level near the values, or float32 would lose them in 290 K.
        self.level = truth.max(axis=(-2, -1), keepdims=True) - data_range[..., None, None] / 2
        self.luminance_floor, self.contrast_floor = ((k * data_range[..., None, None]) ** 2 for k in (0.01, 0.03))
        self.truth = truth - self.level
        self.mean, self.variance = self._moments(self.truth)

    @staticmethod
    def _local_mean(values: Floats) -> Floats:
        return window_sums(values, SSIM_WINDOW) / SSIM_WINDOW**2

    def _moments(self, fields: Floats) -> tuple[Floats, Floats]:
        mean = self._local_mean(fields)
        return mean, self._local_mean(fields * fields) - mean * mean

    def __call__(self, forecast: Floats) -> Floats:
        forecast = forecast - self.level
        mean, variance = self._moments(forecast)
        covariance = self._local_mean(forecast * self.truth) - mean * self.mean
        floor = self.contrast_floor * (1 - SSIM_WINDOW**-2)  # as if the variances were unbiased
        own, theirs = mean + self.level, self.mean + self.level
        luminance = (2 * own * theirs + self.luminance_floor) / (own * own + theirs * theirs + self.luminance_floor)
        return np.asarray(luminance * (2 * covariance + floor) / (variance + self.variance + floor))


def variogram_sums(fields: Floats, valid: Array | None, lags: list[int], axis: int) -> Floats:
    """Half the summed squared difference, and the number of pairs, at each lag along an axis."""
    sums = np.zeros((2, len(lags)))
    for index, lag in enumerate(lags):
        near, far = ((..., part, *[slice(None)] * (-1 - axis)) for part in (slice(-lag), slice(lag, None)))
        difference, pairs = fields[near] - fields[far], fields[near].size
        if valid is not None:
            both = valid[near] & valid[far]
            difference, pairs = difference * both, int(np.count_nonzero(both))
        flat = difference.reshape(len(fields), -1)
        sums[:, index] = np.vecdot(flat, flat).sum(dtype=np.float64) / 2, pairs
    return sums


def correlation_length(distance: Floats, semivariance: Floats, variance: float) -> float:
    """Where the correlation `1 - semivariance / variance` first falls to 1/e; NaN if it never does."""
    distance, lost = np.r_[0, distance], np.r_[0, semivariance / variance]
    level = 1 - np.exp(-1)
    past = int(np.argmax(lost >= level))
    return float(np.interp(level, lost[past - 1 : past + 1], distance[past - 1 : past + 1])) if past else np.nan
