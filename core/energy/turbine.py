"""A turbine's power at an instant, and over a day."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .air import STANDARD_DENSITY
from .within_day import speed_shares

_DENSITY_STEP = 0.005  # kg/m³ between the curves that are interpolated
_SPEED_STEP = 0.05


@dataclass(frozen=True, eq=False)
class Turbine:
    name: str
    speeds: Floats  # m/s, rising
    powers: Floats  # kW at standard density, none negative
    cut_in: float
    cut_out: float
    rated_kw: float
    hub_height: float | None

    def _curve(self, speed: Floats, density: float) -> Floats:
        """Thin air moves the curve to higher speeds (Svenningsen 2010). Its last value holds until the cut-out."""
        moved = self.speeds * (STANDARD_DENSITY / density) ** np.interp(self.speeds, [7.5, 12.5], [1 / 3, 2 / 3])
        power = np.interp(speed, moved, self.powers, left=0)
        return np.where((speed < self.cut_in) | (speed > self.cut_out), 0, power)

    def power(self, speed: Floats, density: Floats) -> Floats:
        """kW, from the speed and the density at the hub."""
        return _between_densities(self._curve, speed, density)

    def daily_power(self, speed: Floats, density: Floats, variance: float) -> Floats:
        """The mean kW of days whose mean wind has this speed, and whose wind varies about it by so many m²/s²."""
        if variance < _SPEED_STEP**2:
            return self.power(speed, density)
        means = np.arange(0, 2 * self.cut_out, 2 * _SPEED_STEP)
        speeds = np.arange(_SPEED_STEP / 2, means[-1] + 4 * np.sqrt(variance), _SPEED_STEP)
        shares = speed_shares(means, speeds, variance)
        return _between_densities(
            lambda at, level: np.interp(at, means, shares @ self._curve(speeds, level)), speed, density
        )


def _between_densities(curve: Callable[[Floats, float], Floats], speed: Floats, density: Floats) -> Floats:
    speed, density = np.broadcast_arrays(speed, density)
    power, below = np.full(speed.shape, np.nan), np.floor(density / _DENSITY_STEP)
    for step in np.unique(below[np.isfinite(below)]):
        own = below == step
        low, high = (curve(speed[own], float(level) * _DENSITY_STEP) for level in (step, step + 1))
        power[own] = low + (high - low) * (density[own] / _DENSITY_STEP - step)
    return power
