"""Statistics of series. Arrays are (point, time), NaN where a value is missing."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from ..arrays import Floats, Indices
from ..metrics.extremes import FEWEST_YEARS
from ..metrics.wind import wind_rose

LEVELS = np.arange(1, 100) / 100


def mean(values: Floats, axis: int | None = None) -> Floats:
    """Of the known values; NaN, without a warning, where there are none."""
    count = np.isfinite(values).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis, dtype=np.float64) / np.where(count, count, np.nan))


def quantiles(values: Floats, levels: Floats = LEVELS) -> Floats:
    """(point, level). It is `np.nanquantile`, which is many times slower."""
    ordered, last = np.sort(values, axis=1), np.maximum(np.isfinite(values).sum(axis=1, keepdims=True) - 1, 0)
    below = np.floor(last * levels).astype(np.intp)
    low, high = (np.take_along_axis(ordered, at, axis=1) for at in (below, np.minimum(below + 1, last)))
    return np.asarray(low + (high - low) * (last * levels - below))


def quantile_error(own: Floats, true: Floats) -> Floats:
    """Each point's mean absolute error over its quantiles: close to the Wasserstein distance."""
    return np.asarray(np.abs(own - true).mean(axis=1))


def direction_distance(own: Mapping[str, Floats], true: Mapping[str, Floats], edges: Sequence[float] = ()) -> Floats:
    """Each point's share of time that would have to change sector, or class of speed, to give the true rose."""
    first, second = (wind_rose(wind["u10"], wind["v10"], edges) for wind in (own, true))
    return np.asarray(np.abs(first - second).sum(axis=(1, 2)) / 2)


def correlation(first: Floats, second: Floats) -> Floats:
    first, second = (values - mean(values, 1)[:, None] for values in (first + 0 * second, second + 0 * first))
    scale = np.sqrt(mean(first**2, 1) * mean(second**2, 1))
    return np.asarray(mean(first * second, 1) / np.where(scale > 0, scale, np.nan))


def trend(years: Indices, means: Floats) -> dict[str, float]:
    """The least-squares change a decade, and half its 95% interval for independent years; none if they are few."""
    if len(years) < FEWEST_YEARS:
        return {}
    decades, freedom = (years - years.mean()) / 10, len(years) - 2
    slope = decades @ means / (decades @ decades)
    scatter = np.square(means - means.mean() - slope * decades).sum() / freedom
    return {"trend": slope, "trend_margin": float(stdtrit(freedom, 0.975) * np.sqrt(scatter / (decades @ decades)))}
