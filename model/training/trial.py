"""A short training run on one random batch, to test and time a speed setting."""

import time
from dataclasses import dataclass

import numpy as np

from ...core.config.model import SpeedOptions, TrainOptions
from ..device import Device
from ..engines.tiling import pad
from ..methods.base import Batch, Draws
from ..store import Model
from .learner import Learner
from .precision import Probe, tolerance

_RATE = 1e-4


@dataclass(frozen=True)
class TrialResult:
    errors: tuple[float, float]  # of outputs and gradients, against float32
    losses: tuple[float, float]  # first and last
    step_seconds: float
    passed: bool


def random_batch(model: Model, size: tuple[int, int, int]) -> Batch:
    network, channels = model.architecture, len(model.task.channels)
    shape = size[0], channels + network.outputs, *size[1:]
    fields = pad(np.random.default_rng(0).standard_normal(shape, np.float32), network.multiple)
    return model.method.batch(Draws((1,), range(size[0]), size[0]), fields[:, :channels], fields[:, channels:])


class Trial:
    def __init__(self, model: Model, options: TrainOptions, size: tuple[int, int, int], plain: Device) -> None:
        self.model, self.options, self.gpu = model, options, plain.gpu
        self.batch = random_batch(model, size)
        self.reference = Probe.take(model, options, plain, self.batch)

    def _train(self, speed: SpeedOptions, batch: Batch, steps: int) -> tuple[list[float], float]:
        learner = Learner(self.model, self.options, Device(speed, self.gpu), seed=0)
        staged, losses, seconds = learner.stage([batch]), [], []
        for number in range(1, steps + 1):
            began = time.perf_counter()
            losses.append(learner.step(staged, number, _RATE).item())
            seconds.append(time.perf_counter() - began)
        return losses, float(np.median(seconds[1:]))  # the first step compiles

    def run(self, speed: SpeedOptions) -> TrialResult:
        device = Device(speed, self.gpu)
        errors = Probe.take(self.model, self.options, device, self.batch).errors(self.reference)
        losses, seconds = self._train(speed, self.batch, 20 if self.gpu else 5)
        passed = all(error < tolerance(device) for error in errors) and losses[-1] < losses[0]
        return TrialResult(errors, (losses[0], losses[-1]), seconds, passed)

    def time(self, speed: SpeedOptions, size: tuple[int, int, int]) -> float:
        return self._train(speed, random_batch(self.model, size), 3)[1]
