"""Maps of the wind resource, from sums that stream past."""

import numpy as np
from scipy.special import gamma

from ..arrays import Floats

MAPS = {
    "mean_speed": ("mean wind speed", "m s-1"),
    "power_density": ("mean wind power density", "W m-2"),
    "weibull_scale": ("Weibull scale, A", "m s-1"),
    "weibull_shape": ("Weibull shape, k", "1"),
    "air_density": ("mean air density", "kg m-3"),
}
_SHAPES = np.geomspace(50, 0.5, 2000)


def weibull(mean: Floats, mean_cube: Floats) -> tuple[Floats, Floats]:
    """Scale and shape of the distribution with this mean and mean cube, and so with the record's power."""
    ratios = gamma(1 + 3 / _SHAPES) / gamma(1 + 1 / _SHAPES) ** 3
    shape = np.interp(mean_cube / np.where(mean > 0, mean, np.nan) ** 3, ratios, _SHAPES, left=np.nan, right=np.nan)
    return mean / gamma(1 + 1 / shape), shape


class Resource:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._sums = np.zeros((4, *shape))

    def add(self, speed: Floats, cube: Floats, density: Floats, weights: Floats) -> None:
        """Arrays are (member, sample, row, column). Over the record, the samples' weights sum to 1."""
        shares = (weights / len(speed)).astype(np.float32)
        for total, values in zip(self._sums, (speed, cube, cube * density, density), strict=True):
            total += np.einsum("msyx,s->yx", np.broadcast_to(values, speed.shape), shares)

    def maps(self) -> dict[str, Floats]:
        """NaN at a point that was ever missing."""
        speed, cube, flux, density = self._sums
        return dict(zip(MAPS, (speed, flux / 2, *weibull(speed, cube), density), strict=True))
