"""Tails: their dependence, and return levels."""

import numpy as np
from scipy.special import gamma

from ..arrays import Array, Floats

TAIL_LEVEL = 0.95
FEWEST_YEARS = 10


def tail_dependence(first: Floats, second: Floats) -> float:
    """The chance that `first` is above its 95th percentile, given that `second` is above its own.

    It is 0.05 for independent series and 1 for series that rise together.
    """
    if not first.size:
        return np.nan
    own, given = (values > np.quantile(values, TAIL_LEVEL) for values in (first, second))
    return float((own & given).sum() / given.sum())


def gev_levels(maxima: Floats, periods: Array) -> Floats:
    """Return levels (..., period) of a GEV fitted to the last axis by L-moments (Hosking et al. 1985)."""
    ordered, size = np.sort(maxima, axis=-1)[..., None, :], maxima.shape[-1]
    rank = np.arange(size)
    weights = (1.0, rank / (size - 1), rank * (rank - 1) / ((size - 1) * (size - 2)))
    b0, b1, b2 = ((ordered * weight).mean(axis=-1) for weight in weights)
    c = (2 * b1 - b0) / (3 * b2 - b0) - np.log(2) / np.log(3)
    shape = 7.8590 * c + 2.9554 * c**2
    shape = np.where(np.abs(shape) < 1e-6, 1e-6, shape)
    scale = (2 * b1 - b0) * shape / (gamma(1 + shape) * (1 - 2**-shape))
    return np.asarray(b0 + scale / shape * (gamma(1 + shape) - (-np.log1p(-1 / periods)) ** shape))


def return_levels(annual_maxima: Floats, periods: list[float]) -> dict[str, object]:
    """Return levels with a 95% bootstrap interval, or the reason why the record gives none."""
    years = len(annual_maxima)
    if years < FEWEST_YEARS:
        return {"years": years, "refused": f"{years} complete years, where at least {FEWEST_YEARS} are needed"}
    if not np.ptp(annual_maxima):
        return {"years": years, "refused": "every year has the same maximum"}
    resampled = np.random.default_rng(0).choice(annual_maxima, (1000, years))
    low, high = np.nanquantile(gev_levels(resampled, np.array(periods)), [0.025, 0.975], axis=0)
    levels = zip(periods, gev_levels(annual_maxima, np.array(periods)), low, high, strict=True)
    return {
        "years": years,
        "model": "GEV fitted to annual maxima by L-moments",
        "levels": {f"{period:g}": dict(zip(("value", "low", "high"), rest, strict=True)) for period, *rest in levels},
    }
