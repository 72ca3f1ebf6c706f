"""Collects what the files hold, keeping little for each, and decides which variables can be served."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import Indices
from ...core.errors import KMCastError
from ...core.grid import Grid, wrap_longitude
from ...core.listing import listed
from ...core.published import SCALED_U
from ...core.variables import STATIC
from .derived import RECIPES, ingredients
from .naming import KNOWN, SERVED, wind_layer
from .source import Contents, Source

log = logging.getLogger(__name__)


def _column_order(lon: Any) -> Indices | None:
    """The order that makes a longitude axis contiguous, and a global one start at -180; None if it is so already."""
    if len(lon) < 4:
        return None
    columns = np.arange(len(lon) - int(abs(wrap_longitude(lon[-1] - lon[0])) < 1e-4))  # 0 and 360 are one column
    steps = np.abs(wrap_longitude(lon[columns] - np.roll(lon[columns], 1)))
    if steps.max() > 1.5 * np.median(steps):  # regional: start after the gap, if the stored ends are neighbours
        first = steps.argmax() if steps[0] < 1.5 * np.median(steps) else 0
    else:
        wrapped = wrap_longitude(lon[columns])
        first = wrapped.argmin() if wrap_longitude(lon[1] - lon[0]) > 0 else wrapped.argmax()
        first *= np.abs(lon).max() > 180
    return np.roll(columns, -first) if first or len(columns) < len(lon) else None


def _normalised(grid: Grid) -> tuple[Grid, Indices | None]:
    columns = _column_order(grid.lon) if grid.rectilinear else None
    lon = grid.lon if columns is None else grid.lon[columns]
    return Grid(grid.lat, wrap_longitude(lon) if np.abs(lon).max() > 180 else lon), columns


def _servable(held: set[str]) -> list[str]:
    return [name for name in SERVED if ingredients(name, held) <= held]


class Catalogue:
    """`own` are the variables that KMCast does not know, to serve beside the `requested` ones, or beside all."""

    def __init__(self, requested: list[str] | None, own: Sequence[str] = ()) -> None:
        self.requested, self.own = requested, own
        self.others: dict[str, dict[str, str]] = {}  # every such variable in the files -> its attributes
        self.sources: list[Source] = []
        self.attrs: dict[str, Any] | None = None
        self._origins: dict[str, None] = {}
        self._wanted = set(SERVED if requested is None else requested).union(own)
        self._useful = self._wanted.union(*(recipe.needs for recipe in RECIPES if self._wanted & set(recipe.makes)))
        self._grids: list[tuple[Grid, Grid, Indices | None]] = []  # as stored, as served, the column order
        self._example: tuple[Path, list[str]] | None = None
        self._guesses: dict[str, str] = {}
        self._passed_over: list[Path] = []
        self._seen: set[str] = set()

    def add(self, path: Path, contents: Contents) -> None:
        for name, problem in (contents.problems | (contents.withheld if self.requested else {})).items():
            if name in self._wanted:
                raise KMCastError(f"{path}: {problem}")
            self._guesses.setdefault(name, f"{path}: {problem}")
        for name, guess in contents.guesses.items():
            self._guesses.setdefault(name, f"{path}: {guess}")
        for name, attrs in contents.others.items():
            units = self.others.setdefault(name, attrs).get("units")
            if name in self.own and attrs.get("units") != units:
                raise KMCastError(
                    f"{path} has {name} in '{attrs.get('units', '')}', and an earlier file in '{units or ''}'. Convert "
                    f"it; or, if they are the same units, state them with +datasets.read.units.{name}=UNITS."
                )
        self._example = self._example or (path, contents.holds)
        self._seen.update(name for source in contents.sources for name in source.layers)
        kept = [source for source in contents.sources if source.times is None or self._useful & set(source.layers)]
        for source in kept:
            source.grid, source.columns = self._shared_grid(source.grid)
            if source.times is not None:
                source.layers = {name: layer for name, layer in source.layers.items() if name in self._useful}
        self.sources += kept
        if any(source.times for source in kept):
            self._add_attrs(contents.attrs)
        elif not any(set(STATIC) & set(source.layers) for source in kept) or len(kept) < len(contents.sources):
            self._passed_over.append(path)

    def _shared_grid(self, stored: Grid) -> tuple[Grid, Indices | None]:
        """One object for equal grids, so that a thousand files cost one set of coordinates."""
        for known, served, columns in self._grids:
            if known is stored or (np.array_equal(known.lat, stored.lat) and np.array_equal(known.lon, stored.lon)):
                return served, columns
        served, columns = _normalised(stored)
        same = (grid for _, grid, _ in self._grids if grid.rectilinear == served.rectilinear and grid.matches(served))
        served = next(same, served)
        self._grids = [*self._grids[:8], (stored, served, columns)]
        return served, columns

    def _add_attrs(self, attrs: dict[str, Any]) -> None:
        common = attrs if self.attrs is None else self.attrs
        self.attrs = {key: value for key, value in common.items() if np.array_equal(value, attrs.get(key, ()))}
        if "source" in attrs:
            self._origins[str(attrs["source"])] = None
        if self._origins:  # one simulated file among real ones must stay visible
            self.attrs["source"] = "; ".join(self._origins)

    @property
    def held(self) -> set[str]:
        return {name for source in self.sources if source.times for name in source.layers}

    @property
    def has_known(self) -> bool:
        return bool(_servable(self.held))

    def variables(self) -> list[str]:
        """The variables with a time axis to serve: those requested, or all that there are."""
        servable = _servable(self.held)
        if self.requested is None:
            names = [name for name in servable if name != SCALED_U or "u10" not in servable] + list(self.own)
            if not names and not self._seen & set(STATIC):
                raise self._missing("no variable that KMCast knows", "u10")
            return names
        static = self._seen & set(STATIC) if set(self.requested) <= set(STATIC) else STATIC
        if missing := [name for name in self.requested if name not in (*servable, *static, *self.own)]:
            raise self._missing(f"no {', '.join(missing)}", missing[0])
        return [name for name in self.requested if name not in STATIC]

    def report(self, layers: Iterable[str]) -> None:
        for name in self._guesses.keys() & layers:
            log.warning("%s", self._guesses[name])
        if self._passed_over and self.held:
            count, first = len(self._passed_over), self._passed_over[0]
            log.warning("Passed over %d files that hold none of the variables, such as %s.", count, first)

    def _missing(self, what: str, example: str) -> KMCastError:
        assert self._example is not None
        path, holds = self._example
        if example not in KNOWN:
            return KMCastError(
                f"KMCast knows no variable {example}, and {path} has no series or field of that name. It holds "
                f"{listed(holds)}. Choose one of those, or from {', '.join(KNOWN)}."
            )
        known = [*_servable(self._seen), *(name for name in STATIC if name in self._seen)]
        recognised = f" KMCast recognises {listed(known)}." if known else ""
        if wind_layer(example, grid_relative=True) in self._seen - {example}:
            recognised += " Its wind is along the grid's axes, so both components are needed to turn it."
        return KMCastError(
            f"{path} has {what}. It holds {listed(holds)}.{recognised} Use files that have the variable, leave it "
            f"out (datasets.inputs, datasets.targets), or give its name with +datasets.read.names.{example}=NAME."
        )
