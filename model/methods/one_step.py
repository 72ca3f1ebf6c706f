"""A generator that needs one evaluation: a diffusion's denoiser at one level, fine-tuned on fair CRPS."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Floats
from ...core.config.prediction import Sampling
from ...core.errors import KMCastError
from .base import Batch, Engine, Method, Noise
from .diffusion import Diffusion, signal_share

_SPECTRAL_WEIGHT = float(os.environ.get("XW", 1.0))


@cache
def cosine_basis(size: int) -> Floats:
    """The orthonormal DCT-II, as a matrix. Unlike Fourier's, it does not see a patch's edges as jumps."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True), np.float32)


def pair_crps(errors: Any) -> Any:
    """Fair CRPS of two members, from their errors."""
    first, second = errors.unbind(0)
    return errors.abs().mean() - (first - second).abs().mean() / 2


@dataclass(frozen=True, kw_only=True)
class OneStep(Method):
    """Members share nothing but the condition, which keeps the score fair at any ensemble size."""

    name: ClassVar[str] = "one_step"
    level: float
    noise_offset: float
    noise_scale: float
    skip: float
    gain: float
    target_scale: float

    @classmethod
    def like(cls, teacher: Diffusion, mean: float, deviation: float) -> "OneStep":
        """The teacher's denoiser, given noise like its noisy input where the noise has just covered the target."""
        sigma = float(os.environ.get("XG", 1.5)) * deviation
        share, (skip, gain) = signal_share(sigma), teacher.output_weights(sigma)
        return cls(
            level=float(teacher.level(sigma)),
            noise_offset=share * mean,
            noise_scale=share * float(np.hypot(sigma, deviation)),
            skip=skip,
            gain=gain,
            target_scale=deviation,
        )

    def _inputs(self, condition: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        noisy = self.noise_offset + self.noise_scale * noise
        level = np.full((len(noise), 1), self.level, np.float32)
        return np.concatenate([condition, noisy], axis=1), level, self.skip * noisy

    def batch(self, rng: np.random.Generator, condition: Floats, target: Floats) -> Batch:
        condition, target = (np.concatenate([values, values]) for values in (condition, target))
        fields, level, skipped = self._inputs(condition, rng.standard_normal(target.shape, np.float32))
        rows, columns = map(cosine_basis, target.shape[2:])
        return {"fields": fields, "level": level, "wanted": target - skipped, "rows": rows, "columns": columns.T}

    def loss(self, network: Any, batch: Batch) -> Any:
        """CRPS at each point, which sets the spread, and of each wave, which sets the spectrum."""
        errors = (self.gain * network(batch["fields"], batch["level"]) - batch["wanted"]) / self.target_scale
        errors = errors.reshape([2, -1, *errors.shape[2:]])
        return pair_crps(errors) + _SPECTRAL_WEIGHT * pair_crps(batch["rows"] @ errors @ batch["columns"])

    def evaluations(self, sampling: Sampling) -> int:
        if sampling.steps not in (None, 1) or sampling.sampler != "solver":
            raise KMCastError("This is a one-step model. Leave predict.steps and predict.sampler out.")
        return 1

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        fields, level, skipped = self._inputs(condition, self.temperature * noise(0))
        return skipped + self.gain * engine(fields, level)
