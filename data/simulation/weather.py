"""The large-scale weather on the coarse grid, and a biased coarse model's account of it."""

import cmath
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from ...core.times import DAY, year_seconds
from .noise import Stream, generator

LAPSE_RATE = 0.0065  # K/m
_WAVES = 48  # in each independent pattern
_PATTERNS = 9


@dataclass(frozen=True, eq=False)
class Weather:
    """Winds are `u + iv`, in m/s."""

    wind: Array  # in the boundary layer, before the ground slows it
    wind500: Array
    temperature: Floats  # K, at sea level, without the day cycle
    stability: Floats  # 0 in a mixed lower atmosphere, 1 under a strong inversion
    cloud: Floats  # 0..1
    heating: Floats  # of the ground: 1 on a clear afternoon, -0.6 on a clear night


def winter_index(seconds: Array | int) -> Floats:
    """1 on 21 January, and -1 half a year later."""
    return np.asarray(np.cos(2 * np.pi * (seconds - 20 * DAY) / year_seconds("standard")))


def _boundary_layer_wind(east: Floats, north: Floats, winter: Floats) -> Array:
    return np.asarray(-2.5 - winter + 4.0 * east + 1j * (-1.2 * winter + 4.5 * north))


class Atmosphere:
    """Travelling waves on a seasonal cycle: a closed form in time, so any moment can be computed alone."""

    def __init__(self, position_km: Array, longitude: Floats, terrain: Floats, land: Floats, seed: int) -> None:
        self._longitude, self._terrain, self._land = longitude, terrain, land
        random = generator(seed, Stream.WEATHER)
        size = _PATTERNS, _WAVES
        # Long waves are slow and strong: 250 km in 18 hours, up to 4,000 km in 12 days.
        wavelength_km = 250 * 16 ** random.uniform(size=size)
        period = wavelength_km * 260 * random.uniform(0.7, 1.4, size)
        wavenumber = 2 * np.pi / wavelength_km * np.exp(1j * random.normal(0, 1.2, size))
        phase = (wavenumber.conj()[..., None] * position_km.ravel()).real + random.uniform(0, 2 * np.pi, (*size, 1))
        amplitude = wavelength_km**0.5 * np.sqrt(2 / wavelength_km.sum(axis=1, keepdims=True))
        self._frequency = 2 * np.pi / period
        self._waves = amplitude[..., None] * np.exp(1j * phase)

    def _patterns(self, seconds: int) -> Floats:
        """Independent fields of mean 0 and variance 1."""
        fields = np.exp(-1j * self._frequency * seconds)[:, None] @ self._waves
        return np.asarray(fields.real.reshape(_PATTERNS, *self._terrain.shape))

    def _coarse_wind(self, wind: Array) -> Array:
        """The coarse model's wind is too weak, turned and offset."""
        return np.asarray(wind * (0.8 - 0.15 * self._land) * cmath.exp(-0.15j) + (0.4 - 0.3j))

    def coarse_winds(self, seconds: Array) -> Array:
        """The coarse model's `u10 + i v10` alone, at many times."""
        patterns = (np.exp(-1j * self._frequency[:2, None] * seconds[:, None]) @ self._waves[:2]).real
        east, north = patterns.reshape(2, -1, *self._terrain.shape)
        return self._coarse_wind(_boundary_layer_wind(east, north, winter_index(seconds)[:, None, None]))

    def at(self, seconds: int) -> tuple[Weather, dict[str, Floats]]:
        """The true weather, and the coarse model's 14 channels, from which it can be recovered exactly."""
        east, north, east_aloft, north_aloft, jet, warmth, inversion, moisture, pressure = self._patterns(seconds)
        winter = winter_index(seconds)
        afternoon = np.cos(2 * np.pi * ((seconds % DAY) / DAY + self._longitude / 360 - 14 / 24))
        cloud = 0.5 + 0.5 * np.tanh(moisture)
        weather = Weather(
            wind=_boundary_layer_wind(east, north, winter),
            wind500=5 + 2 * winter + 2 * east + 7 * east_aloft + 1j * (2 * north + 7 * north_aloft),
            temperature=297 - 3 * winter + 1.5 * warmth + 0.6 * north,
            stability=0.5 + 0.5 * np.tanh(1.3 * inversion + 0.2 * winter),
            cloud=cloud,
            heating=(0.2 + 0.8 * afternoon) * (1 - 0.7 * cloud),
        )

        # The coarse model's air is too warm, with half the day cycle.
        wind10 = self._coarse_wind(weather.wind)
        wind200 = 1.5 * weather.wind500 + 8 + 5 * winter + 6 * jet
        air, capping = weather.temperature, 8 * (weather.stability - 0.5)
        return weather, {
            "u10": wind10.real,
            "v10": wind10.imag,
            "u500": weather.wind500.real,
            "v500": weather.wind500.imag,
            "u200": wind200.real,
            "v200": wind200.imag,
            "t2m": air + 0.8 - LAPSE_RATE * self._terrain + 3 * self._land * weather.heating,
            "t925": air - 5,
            "t850": air - 8 + capping,
            "t700": air - 16 + 0.7 * capping,
            "t500": air - 32 + 0.2 * capping + 0.8 * jet,
            "gh850": 1520 + 25 * pressure + 4 * (air - 297),
            "rh2m": 55 + 40 * cloud,
            "sp": (101_400 + 300 * pressure) * np.exp(-self._terrain / (29.3 * air)),
        }
