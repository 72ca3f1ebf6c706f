"""One site's power from one source of wind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, Floats
from ..metrics.wind import wind_rose
from .period import YEAR_HOURS, Period
from .resource import weibull
from .turbine import Turbine
from .within_day import speed_moments

ROSE_EDGES = (3.0, 6.0, 9.0, 12.0, 15.0)


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    lat: float
    lon: float
    turbine: Turbine
    count: int
    hub_height: float
    roughness: float
    elevation: float

    @property
    def rated_kw(self) -> float:
        return self.count * self.turbine.rated_kw


@dataclass(frozen=True, eq=False)
class Output:
    """Wind and density are at the hub, over (member, sample). Power is gross: no wakes, outages or losses."""

    site: Site
    period: Period
    u: Floats
    v: Floats
    density: Floats
    variance: float | None  # within a day, where the wind is a daily mean

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        return speed_moments(np.hypot(self.u, self.v), None if self.variance is None else np.array(self.variance))

    @cached_property
    def power(self) -> Floats:
        """kW of all the site's turbines."""
        turbine, wind = self.site.turbine, (np.hypot(self.u, self.v), self.density)
        return self.site.count * (
            turbine.power(*wind) if self.variance is None else turbine.daily_power(*wind, self.variance)
        )

    def _mean(self, values: Floats) -> float:
        return float(np.broadcast_to(values, self.u.shape).mean(axis=0) @ self.period.weights)

    def summary(self) -> dict[str, float]:
        (speed, cube), power = self.moments, self._mean(self.power)
        scale, shape = weibull(np.array(self._mean(speed)), np.array(self._mean(cube)))
        return {
            "mean_speed": self._mean(speed),
            "weibull_scale": float(scale),
            "weibull_shape": float(shape),
            "power_density": self._mean(cube * self.density) / 2,
            "air_density": self._mean(self.density),
            "mean_power_kw": power,
            "capacity_factor": power / self.site.rated_kw,
            "record_hours": self.period.hours,
            "record_energy_mwh": power * self.period.hours / 1000,
            "annual_energy_mwh": power * YEAR_HOURS / 1000 if self.period.annual else np.nan,
        }

    def ramps(self, size: float) -> dict[str, Floats]:
        """For each sample, the share of members whose power rose, or fell, by this share of rated since the last."""
        before, after = self.period.successive
        change = np.full(self.power.shape, np.nan)
        change[:, after] = (self.power[:, after] - self.power[:, before]) / self.site.rated_kw
        ways = {"up": change >= size, "down": change <= -size}
        return {way: np.where(np.isnan(change[0]), np.nan, ramped.mean(axis=0)) for way, ramped in ways.items()}

    def ramp_probabilities(self, size: float) -> dict[str, float]:
        _, after = self.period.successive
        weights = self.period.weights[after]
        return {
            way: float(np.average(shares[after], weights=weights)) if len(after) else np.nan
            for way, shares in self.ramps(size).items()
        }

    def series(self, levels: list[float], ramp_sizes: list[float]) -> dict[str, Array]:
        columns = {"speed": self.moments[0].mean(axis=0), "power_kw": self.power.mean(axis=0)}
        if len(self.power) > 1:  # the Weibull positions are the chances that a new member falls under each
            found = np.quantile(self.power, levels, axis=0, method="weibull")
            columns |= {f"power_kw_q{level:g}": values for level, values in zip(levels, found, strict=True)}
        return columns | {
            f"ramp_{way}_{size:g}": shares for size in ramp_sizes for way, shares in self.ramps(size).items()
        }

    def rose(self) -> Floats:
        """(sector, class of speed). Of daily means, it is the rose of the mean wind."""
        weights = np.tile(self.period.weights, len(self.u))
        return np.asarray(wind_rose(self.u.reshape(1, -1), self.v.reshape(1, -1), ROSE_EDGES, weights)[0])
