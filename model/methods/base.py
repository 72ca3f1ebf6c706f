"""What the trainer and the predictor ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Array, Floats
from ...core.config.prediction import Sampling
from ...core.errors import KMCastError

Engine = Callable[[Floats, Floats], Floats]  # (fields, levels) -> fields: a network, run on arrays
Noise = Callable[[int], Floats]  # stream number -> standard normal fields
Batch = dict[str, Any]  # arrays from `batch`, and the same as tensors in `loss`


@dataclass(frozen=True)
class Draws:
    """Random numbers for some `rows` of a batch of `total`, the same however the batch is divided."""

    key: tuple[int, ...]
    rows: range
    total: int

    def each(self, draw: Callable[[np.random.Generator, int], Array], stream: int = 0) -> Array:
        """Our rows of `draw(generator, total)`, for what is cheap to draw."""
        return draw(np.random.default_rng([*self.key, 0, stream]), self.total)[self.rows.start : self.rows.stop]

    def normal(self, *shape: int) -> Floats:
        """Standard normal values of this shape for each row."""
        noise = np.empty((len(self.rows), *shape), np.float32)
        for row, values in zip(self.rows, noise, strict=True):
            np.random.Generator(np.random.SFC64([*self.key, 1, row])).standard_normal(dtype=np.float32, out=values)
        return noise


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Its fields are stored with a model, so they must be plain JSON values."""

    name: ClassVar[str]
    network: ClassVar[str] = "sr3"  # the kind that its recipe uses
    takes_noise: ClassVar[bool] = True  # whether the network has a noisy channel for each target
    deterministic: ClassVar[bool] = False  # whether all members would be the same
    clearly_better: ClassVar[float] = 0.99  # earlier weights are kept if they score under this share of the last ones'
    temperature: float = 1.0  # scales the noise, and so the spread

    @abstractmethod
    def batch(self, draws: Draws, condition: Floats, target: Floats) -> Batch:
        """The network's `fields` and `level`, and what the loss needs: all that is random, drawn off the device."""

    @abstractmethod
    def loss(self, output: Any, batch: Batch) -> Any:
        """From the network's output."""

    @abstractmethod
    def error(self, output: Any, batch: Batch) -> Any:
        """A generated field minus the target, for the losses that compare whole fields."""

    def evaluations(self, sampling: Sampling) -> int:
        """Network calls for one member. Refuses settings that the method cannot follow."""
        if sampling.steps not in (None, 1) or sampling.sampler != "solver":
            raise KMCastError("This is a one-step model. Leave predict.steps and predict.sampler out.")
        return 1

    @abstractmethod
    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats: ...
