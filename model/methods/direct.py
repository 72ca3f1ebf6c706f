"""One forecast from one evaluation, trained on its absolute error."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Floats
from ...core.config.prediction import Sampling
from .base import Batch, Draws, Engine, Method, Noise


def no_level(fields: Floats) -> Floats:
    return np.zeros((len(fields), 1), np.float32)


@dataclass(frozen=True, kw_only=True)
class Direct(Method):
    """PSD-Net is this method, with the spectral and distribution losses added."""

    name: ClassVar[str] = "psdnet"
    network: ClassVar[str] = "rrdb"
    takes_noise: ClassVar[bool] = False
    deterministic: ClassVar[bool] = True

    def batch(self, draws: Draws, condition: Floats, target: Floats) -> Batch:
        return {"fields": condition, "level": no_level(condition), "wanted": target}

    def error(self, output: Any, batch: Batch) -> Any:
        return output - batch["wanted"]

    def loss(self, output: Any, batch: Batch) -> Any:
        return self.error(output, batch).abs().mean()

    def generate(self, engine: Engine, condition: Floats, noise: Noise, sampling: Sampling) -> Floats:
        return engine(condition, no_level(condition))
