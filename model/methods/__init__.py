"""Methods: a loss on a batch, and a way to generate from a condition and noise. None imports Paddle."""

from typing import Any

from .base import Method
from .calibration import EnsembleTransformer, LinearCalibration, TrajectoryTransformer
from .diffusion import ContinuousDiffusion, PublishedDiffusion, ScheduledDiffusion
from .direct import Direct
from .one_step import OneStep

METHODS: dict[str, Any] = {
    kind.name: kind
    for kind in (ScheduledDiffusion, PublishedDiffusion, ContinuousDiffusion, OneStep, Direct)
    + (TrajectoryTransformer, EnsembleTransformer, LinearCalibration)
}

__all__ = ["METHODS", "Method"]
