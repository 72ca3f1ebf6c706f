"""What the trainer and the predictor ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Floats
from ...core.config.prediction import Sampling

Engine = Callable[[Floats, Floats], Floats]  # (fields, levels) -> fields: a network, run on arrays
Noise = Callable[[int], Floats]  # stream number -> standard normal fields
Batch = dict[str, Any]  # arrays from `batch`, and the same as tensors in `loss`


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Its fields are stored with a model, so they must be plain JSON values."""

    name: ClassVar[str]
    stops_early: ClassVar[bool] = True  # whether validation may prefer earlier weights to the last
    temperature: float = 1.0  # scales the noise, and so the spread

    @abstractmethod
    def batch(self, rng: np.random.Generator, condition: Floats, target: Floats) -> Batch:
        """All that is random in a training step, drawn off the device."""

    @abstractmethod
    def loss(self, network: Any, batch: Batch) -> Any: ...

    @abstractmethod
    def evaluations(self, sampling: Sampling) -> int:
        """Network calls for one member. Refuses settings that the method cannot follow."""

    @abstractmethod
    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats: ...
