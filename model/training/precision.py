"""Holding an accelerated setting against float32, on the user's own device."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats
from ...core.config.model import SpeedOptions, TrainOptions
from ..device import Device
from ..methods.base import Batch
from ..store import Model
from .learner import Learner

log = logging.getLogger(__name__)

PLAIN = SpeedOptions(precision="float32", cpu_kernels=False)


@dataclass(frozen=True)
class Probe:
    """The outputs and gradients of one batch, without dropout."""

    output: Floats
    gradient: Floats

    @classmethod
    def take(cls, model: Model, options: TrainOptions, device: Device, batch: Batch) -> "Probe":
        architecture = replace(model.architecture, unet=replace(model.architecture.unet, dropout=0.0))
        learner = Learner(replace(model, architecture=architecture), options, device, seed=0)
        staged = learner.stage([batch])
        learner.backward(staged, 1)
        learner.scaler.unscale_(learner.optimizer)
        gradient = np.concatenate([each.grad.numpy().ravel() for each in learner.parameters.values()])
        return cls(learner.run(*(device.send(staged[0][name]) for name in ("fields", "level"))).numpy(), gradient)

    def errors(self, reference: "Probe") -> tuple[float, float]:
        """Relative errors of the outputs and of the gradients."""
        pairs = (self.output, reference.output), (self.gradient, reference.gradient)
        output, gradient = (
            float(np.linalg.norm(mine - right) / (np.linalg.norm(right) + 1e-30)) for mine, right in pairs
        )
        return output, gradient


def tolerance(device: Device) -> float:
    """Half precision keeps two to three digits, and a GPU's float32 convolutions may use TF32, which keeps three."""
    if not device.gpu:
        return 1e-3
    return 1e-2 if device.speed.precision in ("auto", "float32") else 1e-1


def choose_precision(model: Model, options: TrainOptions, device: Device, batch: Batch) -> Device:
    """Resolve `speed.precision=auto`: half precision on a GPU, if it agrees with float32 on this batch."""
    if not device.gpu or device.speed.precision != "auto":
        return device
    half = Device(replace(device.speed, precision=device.half_precision), device.gpu)
    errors = Probe.take(model, options, half, batch).errors(
        Probe.take(model, options, Device(PLAIN, device.gpu), batch)
    )
    agrees = all(error < tolerance(half) for error in errors)
    log.info(
        "%s differs from float32 by %.1e in outputs and %.1e in gradients, so it is %s.",
        *(device.half_precision, *errors, "used" if agrees else "not used"),
    )
    return half if agrees else device
