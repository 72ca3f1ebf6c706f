"""One calibrated ensemble: its coordinates and attributes, and its values a piece at a time."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.config.prediction import PredictOptions
from ...core.errors import KMCastError
from ...data.ensembles.trajectories import Trajectories
from ...data.scoring_inputs import is_simulated
from ...data.writing.writer import Piece
from ...model.ensembles.calibrate import calibrate, noise_keys
from ...model.ensembles.task import TrajectoryTask
from ...model.methods.base import Engine
from ...model.methods.calibration import Calibration, EnsembleTransformer
from ...model.predictor import Predictor
from ...model.store import Model, fingerprint
from ...model.team import Team
from ..support.prediction import Prediction
from .forecasts import start_times

log = logging.getLogger(__name__)

_PIECE_VALUES = 2**20  # of one member


class CalibratedEnsemble(Prediction):
    """`forecasts` must have the model's grid, leads and variables."""

    def __init__(
        self,
        model: Model,
        engine: tuple[Engine, int],
        forecasts: Trajectories,
        members: Indices,
        options: PredictOptions,
        seed: int,
        team: Team,
    ) -> None:
        task, method = model.task, model.method
        assert isinstance(task, TrajectoryTask) and isinstance(method, Calibration)
        if refused := [name for name in ("box", "summary", "sites", "conserve", "analysis") if getattr(options, name)]:
            raise KMCastError(
                f"This model calibrates whole ensembles, member by member. Leave predict.{refused[0]} out."
            )
        options = replace(options, members=len(members))
        if method.together:
            options.batch_size = len(members)
        super().__init__(Predictor(model, *engine, options, seed), options, seed, team)
        self.forecasts, self.members, self.together = forecasts, members, method.together
        self.keys, self.starts, self.dim = noise_keys(forecasts.members), start_times(forecasts), "start"
        self.frame = forecasts.frame(self.attrs(is_simulated(forecasts.data)) | {"title": "KMCast calibrated ensemble"})
        self.starts_at_once = max(_PIECE_VALUES // (model.architecture.outputs * int(np.prod(task.fine.shape))), 1)
        if method.together and len(members) != task.members:
            sizes = f"was fitted to {task.members} members, and {forecasts.name} gives {len(members)}"
            if isinstance(method, EnsembleTransformer) and not options.any_size:
                raise KMCastError(
                    f"This ensemble transformer {sizes}. Its spread is tuned to that size: use a model of "
                    "model.recipe=trajectory, which takes any, or insist with predict.any_size=true."
                )
            self.warn("size", f"The model {sizes}, so its spread may be wrong.")

    def read(self, members: Indices, starts: Indices) -> Floats:
        values = self.forecasts.values(members, starts)
        self.check_range(values.reshape(-1, *values.shape[3:]))
        return values

    def calibrated(self, values: Floats, members: Indices, starts: Indices) -> Floats:
        def work(part: slice) -> Floats:
            return calibrate(self.predictor, values[:, part], self.starts[starts[part]], self.keys[members])

        return self.team.shared(len(starts), work)

    def _regions(self, first: int, ranks: int) -> Iterator[tuple[slice, slice]]:
        """Members and starts. Members that are corrected alone are also read alone, so memory is flat."""
        size, count = len(self.members), len(self.starts.seconds)
        members = size if self.together else 1
        starts = max(self.starts_at_once // members, 1) * ranks
        for start, member in product(range(first, count, starts), range(0, size, members)):
            yield slice(member, member + members), slice(start, min(start + starts, count))

    def input_checksums(self) -> Iterator[str]:
        yield fingerprint(self.keys, self.starts.seconds)
        for members, starts in self._regions(0, ranks=1):
            yield fingerprint(self.forecasts.values(self.members[members], np.r_[starts]))

    def pieces(self, first: int = 0) -> Iterator[Piece]:
        missing = 0
        for members, starts in self._regions(first, self.team.size):
            which = self.members[members], np.r_[starts]
            values = self.read(*which)
            missing += int((np.isnan(values).all(axis=(3, 4, 5))).sum())
            yield self.forecasts.piece(self.calibrated(values, *which), members, starts)
        if missing:
            log.info("%d of the members' fields are missing from the input, and stay missing.", missing)
