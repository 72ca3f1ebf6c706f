"""What the trainer needs to train on ensembles: their batches, and their validation."""

from dataclasses import replace

import numpy as np

from ...core.arrays import Floats
from ..engines.tiling import pad
from ..methods.base import Draws
from ..methods.calibration import Calibration
from ..predictor import Predictor
from ..store import Model
from ..training.batches import Batches
from ..training.samples import Samples
from ..training.validation import Validator
from .task import TrajectoryTask

MOST_ALONE = 10  # fair CRPS has the same expectation for any of the members, so a large ensemble gives a few a step
_MEMBERS = 2  # a stream of random numbers


def _members(model: Model) -> tuple[int, int]:
    """How many there are, and how many are used at once."""
    assert isinstance(model.task, TrajectoryTask) and isinstance(model.method, Calibration)
    size = model.task.members
    return size, size if model.method.together else min(size, MOST_ALONE)


def _forecasts(samples: Samples, start: int) -> Floats:
    """(member, lead and variable, row, column)."""
    return np.reshape(samples.coarse[start], (-1, *samples.fine.shape[1:]))


class EnsembleBatches(Batches):
    @property
    def points(self) -> int:
        return super().points * _members(self.model)[1]

    def pairs(self, draws: Draws) -> tuple[Floats, Floats]:
        task, (size, used), conditions, targets = self.model.task, _members(self.model), [], []
        chosen = draws.each(lambda rng, count: rng.random((count, size)).argsort()[:, :used], _MEMBERS)
        for (start, window), members in zip(self.places(draws), chosen, strict=True):
            forecasts = _forecasts(self.samples, start)
            forecasts = forecasts if used == size else forecasts[members]
            condition, base = task.condition(forecasts, self.clock[start], window, None, None)
            target = (self.samples.fine[start, :, *window] - base) / task.scale(window)
            conditions.append(condition)
            targets.append(np.where(np.isfinite(forecasts[..., *window]), target, np.nan))
        multiple = self.model.architecture.multiple
        return pad(np.stack(conditions), multiple), pad(np.stack(targets), multiple)


class EnsembleValidator(Validator):
    def members(self, model: Model) -> int:
        return _members(model)[1]

    def predictor(self, model: Model) -> Predictor:
        return Predictor(model, self.engine, 0, replace(self.sampling, batch_size=self.sampling.members), 0)

    def ensemble(self, predict: Predictor, index: int) -> Floats:
        """In one network call: the members pass for starts a second apart, which gives each its own noise."""
        forecasts, moments = _forecasts(self.samples, index)[: self.sampling.members], self.samples.moments
        apart = replace(moments, seconds=moments.seconds[index] + np.arange(len(forecasts)))
        members = np.where(np.isfinite(forecasts), predict(forecasts, apart, np.arange(1))[0], np.nan)
        return np.asarray(members[np.isfinite(members).any(axis=(1, 2, 3)), None][..., *self.window])
