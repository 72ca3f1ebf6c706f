"""One pass over the samples, which feeds every tally."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..arrays import Indices
from ..errors import KMCastError
from .loading import COARSE, Fields, Loader
from .quantities import describe_quantities
from .setting import Setting
from .slab import BILINEAR, MODEL, TRUTH, Scores, Source
from .stations import Stations
from .suites import GridSuite, StationSuite

_POINTS_A_CHUNK = 1 << 17  # a field of this size stays in the processor's cache
_MOST_SAMPLES_A_CHUNK = 512


@dataclass
class Example:
    """The sample that the report draws: the one with the most fine detail."""

    position: int
    variation: float
    fields: dict[str, Fields]  # by source, with one sample


class Verification:
    """Scores the sources on construction. The report reads its maps, example and series from here."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        setting: Setting,
        truth: Source | None,
        coarse: Source | None,
        table: pd.DataFrame | None,
    ) -> None:
        reserved = {TRUTH, COARSE, *([BILINEAR] if coarse else [])} & set(sources)
        if next(iter(sources), None) != MODEL or reserved:
            raise KMCastError(f"The first forecast must be named {MODEL}, and none {TRUTH}, {BILINEAR} or {COARSE}.")
        if truth is None and table is None:
            raise KMCastError("There is nothing to score against. Give verify.truth, verify.stations or both.")
        self.setting = setting
        self.stations = None if table is None else Stations(table, setting)
        self.warnings = self.stations.warnings() if self.stations else []
        if truth is None and self.stations and not self.stations.observed:
            raise KMCastError(f"No station can be scored. {' '.join(self.warnings)} {self._extent()}")
        everyone = {**sources, TRUTH: truth} if truth else sources
        self.loader = Loader(everyone, coarse, setting.grid, setting.options.variables)
        size = min(max(_POINTS_A_CHUNK // int(np.prod(setting.grid.shape)), 1), _MOST_SAMPLES_A_CHUNK)
        self._stream(setting.options.chunk_samples or size)
        self._check_coverage()

    def _extent(self) -> str:
        first, last = self.setting.period
        return f"The forecast spans {self.setting.grid.bounds}, {first} to {last} UTC: give stations within that."

    def _stream(self, size: int) -> None:
        samples = len(self.setting)
        with tqdm(total=samples, desc="Scoring", unit="sample", disable=None, delay=2, leave=False) as progress:
            for start in range(0, samples, size):
                positions = np.arange(start, min(start + size, samples))
                loaded = self.loader(positions)
                if not start:
                    self._prepare(loaded)
                # An empty group or a constant field has no score: that is NaN here, and null in the results.
                with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                    for suite in (self.on_grid, self.at_stations):
                        if suite:
                            suite.add(positions, loaded)
                    if self.setting.spatial:
                        self._choose_example(positions, loaded)
                progress.update(len(positions))

    def _prepare(self, first: dict[str, Fields]) -> None:
        self.quantities = describe_quantities(self.loader.units, self.setting.options)
        self.on_grid = GridSuite(self.quantities, self.setting, self.loader, first)
        self.at_stations, self.example = None, Example(-1, -np.inf, {})
        names = list(self.loader.units)
        if TRUTH in first and (absent := [name for name in names if name not in first[TRUTH]]):
            self.warnings.append(f"The truth has no {', '.join(absent)}: not scored on the grid.")
        if self.stations and any(name in self.stations.observed for name in names):
            self.at_stations = StationSuite(self.quantities, self.setting, self.stations)
        elif self.stations:
            message = f"No station reports {' or '.join(names)} at a scored time. {self._extent()}"
            if TRUTH not in first:
                raise KMCastError(message)
            self.warnings.append(message)

    def _choose_example(self, positions: Indices, loaded: dict[str, Fields]) -> None:
        fields = list(loaded.get(TRUTH, loaded[MODEL]).values())[-1][0]
        for at, field in enumerate(fields):
            variation = float(np.nansum(np.abs(np.diff(field, axis=0))))
            if variation > self.example.variation:
                one = {name: {key: values[:, [at]] for key, values in each.items()} for name, each in loaded.items()}
                self.example = Example(int(positions[at]), variation, one)

    def _check_coverage(self) -> None:
        tallies = [tally for suite in (self.on_grid, self.at_stations) if suite for tally in suite.errors.values()]
        if not any(tally.scored for tally in tallies):
            missing = {**tallies[0].missing, "the observed values": tallies[0].missing_truth}
            raise KMCastError(
                "No point has a value in every source, so nothing can be scored. Missing values: "
                f"{', '.join(f'{count:,} in {name}' for name, count in missing.items())}. Check those files."
            )
        for name, tally in self.on_grid.errors.items():
            if tally.masked:
                self.warnings.append(
                    f"{tally.masked:,} of {tally.masked + tally.scored:,} values of {name} are missing in some source, "
                    "and are masked in all."
                    + self.setting.spatial
                    * " The edges of gaps within a field add to every source's spectrum."
                )

    def scores(self) -> Scores:
        """`grid` and `stations` by source and variable; the truth's own statistics; and what was masked."""
        with np.errstate(divide="ignore", invalid="ignore"):
            grid, stations = self.on_grid.scores(), self.at_stations.scores() if self.at_stations else {}
        reference = grid.pop(TRUTH, {})
        missing = {
            place: {
                name: {"scored": tally.scored, "masked": tally.masked, "missing_in_truth": tally.missing_truth}
                for name, tally in suite.errors.items()
            }
            for place, suite in (("grid", self.on_grid), ("stations", self.at_stations))
            if suite and suite.errors
        }
        parts = {"grid": grid, "stations": stations, "reference": reference, "missing": missing}
        return {key: part for key, part in parts.items() if part}
