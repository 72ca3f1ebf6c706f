"""Which engine runs a job, and how much of it at once."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Floats
from ...core.config.model import SpeedOptions
from ...core.config.prediction import Sampling
from ..device import Device, wants_gpu
from ..methods.base import Engine
from ..store import Model
from ..team import ALONE, Team
from .eager import PaddleEngine

_WIDE_NETWORK_PARAMETERS = 10**7
_LONG_JOB_POINTS = 40 * 192 * 256  # grid points times evaluations
_RRDB_DENSITY = 10  # all its layers work at full resolution, so a point costs about so many times a UNet's
_CPU_BATCH_POINTS = 2**15  # a batch that stays in cache
_GPU_BYTES_PER_POINT_AND_CHANNEL = 128  # skips, temporaries and cuDNN's workspace, with room to spare


def no_engine(fields: Floats, level: Floats) -> Floats:
    raise TypeError("This model has no network.")


class Engines:
    """Opens the engine that suits a job on this machine, and keeps it."""

    def __init__(self, speed: SpeedOptions, gpu_ids: Sequence[int], team: Team = ALONE) -> None:
        self.speed, self.gpu_ids, self.team = speed, gpu_ids, team
        self.opened: dict[bool, tuple[Engine, int]] = {}

    def _graph_suits(self, model: Model, evaluations: int) -> bool:
        """The graph starts at once. Paddle takes seconds to, but its kernels run wide layers faster."""
        if self.speed.engine != "auto" or wants_gpu(self.speed, self.gpu_ids):
            return self.speed.engine == "onnx"
        parameters = sum(weight.size for weight in model.weights.values())
        work = evaluations * np.prod(model.task.fine.shape)
        if model.architecture.kind == "rrdb":
            parameters, work = _RRDB_DENSITY * parameters, _RRDB_DENSITY * work
        return not (self.speed.cpu_kernels and parameters > _WIDE_NETWORK_PARAMETERS and work > _LONG_JOB_POINTS)

    def __call__(self, model: Model, sampling: Sampling, samples: int) -> tuple[Engine, int]:
        """The engine, and how many grid points to give it at once."""
        if not model.weights:
            return no_engine, _CPU_BATCH_POINTS
        graph = self._graph_suits(model, samples * sampling.members * model.method.evaluations(sampling))
        if graph not in self.opened and graph:
            from .cache import cached_engine

            with self.team.leader_first():  # which exports the graph for all
                self.opened[graph] = cached_engine(model.architecture, model.weights), _CPU_BATCH_POINTS
        elif graph not in self.opened:
            device = Device.open(self.speed, self.gpu_ids)
            network = model.architecture.build(device.operators(), model.weights)
            self.opened[graph] = PaddleEngine(network, device), batch_points(model, device)
        return self.opened[graph]


def batch_points(model: Model, device: Device) -> int:
    per_point = _GPU_BYTES_PER_POINT_AND_CHANNEL * model.architecture.unet.inner_channel
    return max(min(device.free_bytes() // per_point, 2**21), _CPU_BATCH_POINTS)
