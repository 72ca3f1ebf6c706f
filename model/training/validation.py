"""A cheap score on the validation split, by sampling as a user would."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.config.prediction import Sampling
from ...core.metrics.ensemble import fair_crps, spread_over_error
from ...core.times import DAY
from ..device import Device
from ..engines.choice import batch_points
from ..engines.eager import PaddleEngine
from ..networks import set_weights
from ..predictor import Predictor
from ..store import Model
from ..team import Team
from .samples import Samples

MEMBERS = 4
_MOST_SIDE = 256
_DAYS_FOR_HALF_TRUST = 3


@dataclass(frozen=True)
class Score:
    crps: float
    spread_over_error: float  # 0 for a single forecast, whose CRPS is its MAE

    def __str__(self) -> str:
        if not self.spread_over_error:
            return f"MAE {self.crps:.4f}"
        return f"CRPS {self.crps:.4f}, spread over error {self.spread_over_error:.2f}"


class Validator:
    def __init__(self, model: Model, samples: Samples, device: Device, team: Team) -> None:
        self.samples, self.device, self.team = samples, device, team
        self.engine = PaddleEngine(model.architecture.build(device.operators()), device)
        self.sampling = Sampling(members=self.members(model))
        sides = np.minimum(model.task.fine.shape, _MOST_SIDE)
        top, left = (model.task.fine.shape - sides) // 2
        self.window = slice(top, top + sides[0]), slice(left, left + sides[1])
        area = np.prod(sides if model.architecture.reach else model.task.fine.shape)
        self.points_per_case = int(area) * self.sampling.members * model.method.evaluations(self.sampling)

    def members(self, model: Model) -> int:
        return 1 if model.method.deterministic else MEMBERS

    def ensemble(self, predict: Predictor, index: int) -> Floats:
        """(member, 1, target, row, column), in the window. Its noise is the same every time."""
        samples, size, one = self.samples, self.sampling.members, slice(index, index + 1)
        return predict(samples.coarse[one], samples.moments[one], np.arange(size) + size * index, samples.analysis(one))

    def predictor(self, model: Model) -> Predictor:
        return Predictor(model, self.engine, batch_points(model, self.device), self.sampling, 0, self.window)

    def _chosen(self, cases: int) -> Indices:
        return np.linspace(self.samples.training, len(self.samples) - 1, cases).round().astype(int)

    def temperature(self, score: Score, cases: int) -> float:
        """The scale of the noise that brings spread over error to one, as far as so few days can be trusted."""
        days = len(np.unique(self.samples.moments.seconds[self._chosen(cases)] // DAY))
        trust = days / (days + _DAYS_FOR_HALF_TRUST)
        return (
            float(np.clip(score.spread_over_error, 0.7, 1.3) ** -trust) if np.isfinite(score.spread_over_error) else 1.0
        )

    def __call__(self, model: Model, cases: int) -> Score:
        """Score evenly spread samples, where all members and the truth are present."""
        set_weights(self.engine.network, model.weights)
        predict, sums = self.predictor(model), np.zeros(4)
        for index in self._chosen(cases)[self.team.rank :: self.team.size]:
            members, truth = self.ensemble(predict, index), self.samples.fine[index : index + 1, :, *self.window]
            if len(members) and (whole := np.isfinite(members.sum(axis=0) + truth)).any():
                members, truth = members[:, whole], truth[whole]
                variance, error = members.var(axis=0, ddof=len(members) > 1), members.mean(axis=0) - truth
                sums += fair_crps(members, truth).sum(), variance.sum(), np.square(error).sum(), truth.size
        crps, variance, squared_error, count = np.sum(self.team.gathered(sums), axis=0) + [0, 0, 1e-30, 1e-30]
        return Score(float(crps / count), float(spread_over_error(variance, squared_error, self.sampling.members)))
