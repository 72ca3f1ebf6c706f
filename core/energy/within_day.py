"""Speeds within a day, given its mean wind.

The wind is taken to scatter about its daily mean as a round Gaussian, so its speed has a Rice distribution. `speed` is
that of the mean wind, and `variance` the mean of |wind - its daily mean|².
"""

from functools import cache

import numpy as np
from scipy.special import gamma, hyp1f1, i0e

from ..arrays import Floats

_STEPS = 4096


@cache
def _moment_ratios(power: int) -> Floats:
    """E|w|^p / (E|w|²)^(p/2), as the mean wind's share of E|w|² goes from 0 to 1."""
    share = np.arange(_STEPS) / _STEPS
    ratios = (1 - share) ** (power / 2) * gamma(1 + power / 2) * hyp1f1(-power / 2, 1, -share / (1 - share))
    return np.append(ratios, 1).astype(np.float32)


def speed_moments(speed: Floats, variance: Floats | None) -> tuple[Floats, Floats]:
    """The day's mean speed and mean cubed speed. Without a variance, the speed is that of an instant."""
    if variance is None:
        return speed, speed * speed * speed
    square = speed * speed + variance
    step = np.nan_to_num(speed * speed / np.maximum(square, 1e-12) * _STEPS + 0.5).astype(np.intp)
    root = np.sqrt(square)
    return root * _moment_ratios(1)[step], square * root * _moment_ratios(3)[step]


def speed_shares(means: Floats, speeds: Floats, variance: float) -> Floats:
    """(mean, speed): the share of a day that is spent at each of these evenly spaced speeds."""
    density = (
        speeds * np.exp(-np.square(speeds - means[:, None]) / variance) * i0e(2 * speeds * means[:, None] / variance)
    )
    return np.asarray(density / density.sum(axis=1, keepdims=True))
