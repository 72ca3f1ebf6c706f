"""Diffusion: the paper's, the published program's, and the fast recipe's.

The network sees `a × (clean + sigma × noise)` with `a = 1 / sqrt(1 + sigma²)`, which has unit variance.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Array, Floats
from ...core.config.prediction import Sampling
from ...core.errors import KMCastError
from . import samplers
from .base import Batch, Draws, Engine, Method, Noise


def signal_share(sigma: Any) -> Any:
    return (1 + sigma**2) ** -0.5


def schedule_sigmas(schedule: str, n_timestep: int, linear_start: float, linear_end: float) -> Floats:
    """The rising noise levels of DDPM's steps."""
    betas = {
        "linear": np.linspace(linear_start, linear_end, n_timestep),
        "quad": np.linspace(linear_start**0.5, linear_end**0.5, n_timestep) ** 2,
        "const": np.full(n_timestep, linear_end),
    }[schedule]
    total = -np.log1p(-betas).cumsum()
    if total[-1] > 60:
        raise KMCastError("model.beta_schedule adds more noise than float32 holds. Lower linear_end or n_timestep.")
    return np.asarray(np.sqrt(np.expm1(total)))


@dataclass(frozen=True, kw_only=True)
class Diffusion(Method):
    """The network gives the velocity `a × (noise - sigma × clean)` (Salimans and Ho 2022).

    That is noise prediction with a skip connection. Without the skip, errors are multiplied by sigma at high
    noise levels, and the whole field drifts.
    """

    steps: int

    @abstractmethod
    def draw_sigmas(self, rng: np.random.Generator, count: int) -> Floats: ...

    @abstractmethod
    def level(self, sigma: Any) -> Any:
        """How the network is told the noise level."""

    @abstractmethod
    def solver_sigmas(self, steps: int) -> Floats: ...

    def ancestral_sigmas(self) -> Floats:
        raise KMCastError("predict.sampler=ancestral needs a model of the paper's recipe. Leave it out.")

    def wanted_output(self, clean: Floats, noise: Floats, sigma: Array) -> Floats:
        return np.asarray(signal_share(sigma) * (noise - sigma * clean))

    def output_weights(self, sigma: float) -> tuple[float, float]:
        """The clean estimate is the first times the network's noisy input, plus the second times its output."""
        return signal_share(sigma), -sigma * signal_share(sigma)

    def batch(self, draws: Draws, condition: Floats, target: Floats) -> Batch:
        sigmas = draws.each(self.draw_sigmas)
        sigma, noise = sigmas.astype(np.float32)[:, None, None, None], draws.normal(*target.shape[1:])
        return {
            "fields": np.concatenate([condition, signal_share(sigma) * (target + sigma * noise)], axis=1),
            "level": self.level(sigmas).astype(np.float32)[:, None],
            "wanted": self.wanted_output(target, noise, sigma),
            "sigma": sigma,
        }

    def loss(self, output: Any, batch: Batch) -> Any:
        return (output - batch["wanted"]).square().mean()

    def error(self, output: Any, batch: Batch) -> Any:
        """Of the clean estimate. It fades at high noise levels, where the estimate is a mean and rightly smooth."""
        sigma = batch["sigma"]
        return signal_share(sigma) * self.output_weights(sigma)[1] * (output - batch["wanted"])

    def denoiser(self, engine: Engine, condition: Floats, targets: int) -> samplers.Denoiser:
        fields = np.concatenate(
            [condition, np.empty_like(condition, shape=(len(condition), targets, *condition.shape[2:]))], axis=1
        )

        def denoise(x: Floats, sigma: float) -> Floats:
            fields[:, -targets:] = noisy = signal_share(sigma) * x
            skip, gain = self.output_weights(sigma)
            return np.asarray(skip * noisy + gain * engine(fields, np.full((len(x), 1), self.level(sigma), np.float32)))

        return denoise

    def _sigmas(self, sampling: Sampling) -> Floats:
        if sampling.sampler == "solver":
            return self.solver_sigmas(sampling.steps or self.steps)
        sigmas = self.ancestral_sigmas()
        if sampling.steps not in (None, len(sigmas)):
            raise KMCastError(
                f"The ancestral sampler takes all {len(sigmas)} steps of model.beta_schedule.eval. Leave predict.steps "
                "out, or use predict.sampler=solver."
            )
        return sigmas

    def evaluations(self, sampling: Sampling) -> int:
        return len(self._sigmas(sampling))

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        sigmas = self._sigmas(sampling)
        x = noise(0) * float(self.temperature / signal_share(sigmas[0]))
        denoise = self.denoiser(engine, condition, x.shape[1])
        if sampling.sampler == "ancestral":
            return samplers.ancestral(denoise, x, sigmas, noise)
        return samplers.solve(denoise, x, sigmas) if len(sigmas) > 1 else denoise(x, float(sigmas[0]))


@dataclass(frozen=True, kw_only=True)
class ScheduledDiffusion(Diffusion):
    """SR3's diffusion over a schedule of steps. The level is `a`, drawn between two neighbouring steps' values."""

    name: ClassVar[str] = "paper"
    lowest_sigma: ClassVar[float] = 0.02  # a standardised residual has no structure below this
    steps: int = 20
    training_schedule: dict[str, Any]
    sampling_schedule: dict[str, Any]

    def draw_steps(self, rng: np.random.Generator, total: int, count: int) -> Array:
        return rng.integers(total, size=count)

    def draw_sigmas(self, rng: np.random.Generator, count: int) -> Floats:
        shares = np.append(1.0, signal_share(schedule_sigmas(**self.training_schedule)))
        steps = self.draw_steps(rng, len(shares) - 1, count)
        return np.asarray(np.sqrt(rng.uniform(shares[steps + 1], shares[steps]) ** -2 - 1))

    def level(self, sigma: Any) -> Any:
        return signal_share(sigma)

    def ancestral_sigmas(self) -> Floats:
        return schedule_sigmas(**self.sampling_schedule)[::-1]

    def solver_sigmas(self, steps: int) -> Floats:
        sigmas = self.ancestral_sigmas()
        return np.geomspace(sigmas[0], max(sigmas[-1], min(self.lowest_sigma, sigmas[0] / 2)), steps)


@dataclass(frozen=True, kw_only=True)
class PublishedDiffusion(ScheduledDiffusion):
    """The published program: a target in 0..1, plain noise prediction, L1, and one step for a whole batch."""

    name: ClassVar[str] = "published"
    lowest_sigma: ClassVar[float] = 0.0

    def draw_steps(self, rng: np.random.Generator, total: int, count: int) -> Array:
        return np.full(count, rng.integers(total))

    def wanted_output(self, clean: Floats, noise: Floats, sigma: Array) -> Floats:
        return noise

    def output_weights(self, sigma: float) -> tuple[float, float]:
        return 1 / signal_share(sigma), -sigma

    def loss(self, output: Any, batch: Batch) -> Any:
        return (output - batch["wanted"]).abs().mean()

    def denoiser(self, engine: Engine, condition: Floats, targets: int) -> samplers.Denoiser:
        denoise = super().denoiser(engine, condition, targets)
        return lambda x, sigma: denoise(x, sigma).clip(-1, 1)

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        return super().generate(engine, condition, noise, sampling).clip(0, 1)


@dataclass(frozen=True, kw_only=True)
class ContinuousDiffusion(Diffusion):
    """EDM (Karras et al. 2022) for data of unit variance, where its preconditioning is velocity prediction."""

    name: ClassVar[str] = "fast"
    network: ClassVar[str] = "light"
    steps: int = 8

    def draw_sigmas(self, rng: np.random.Generator, count: int) -> Floats:
        # Higher than EDM's levels: those teach texture, and these the mean and the large scales.
        return np.exp(rng.normal(0.6, 1.5, count))

    def level(self, sigma: Any) -> Any:
        return np.log(sigma) / 4

    def solver_sigmas(self, steps: int) -> Floats:
        # Few steps do better over a narrower range.
        return np.geomspace(min(max(2.5 * steps, 8.0), 40.0), max(0.8 / steps, 0.03), steps)
