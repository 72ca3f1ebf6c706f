"""Methods that correct each member of an ensemble forecast.

A condition is (member, lead and channel, row, column), as `TrajectoryTask` lays it out.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Array, Floats
from ...core.config.prediction import Sampling
from .base import Batch, Draws, Engine, Method, Noise
from .direct import no_level


def correlated(noise: Floats, correlations: list[float]) -> Floats:
    """White (..., lead, variable, row, column) noise, given a lag-one correlation along leads, rows and columns."""
    noise = noise.copy()
    for axis, correlation in zip((-4, -2, -1), correlations, strict=True):
        along = np.moveaxis(noise, axis, 0)
        for index in range(1, len(along)):
            along[index] = correlation * along[index - 1] + (1 - correlation**2) ** 0.5 * along[index]
    return noise


def crps_weights(present: Array, axis: int) -> tuple[Floats, Floats]:
    """Fair CRPS is the sum of the first times each absolute error, less the second times the sum of the distances
    between all pairs of present members. Where fewer than two are present, both are zero."""
    count = present.sum(axis, np.float32, keepdims=True)
    share = (count > 1) / np.maximum(count, 2)
    return present * share, share / np.maximum(count - 1, 1)


@dataclass(frozen=True, kw_only=True)
class Calibration(Method):
    together: ClassVar[bool] = False  # whether a member's result depends on the others
    leads: int

    def by_lead(self, fields: Floats) -> Floats:
        return fields.reshape(len(fields), self.leads, -1, *fields.shape[2:])


@dataclass(frozen=True, kw_only=True)
class TrajectoryTransformer(Calibration):
    """Members are corrected alone, with noise of their own, so they stay independent and fair CRPS stays fair."""

    name: ClassVar[str] = "trajectory"
    network: ClassVar[str] = "trajectory"
    clearly_better: ClassVar[float] = 0.95  # a validation split is one season's weather, and easily fooled
    noise: list[float] | None = None  # its correlations; None for no noise

    def _fields(self, condition: Floats, white: Floats) -> Floats:
        noise = (
            self.temperature * correlated(self.by_lead(white), self.noise) if self.noise else 0 * self.by_lead(white)
        )
        return np.concatenate([self.by_lead(condition), noise], axis=2).reshape(len(white), -1, *white.shape[2:])

    def batch(self, draws: Draws, condition: Floats, target: Floats) -> Batch:
        """Both are (start, member, ...). A target is NaN where the member or the truth is missing."""
        white, present = draws.normal(*target.shape[1:]), np.isfinite(target)
        each, pairs = crps_weights(present, axis=1)
        return {
            "fields": self._fields(np.concatenate(condition), np.concatenate(white)),
            "level": no_level(target),
            "wanted": np.nan_to_num(target),
            "each": each,
            "pairs": pairs * np.ones_like(each),
            "present": present.astype(np.float32),
        }

    def error(self, output: Any, batch: Batch) -> Any:
        return output.reshape(batch["wanted"].shape) - batch["wanted"]

    def loss(self, output: Any, batch: Batch) -> Any:
        """Fair CRPS, with equal weight for every lead."""
        errors, present = self.error(output, batch), batch["present"]
        weights, crps = batch["pairs"] * present, errors.abs() * batch["each"]
        for shift in range(1, errors.shape[1] // 2 + 1):  # rolling meets each pair once, and opposite ones twice
            share = weights * present.roll(shift, 1) / (1 + (2 * shift == errors.shape[1]))
            crps = crps - share * (errors - errors.roll(shift, 1)).abs()
        return crps.sum(axis=1).mean()

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        return engine(self._fields(condition, noise(0)), no_level(condition[:1]))


@dataclass(frozen=True, kw_only=True)
class EnsembleTransformer(TrajectoryTransformer):
    """Members see each other, so the network can lower fair CRPS by spreading them, for one ensemble size only."""

    name: ClassVar[str] = "ensemble"
    network: ClassVar[str] = "ensemble"
    together: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class LinearCalibration(Calibration):
    """`a + b mean + c (member - mean)`, of standardised anomalies. It is fitted without the trainer."""

    name: ClassVar[str] = "linear"
    network: ClassVar[str] = "none"
    together: ClassVar[bool] = True
    a: list[list[float]]  # by lead and variable, as are the next two
    b: list[list[float]]
    c: list[list[float]]
    units: list[float]  # of each variable's anomaly, in those of its correction

    def batch(self, *_: Any) -> Any:
        raise TypeError("Linear calibration has nothing for the trainer to learn.")

    loss = error = batch  # type: ignore[assignment]

    def evaluations(self, sampling: Sampling) -> int:
        return 0 * super().evaluations(sampling)

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        a, b, c, units = (np.array(each, np.float32)[..., None, None] for each in (self.a, self.b, self.c, self.units))
        missing, anomalies = np.split(self.by_lead(condition)[:, :, 1 : 1 + 2 * len(units)], 2, axis=2)
        mean = anomalies.sum(axis=0) / np.maximum((1 - missing).sum(axis=0), 1)
        change = units * (a + (b - 1) * mean + (c - 1) * (anomalies - mean))
        return np.asarray(change.reshape(len(condition), -1, *condition.shape[2:]))
