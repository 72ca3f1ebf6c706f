"""Gaussian random fields, keyed so that no value depends on what was drawn before it."""

import math
from enum import IntEnum
from functools import lru_cache

import numpy as np
from scipy import fft

from ...core.arrays import Array, Floats

OUTER_SCALE_KM = 80.0  # turbulence follows the -5/3 law below this wavelength
MEMORY_SECONDS = 4 * 3600  # and its correlation falls by e in this time
_MARGIN = 16  # cells computed and dropped, so that opposite edges are not neighbours


class Stream(IntEnum):
    LANDSCAPE = 0
    WEATHER = 1
    TURBULENCE = 2
    ENSEMBLE_CLIMATE = 3
    ENSEMBLE_TRUTH = 4
    ENSEMBLE_MEMBERS = 5


def generator(*key: int) -> np.random.Generator:
    return np.random.default_rng([int(part) % 2**64 for part in key])


class PowerLawNoise:
    """Fields of unit variance whose radial spectrum falls as `k ** -slope` below the outer scale."""

    def __init__(self, shape: tuple[int, int], spacing_km: float, outer_km: float, slope: float) -> None:
        self.shape = shape
        rows, columns = (fft.fftfreq(fft.next_fast_len(size + _MARGIN), spacing_km) for size in shape)
        # A ring of radius k holds k modes, hence the extra power.
        power = (rows[:, None] ** 2 + columns**2 + outer_km**-2) ** (-(slope + 1) / 2)
        self._amplitude = np.sqrt(power / power.sum()).astype(np.float32)

    def draw(self, random: np.random.Generator) -> Array:
        """A complex field: its real and imaginary parts are two independent draws."""
        white = random.standard_normal((*self._amplitude.shape, 2), np.float32).view(np.complex64)[..., 0]
        return np.asarray(fft.fft2(self._amplitude * white)[: self.shape[0], : self.shape[1]])


class Turbulence:
    """Unit-variance eddies with memory: a moving average of fields that are keyed by their time."""

    def __init__(self, shape: tuple[int, int], spacing_km: float, step_seconds: int, seed: int) -> None:
        self._noise = PowerLawNoise(shape, spacing_km, OUTER_SCALE_KM, slope=5 / 3)
        self._seed = seed
        lags = range(0, 3 * MEMORY_SECONDS + 1, step_seconds)
        decay = [math.exp(-lag / MEMORY_SECONDS) for lag in lags]
        self._weights = {lag: share / math.hypot(*decay) for lag, share in zip(lags, decay, strict=True)}
        # Consecutive times share all but one of their terms.
        self._innovation = lru_cache(maxsize=len(lags))(self._draw)

    def _draw(self, seconds: int, member: int) -> Array:
        random = generator(self._seed, Stream.TURBULENCE, member, seconds)
        return np.stack([self._noise.draw(random), self._noise.draw(random)])

    def at(self, seconds: int, member: int) -> tuple[Array, Floats]:
        """Eddies of the wind (u + iv) and of the temperature."""
        terms = (weight * self._innovation(seconds - lag, member) for lag, weight in reversed(self._weights.items()))
        wind, temperature = sum(terms, start=next(terms))
        return wind, temperature.real
