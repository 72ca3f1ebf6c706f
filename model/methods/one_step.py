"""A generator that needs one evaluation: a diffusion's denoiser at one noise level, fine-tuned."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Floats
from ...core.config.prediction import Sampling
from .base import Batch, Draws, Engine, Method, Noise
from .diffusion import Diffusion, signal_share

Teacher = Callable[[Floats, Floats], Floats]  # (condition, noise) -> member


@cache
def cosine_basis(size: int) -> Floats:
    """The orthonormal DCT-II, as a matrix. Unlike Fourier's, it does not see a patch's edges as jumps."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True), np.float32)


def pair_crps(errors: Any) -> Any:
    """Fair CRPS of two members, from their errors."""
    first, second = errors.unbind(1)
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

    def _inputs(self, condition: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        noisy = self.noise_offset + self.noise_scale * noise
        level = np.full((len(noise), 1), self.level, np.float32)
        return np.concatenate([condition, noisy], axis=1), level, self.skip * noisy

    def _batch(self, condition: Floats, target: Floats, noise: Floats) -> Batch:
        """`noise` is (sample, member, target, row, column), with two members."""
        inputs, level, skipped = self._inputs(condition.repeat(2, axis=0), np.concatenate(noise))
        rows, columns = map(cosine_basis, target.shape[2:])
        wanted = target[:, None] - skipped.reshape(noise.shape)
        return {"fields": inputs, "level": level, "wanted": wanted, "rows": rows, "columns": columns.T}

    def batch(self, draws: Draws, condition: Floats, target: Floats) -> Batch:
        return self._batch(condition, target, draws.normal(2, *target.shape[1:]))

    def _errors(self, output: Any, batch: Batch) -> Any:
        return (self.gain * output.reshape(batch["wanted"].shape) - batch["wanted"]) / self.target_scale

    def _crps(self, errors: Any, batch: Batch) -> Any:
        """At each point, which sets the spread, and of each wave, which sets the spectrum."""
        return pair_crps(errors) + pair_crps(batch["rows"] @ errors @ batch["columns"])

    def loss(self, output: Any, batch: Batch) -> Any:
        return self._crps(self._errors(output, batch), batch)

    def error(self, output: Any, batch: Batch) -> Any:
        return self._errors(output, batch)[:, 0] * self.target_scale

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        inputs, level, skipped = self._inputs(condition, self.temperature * noise(0))
        return skipped + self.gain * engine(inputs, level)


@dataclass(frozen=True, kw_only=True)
class Distillation(OneStep):
    """CRPS alone learns a small data set by heart, so the first member is also held to what the teacher makes of
    the same noise. `data_share` weighs the two."""

    clearly_better: ClassVar[float] = 0.0  # a half-taught student can look good on a few fields by luck
    teacher: Teacher
    data_share: float

    @classmethod
    def of(cls, diffusion: Diffusion, teacher: Teacher, targets: Floats, data_share: float) -> "Distillation":
        """The denoiser, given noise like its noisy input at the level where noise has just covered `targets`."""
        mean, deviation = float(targets.mean()), float(targets.std())
        sigma = 1.5 * deviation
        share, (skip, gain) = signal_share(sigma), diffusion.output_weights(sigma)
        return cls(
            level=float(diffusion.level(sigma)),
            noise_offset=share * mean,
            noise_scale=share * float(np.hypot(sigma, deviation)),
            skip=skip,
            gain=gain,
            target_scale=deviation,
            teacher=teacher,
            data_share=data_share,
        )

    def batch(self, draws: Draws, condition: Floats, target: Floats) -> Batch:
        noise = draws.normal(2, *target.shape[1:])
        lesson = (self.teacher(condition, noise[:, 0]) - target) / self.target_scale
        return self._batch(condition, target, noise) | {"teachers_error": lesson}

    def loss(self, output: Any, batch: Batch) -> Any:
        errors = self._errors(output, batch)
        imitation = (errors[:, 0] - batch["teachers_error"]).square().mean()
        return self.data_share * self._crps(errors, batch) + (1 - self.data_share) * imitation

    def graduate(self) -> OneStep:
        return OneStep(**{each.name: getattr(self, each.name) for each in fields(OneStep)})
