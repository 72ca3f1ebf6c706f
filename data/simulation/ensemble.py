"""A simulated ensemble of weekly 2 m temperature that is biased but has the right spread, and its truth."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import xarray as xr
from tqdm import tqdm

from ...core.arrays import Floats, Indices
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.times import DAY, year_seconds
from ...core.variables import VARIABLES
from ..readers.samples import to_dates
from ..readers.source import GREGORIAN
from ..writing.writer import Piece, run_coords, write
from .noise import PowerLawNoise, Stream, generator
from .output import file_attrs, write_series

WEEK = 7 * DAY
_FIRST_MONDAY = 10_959 * DAY  # 2000-01-03
_AGES = np.arange(24)
# What is left of a week's shock at each age: weather that fades within a month, and a weak, slow signal.
_MEMORY = (_AGES + 1) * 0.5**_AGES + 0.15 * 0.9**_AGES
_MEMORY /= np.linalg.norm(_MEMORY)
_LIMITS = {
    **{"height": (1, 2048), "width": (1, 2048), "members": (1, 1000), "leads": (1, 1000)},
    **{"starts": (1, 10_000), "first_start": (0, 10_000)},
}
_VERSION = 1  # raise it when the same options give other values


class World:
    """The anomaly is a moving average of weekly shocks.

    A member knows the true shocks up to its start and draws its own after it, so it is a draw from the very
    distribution that the truth has given that past. Times are weeks since the first start.
    """

    def __init__(self, height: int, width: int, seed: int) -> None:
        step = min(1.5, 60 / max(height, width))
        self.grid = Grid(*(at + step * (np.arange(size) - (size - 1) / 2) for at, size in ((45, height), (-40, width))))
        self.seed, self._noise = seed, PowerLawNoise((height, width), 111 * step, outer_km=2000, slope=3)
        random = generator(seed, Stream.ENSEMBLE_CLIMATE)
        self._patterns = [part for _ in range(3) for part in self._draw_two(random)]
        self.spread = 1.8 * np.exp(0.2 * self._patterns[0])  # of the anomaly, K
        self._true_shock = lru_cache(maxsize=2 * len(_MEMORY))(self._draw_true_shock)

    def _draw_two(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        fields = self._noise.draw(random)
        return fields.real, fields.imag

    def _draw_true_shock(self, week: int) -> Floats:
        return self._draw_two(generator(self.seed, Stream.ENSEMBLE_TRUTH, week))[0]

    @staticmethod
    def _season(weeks: Indices) -> Floats:
        """-1 in midwinter and 1 in midsummer, as (week, 1, 1)."""
        return np.asarray(-np.cos(2 * np.pi * (weeks - 2) * WEEK / year_seconds(GREGORIAN))[:, None, None])

    def climate(self, weeks: Indices) -> Floats:
        """The truth's expectation, (week, row, column)."""
        mean = 283 - 0.4 * (self.grid.points[0] - 45) + 1.5 * self._patterns[1]
        return np.asarray(mean + (5 + self._patterns[2]) * self._season(weeks))

    def bias(self, start: int, leads: int) -> Floats:
        """(lead, row, column): a fixed pattern, a cold drift that levels off, and a little by season."""
        lead, (fixed, drifting, seasonal) = np.arange(1, leads + 1), self._patterns[3:]
        drift = 1 - np.exp(-lead[:, None, None] / 2)
        return np.asarray(0.8 * fixed + drift * (0.7 * drifting - 1) + 0.25 * seasonal * self._season(start + lead))

    def _remembered(self, start: int, leads: Indices) -> Floats:
        """What the true shocks up to the start leave at these leads."""
        weights = np.append(_MEMORY, np.zeros(leads.max()))[leads[:, None] + _AGES]
        return np.tensordot(weights, np.stack([self._true_shock(start - age) for age in range(len(_AGES))]), 1)

    def truth(self, week: int) -> Floats:
        return np.asarray((self.climate(np.array([week])) + self.spread * self._remembered(week, np.array([0])))[0])

    def forecast(self, start: int, members: range, leads: int) -> Floats:
        """(member, lead, row, column), for leads from one week."""
        lead = np.arange(1, leads + 1)
        mean = self.climate(start + lead) + self.bias(start, leads) + self.spread * self._remembered(start, lead)
        weights = np.tril(np.append(_MEMORY, np.zeros(leads))[np.abs(lead[:, None] - lead)])
        values = np.empty((len(members), *mean.shape), np.float32)
        for at, member in enumerate(members):
            random = generator(self.seed, Stream.ENSEMBLE_MEMBERS, start, member)
            shocks = np.stack([part for _ in range(0, leads, 2) for part in self._draw_two(random)][:leads])
            values[at] = mean + self.spread * np.tensordot(weights, shocks, 1)
        return values


@dataclass(frozen=True)
class EnsembleFiles:
    """Everything that decides the files' values."""

    height: int
    width: int
    starts: int
    leads: int
    members: int
    seed: int
    first_start: int

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise KMCastError(f"simulate.{name} is {value}. Give a value that is from {low} to {high:,}.")

    @property
    def recipe(self) -> dict[str, object]:
        return {"version": _VERSION, "kind": "ensemble", **asdict(self)}

    @cached_property
    def _world(self) -> World:
        return World(self.height, self.width, self.seed)

    def _forecasts(self) -> Iterator[Piece]:
        dims, group = (
            ("member", "start", "lead", "lat", "lon"),
            max(2**22 // (self.leads * self.height * self.width), 1),
        )
        for at in tqdm(range(self.starts), desc="Simulating", unit="start", disable=None, leave=False):
            for first in range(0, self.members, group):
                members = range(first, min(first + group, self.members))
                values = self._world.forecast(self.first_start + at, members, self.leads)[:, None]
                region = {"member": slice(first, members.stop), "start": slice(at, at + 1)}
                yield Piece(region, {"t2m": xr.Variable(dims, values, VARIABLES["t2m"].attrs)})

    def _truths(self, positions: range) -> dict[str, Floats]:
        return {"t2m": np.stack([self._world.truth(self.first_start + 1 + at) for at in positions])}

    def write(self, folder: Path) -> tuple[Path, Path]:
        (ensemble, truth), grid = ensemble_paths(folder), self._world.grid
        times = _FIRST_MONDAY + WEEK * (self.first_start + np.arange(self.starts + self.leads))
        runs = run_coords(
            np.arange(self.members), times[: self.starts], times[1 : self.leads + 1] - times[0], GREGORIAN
        )
        write(ensemble, xr.Dataset(coords=runs | grid.coords, attrs=file_attrs(self.recipe)), self._forecasts())
        write_series(truth, grid, to_dates(times[1:], GREGORIAN), self.recipe, self._truths)
        return ensemble, truth


def ensemble_paths(folder: Path) -> tuple[Path, Path]:
    return folder / "ensemble.nc", folder / "truth.nc"


def write_ensemble(
    folder: str | Path,
    *,
    height: int = 16,
    width: int = 16,
    starts: int = 400,
    leads: int = 6,
    members: int = 9,
    seed: int = 0,
    first_start: int = 0,
) -> tuple[Path, Path]:
    """Write `ensemble.nc` and `truth.nc`. No value depends on how many starts, leads or members are written."""
    return EnsembleFiles(height, width, starts, leads, members, seed, first_start).write(Path(folder))
