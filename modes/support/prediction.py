"""What every prediction has: a frame of coordinates and attributes, values a piece at a time, and warnings."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from ... import __version__
from ...core.arrays import Floats
from ...core.config.prediction import PredictOptions
from ...data.writing.writer import Piece
from ...model.predictor import Predictor
from ...model.store import fingerprint, model_fingerprint
from ...model.team import Team

log = logging.getLogger(__name__)

_FAR_OUTSIDE = 0.5  # of the training range, beyond either end


class Prediction(ABC):
    frame: xr.Dataset
    dim: str  # the frame's dimension of times or starts, along which pieces follow each other

    def __init__(self, predictor: Predictor, options: PredictOptions, seed: int, team: Team) -> None:
        self.predictor, self.model, self.options, self.seed, self.team = predictor, predictor.model, options, seed, team
        self.warnings: dict[str, str] = {}

    @abstractmethod
    def pieces(self, first: int = 0) -> Iterator[Piece]:
        """Pieces of bounded size, from position `first` along `dim`. All members of a time come before the next's."""

    @abstractmethod
    def input_checksums(self) -> Iterator[str]: ...

    def as_requested(self, pieces: Iterator[Piece]) -> tuple[xr.Dataset, Iterator[Piece]]:
        """The frame and pieces to keep."""
        return self.frame, pieces

    @property
    def size(self) -> int:
        """Of the result, in bytes; a summary's is taken as ten members'."""
        samples = np.prod([size for dim, size in self.frame.sizes.items() if dim != "member"], dtype=float)
        return int(4 * len(self.model.task.targets) * (10 if self.options.summary else self.options.members) * samples)

    def identity(self) -> str:
        """A checksum of all that decides the result."""
        options = replace(self.options, input=None, analysis=None, output=None, batch_size=None, save_seconds=0)
        return fingerprint(model_fingerprint(self.model), repr((options, self.seed)), *self.input_checksums())

    def attrs(self, simulated_input: bool) -> dict[str, str | int]:
        record = self.model.record
        return {
            "Conventions": "CF-1.11",
            "source": f"KMCast {__version__}"
            + ", from simulated data" * bool(record.get("simulated") or simulated_input),
            "history": f"Made by KMCast {__version__}",
            "kmcast_method": self.model.method.name,
            "kmcast_evaluations": self.predictor.evaluations,
            "kmcast_seed": self.seed,
            **self.warning_attrs,
            "kmcast_coarsened_input": int(record.get("coarsened_input", False)),
            **dict(zip(("kmcast_training_start", "kmcast_training_end"), record.get("period", ()), strict=False)),
        }

    @property
    def warning_attrs(self) -> dict[str, str]:
        return {"kmcast_warnings": " ".join(self.warnings.values())} if self.warnings else {}

    def warn(self, topic: str, message: str) -> None:
        if topic not in self.warnings:
            self.warnings[topic] = message
            self.frame.attrs.update(self.warning_attrs)
            log.warning("Warning: %s", message)

    def check_range(self, values: Floats) -> None:
        """Of (sample, input, row, column)."""
        task = self.model.task
        slack = _FAR_OUTSIDE * (task.input_high - task.input_low)
        outside = ((values < task.input_low - slack) | (values > task.input_high + slack)).any(axis=(0, 2, 3))
        for channel in np.flatnonzero(outside):
            name, seen = task.inputs[channel], values[:, channel]
            self.warn(
                name,
                f"The input's {name} spans {np.nanmin(seen):.5g} to {np.nanmax(seen):.5g}, far outside the training "
                f"range of {task.input_low[channel].item():.5g} to {task.input_high[channel].item():.5g}: "
                "do not trust the result there.",
            )
