"""A record of wind on a grid, with its period, its ground and its air."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from ...core.arrays import Array, Floats
from ...core.config.energy import EnergyOptions
from ...core.energy.air import air_density, describe_profile, profile_factor
from ...core.energy.period import Period
from ...core.energy.resource import Resource
from ...core.energy.within_day import speed_moments
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.regrid import Bilinear
from ...core.times import DAY, describe_step
from ..chunks import Chunk, require_size
from ..daily import DAILY_MEANS, runs_of, step_of
from ..pairing import START, describe_period


class Wind:
    def __init__(self, fields: xr.Dataset, name: str, options: EnergyOptions) -> None:
        self.fields, self.name, self.options, self.grid = fields, name, options, Grid.of(fields)
        require_size(fields, name, "Predict a part of the grid, with predict.box.")
        levels = [level for level in (100, 10) if {f"u{level}", f"v{level}"} <= set(fields.data_vars)]
        if not levels:
            raise KMCastError(f"{name} has neither u100 and v100 nor u10 and v10. Give a prediction with its members.")
        if fields.attrs.get("placeholder_times") or fields.attrs.get("placeholder_grid"):
            raise KMCastError(f"{name} lacks real times or coordinates, which energy needs. Use files that have both.")
        self.level, step = levels[0], step_of(fields) or DAY * (DAILY_MEANS in fields.attrs)
        if not 0 < step <= DAY:
            held = f"a time step of {describe_step(step)}" if step else "a single time"
            raise KMCastError(f"{name} has {held}, which gives no energy. Use a series of daily or shorter steps.")
        self.daily = step == DAY and options.daily_means is not False
        self.period = Period(fields["time"], runs_of(fields), step)
        self.components = f"u{self.level}", f"v{self.level}"
        self.air = [key for key in ("t2m", "sp") if key in fields and options.air_density is None]
        self.elevation = np.nan_to_num(self.static("terrain", 0.0))
        self.roughness = np.where(self.static("landmask", 1.0) < 0.5, options.sea_roughness, options.roughness)

    def static(self, key: str, default: float) -> Floats:
        return self.fields[key].values if key in self.fields else np.full(self.grid.shape, default, np.float32)

    def variance(self) -> Floats | None:
        """The map of the variance within a day, at the wind's own level; None for instants, or if it is unknown."""
        key, stated = f"within_day_variance{self.level}", self.options.within_day_std
        if self.daily and stated is not None:
            return np.full(self.grid.shape, stated**2, np.float32)
        return self.fields[key].values if self.daily and key in self.fields else None

    def require_variance(self) -> None:
        if self.daily and self.variance() is None:
            raise KMCastError(
                f"{self.name} holds one field a day, and daily means put through a power curve give the wrong energy. "
                "Predict with a model trained by experiment=daily, which records the variation within a day; or state "
                "it, as energy.within_day_std=2.5 (m/s); or, if the fields are instants, set energy.daily_means=false."
            )

    def describe(self) -> str:
        counts = f"{self.fields.sizes['sample']:,} samples × {self.fields.sizes.get('member', 1)} members"
        kind = "daily means" if self.daily else f"every {describe_step(self.period.step)}"
        profile = describe_profile(self.options, self.level)
        return f"{self.name}: {describe_period(self.fields)}, {counts}, {kind}. Hub wind {profile}."

    def dates(self) -> dict[str, Array]:
        """As text, since a spreadsheet has no 30 February."""
        return {
            key: self.fields[key].dt.strftime("%Y-%m-%d %H:%M").values
            for key in ("time", START)
            if key in self.fields.coords
        }

    def sampler(self, names: Sequence[str], lat: Array, lon: Array) -> Bilinear:
        rows, columns = self.grid.locate(lat, lon)
        if not (inside := self.grid.covers(rows, columns)).all():
            listed = ", ".join(np.array(names)[~inside][:10])
            raise KMCastError(
                f"Sites lie off the grid of {self.name} ({self.grid.bounds}): {listed}. Correct or drop them."
            )
        return Bilinear.at(self.grid, rows, columns)

    def density(self, elevation: Floats, height: float, values: Mapping[str, Floats]) -> Floats:
        if self.options.air_density is not None:
            return np.array(self.options.air_density, np.float32)
        return air_density(elevation, height, values.get("t2m"), values.get("sp"))

    def resource_maps(self, height: float, parts: Iterable[Chunk]) -> dict[str, Floats]:
        resource, variance = Resource(self.grid.shape), self.variance()
        factor = profile_factor(self.options, self.level, height, self.roughness).astype(np.float32)
        scatter = None if variance is None else factor**2 * variance
        for positions, values in parts:
            u, v = (values[key] for key in self.components)
            moments = speed_moments(factor * np.sqrt(u * u + v * v), scatter)
            resource.add(*moments, self.density(self.elevation, height, values), self.period.weights[positions])
        return resource.maps()
