"""The simulated region: its grids and times, and its fields at any one of them."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
from scipy.ndimage import distance_transform_edt

from ...core.arrays import Array, Floats
from ...core.config.simulation import SimulationOptions
from ...core.errors import KMCastError
from ...core.grid import EARTH_RADIUS_KM, Grid, wrap_longitude
from ...core.regrid import Bilinear, CellMeans
from .landscape import make_landscape
from .noise import Turbulence
from .surface import SurfaceLayer, surface_layer
from .weather import Atmosphere, Weather

COARSE_DEGREES = 0.25
_KM_PER_DEGREE = math.radians(EARTH_RADIUS_KM)
_LIMITS = {
    "height": (8, math.inf),
    "width": (8, math.inf),
    "samples": (1, math.inf),
    "step_hours": (0.25, 8784),
    "spacing_km": (0.1, 12),
}


def _check(options: SimulationOptions) -> None:
    for name, (low, high) in _LIMITS.items():
        if (value := getattr(options, name)) is not None and not low <= value <= high:
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise KMCastError(f"simulate.{name} is {value}. Give a value that is {allowed}.")
    if not abs(options.latitude) + options.shape[0] * options.spacing_km / _KM_PER_DEGREE / 2 <= 80:
        raise KMCastError(
            "The simulated region reaches past 80° of latitude. Lower simulate.height, or move simulate.latitude."
        )


def _start_seconds(text: str) -> int:
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        raise KMCastError(f"simulate.start is {text!r}, not a date. Write it as 2021-01-01T06:00.") from None
    return round(start.replace(tzinfo=start.tzinfo or UTC).timestamp())


def _coarse_axis(fine_axis: Floats, degrees: float) -> Floats:
    """Multiples of the spacing, with a spare point beyond each end."""
    first, last = math.floor(fine_axis[0] / degrees), math.ceil(fine_axis[-1] / degrees)
    return degrees * np.arange(first - 1, last + 2, dtype=np.float64)


class Region:
    """Fine fields = a function of (the coarse channels, the ground, the time) + Gaussian turbulence."""

    def __init__(self, options: SimulationOptions) -> None:
        _check(options)
        step = round(options.step_hours * 3600)
        start = _start_seconds(options.start)
        self.seconds = range(start, start + options.samples * step, step)  # since 1970

        shape = options.shape
        km_per_degree_east = _KM_PER_DEGREE * math.cos(math.radians(options.latitude))
        north_km, east_km = (options.spacing_km * (np.arange(size) - (size - 1) / 2) for size in shape)
        lat, lon = options.latitude + north_km / _KM_PER_DEGREE, options.longitude + east_km / km_per_degree_east
        self._options, self._axes, self._km_per_degree_east = options, (lat, lon), km_per_degree_east
        self.fine_grid = Grid(lat, wrap_longitude(lon))

        self.landscape = make_landscape(shape, options.spacing_km, options.seed)
        self._turbulence = Turbulence(shape, options.spacing_km, step, options.seed)
        self.coarse_grid, self.atmosphere = self.weather_on(COARSE_DEGREES)
        self._to_fine = Bilinear.between(self.coarse_grid, self.fine_grid)

    def weather_on(self, degrees: float) -> tuple[Grid, Atmosphere]:
        """A grid of this spacing around the region, and the weather on it."""
        options, (lat, lon) = self._options, (_coarse_axis(axis, degrees) for axis in self._axes)
        grid = Grid(lat, wrap_longitude(lon))
        east_km = (lon - options.longitude) * self._km_per_degree_east
        position_km = east_km + 1j * _KM_PER_DEGREE * (lat[:, None] - options.latitude)
        return grid, Atmosphere(position_km, lon, *self._coarse_ground(grid), seed=options.seed)

    def _coarse_ground(self, grid: Grid) -> tuple[Floats, Floats]:
        """Terrain and land share as the coarse model sees them; beyond the fine grid, those of the nearest cell."""
        means = CellMeans(self.fine_grid, grid)(np.stack([self.landscape.terrain, self.landscape.land]))
        rows, columns = distance_transform_edt(np.isnan(means[0]), return_distances=False, return_indices=True)
        return means[0, rows, columns], means[1, rows, columns]

    def _surface(self, weather: Weather) -> SurfaceLayer:
        def refine(field: Array) -> Array:
            return self._to_fine(field.astype(np.complex64 if np.iscomplexobj(field) else np.float32))

        return surface_layer(Weather(**{name: refine(field) for name, field in vars(weather).items()}), self.landscape)

    def distribution(self, index: int) -> SurfaceLayer:
        """The true distribution of a sample's fine fields, given its coarse ones."""
        weather, _ = self.atmosphere.at(self.seconds[index])
        return self._surface(weather)

    def sample(self, index: int, member: int = 0) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The coarse and the fine fields. Member 0 is the truth in the files; others have other turbulence."""
        seconds = self.seconds[index]
        weather, coarse = self.atmosphere.at(seconds)
        return coarse, self._surface(weather).fields(*self._turbulence.at(seconds, member))


def best_crps(options: SimulationOptions, indices: Iterable[int]) -> float:
    """The expected CRPS of the true distribution at these samples, in m/s, u10 and v10 pooled.

    A Gaussian that forecasts its own draws scores σ/√π. No forecast from the coarse fields does better on average.
    """
    region = Region(options)
    spreads = [region.distribution(index).wind_spread.mean(dtype=np.float64) for index in indices]
    return float(np.mean(spreads)) / math.sqrt(math.pi)
