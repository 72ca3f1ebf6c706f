"""One downscaled ensemble: its coordinates and attributes, and its values a piece at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from ...core.arrays import Floats, Indices
from ...core.config.prediction import PredictOptions
from ...core.config.reading import ReadOptions
from ...core.errors import KMCastError
from ...core.grid import Box
from ...core.times import describe_step, time_step
from ...core.variables import VARIABLES
from ...data.daily import DAILY_MEANS
from ...data.forecasts import OLDEST_ANALYSIS, analysis_positions, starts_of
from ...data.pairs import CoarseInput, CoarsenedInput, Fields, crop_to_grid
from ...data.scoring_inputs import is_simulated
from ...data.writing.products import summarise, summary_coords
from ...data.writing.writer import Piece, sample_coords
from ...model.methods.base import Engine
from ...model.predictor import Predictor
from ...model.store import Model, fingerprint
from ...model.task import WHOLE, Task
from ...model.team import Team
from ..support.prediction import Prediction
from .pairs import Timing, moments_of

_PIECE_VALUES = 2**23
_PIECE_FIELDS = 512  # so that a small grid reports and saves its progress too
_CONDITION_VALUES = 2**24


class Downscaling(Prediction):
    def __init__(
        self,
        model: Model,
        engine: tuple[Engine, int],
        source: CoarseInput | CoarsenedInput,
        analysis: Fields | None,
        options: PredictOptions,
        seed: int,
        team: Team,
    ) -> None:
        """`analysis` has one sample for each of the source's."""
        self.source, self.analysis, task = source, analysis, model.task
        if model.method.deterministic:
            if options.summary:
                raise KMCastError("This model gives one forecast, not an ensemble. Leave predict.summary out.")
            options = replace(options, members=1)
        if options.summary and options.members < 2:
            raise KMCastError("predict.summary needs two members or more. Raise predict.members.")
        window = task.fine.window(Box(*options.box)) if options.box else WHOLE
        if window is None:
            raise KMCastError(f"predict.box={options.box} lies outside the model's grid ({task.fine.bounds}).")
        super().__init__(Predictor(model, *engine, options, seed, window), options, seed, team)
        self.grid = task.fine.take(*window)
        self.static = {
            name: (self.grid.dims, each[window], VARIABLES[name].attrs) for name, each in task.static.items()
        }
        self.select(np.arange(len(source.fields)))
        self._check_scales()

    def select(self, positions: Indices) -> None:
        """From now on, predict these samples of the input."""
        fields = self.source.fields.take(positions)
        self.positions, self.moments = positions, moments_of(fields)
        self.dim, coords = sample_coords(fields.data)
        members = np.arange(self.options.members, dtype="i4")
        coords["member"] = xr.Variable("member", members, {"standard_name": "realization", "units": "1"})
        self.frame = xr.Dataset(self.static, coords | self.grid.coords, self._attrs())

    def input_checksums(self) -> Iterator[str]:
        yield fingerprint(self.moments.seconds)
        for chunk in np.array_split(self.positions, -(-len(self.positions) // 64)):
            yield fingerprint(self.source(chunk), *self._analyses(chunk))

    def _attrs(self) -> dict[str, str | int]:
        given = self.source.fields.data.attrs
        return self.attrs(is_simulated(self.source.fields.data)) | {
            "title": "KMCast downscaled ensemble",
            DAILY_MEANS: int(self.model.task.daily_means or given.get(DAILY_MEANS, 0)),
            **{name: 1 for name in ("placeholder_times", "placeholder_grid") if given.get(name)},
        }

    def _check_scales(self) -> None:
        task = self.model.task
        trained = float(np.mean(task.coarse.spacing_km))
        given = float(np.mean(self.source.fields.grid.spacing_km if isinstance(self.source, CoarseInput) else trained))
        if not 0.8 < given / trained < 1.25:
            self.warn(
                "resolution",
                f"The input's resolution is {given:.0f} km, and the model was trained on {trained:.0f} km.",
            )
        step = time_step(self.moments.seconds, starts_of(self.source.fields))
        if step and task.time_step and step != task.time_step and not self.model.record.get("published_weights"):
            steps = describe_step(step), describe_step(task.time_step)
            self.warn("step", "The input's time step is {}, and the model was trained on {}.".format(*steps))

    def coarse(self, samples: slice | Indices) -> Floats:
        values = self.source(self.positions[samples])
        self.check_range(values)
        return values

    def _analyses(self, positions: Indices) -> list[Floats]:
        return [] if self.analysis is None else [self.analysis.values(self.model.task.targets, positions)]

    def generate(self, coarse: Floats, samples: slice | Indices, members: Indices) -> Floats:
        moments, positions = self.moments[samples], self.positions[samples]

        def work(part: slice) -> Floats:
            return self.predictor(coarse[part], moments[part], members, *self._analyses(positions[part]))

        return self.team.shared(len(coarse), work)

    def variables(self, values: Floats, dim: str) -> dict[str, xr.Variable]:
        """Name the targets of a (member, sample, target, row, column) array."""
        return {
            name: xr.Variable(("member", dim, *self.grid.dims), values[:, :, index], VARIABLES[name].attrs)
            for index, name in enumerate(self.model.task.targets)
        }

    def pieces(self, first: int = 0) -> Iterator[Piece]:
        """A summary needs all members in one piece."""
        area, members = self.model.task.fine.shape[0] * self.model.task.fine.shape[1], self.options.members
        fields = max(_PIECE_VALUES // (area * len(self.model.task.targets)), 1)
        together = members if self.options.summary else min(members, fields)
        samples = max(min(fields // together, _CONDITION_VALUES // (area * self.model.architecture.inputs)), 1)
        samples = min(samples, max(_PIECE_FIELDS // together, 1)) * self.team.size
        for start, member in product(range(first, len(self.positions), samples), range(0, members, together)):
            region = {self.dim: slice(start, start + samples), "member": slice(member, member + together)}
            values = self.generate(
                self.coarse(region[self.dim]), region[self.dim], np.arange(members)[region["member"]]
            )
            yield Piece(region, self.variables(values, self.dim))

    def as_requested(self, pieces: Iterator[Piece]) -> tuple[xr.Dataset, Iterator[Piece]]:
        """The frame and pieces of the members, or of their summary."""
        if not self.options.summary:
            return self.frame, pieces
        self.frame = self.frame.drop_vars("member").assign_coords(
            summary_coords(self.options.quantiles, self.options.thresholds)
        )
        self.frame.attrs["kmcast_members"] = self.options.members
        return self.frame, (summarise(piece, self.frame) for piece in pieces)


def coarse_input(model: Model, fields: Fields) -> CoarseInput:
    if model.record.get("placeholder_grid") and not fields.data.attrs.get("placeholder_grid"):
        raise KMCastError(
            f"The model's training files had no latitudes and longitudes, so {fields.name} cannot be put on its grid. "
            "Give input in the format of those files."
        )
    task = model.task
    fields = fields.daily() if task.daily_means else Timing.of(task)(fields)
    return CoarseInput(fields, task.inputs, task.fine, task.coarse)


def analyses_for(task: Task, forecasts: Fields, given: Any, read: ReadOptions) -> Fields | None:
    """Each forecast's analysis, if the model takes one."""
    if (given is not None) != task.uses_analysis:
        raise KMCastError(
            "This model takes the fine analysis at each forecast's start. Give predict.analysis=FILES."
            if task.uses_analysis
            else "This model was trained without the analysis. Leave predict.analysis out."
        )
    if given is None:
        return None
    analyses = crop_to_grid(Fields.of(given, read, task.targets), task.fine)
    analyses.require(task.targets)
    positions = analysis_positions(forecasts, analyses, task.lead_shift)
    if (positions < 0).any():
        valid = str(forecasts.data["time"].values[positions.argmin()])[:16]
        raise KMCastError(
            f"{analyses.name} has no field at the start of the run that forecasts {valid}, or up to "
            f"{OLDEST_ANALYSIS // 3600} h before. A later one is never used."
        )
    return analyses.take(positions)
