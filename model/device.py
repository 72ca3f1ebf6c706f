"""Choosing the device, and the operators and precision on it."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stderr
from dataclasses import dataclass
from importlib import metadata, util
from typing import TYPE_CHECKING, Any

from ..core.arrays import Array
from ..core.config.model import SpeedOptions
from ..core.errors import KMCastError
from .machine import tune_process

if TYPE_CHECKING:
    from .networks.operators import Operators

log = logging.getLogger(__name__)

INSTALL_GPU = (
    "pip uninstall paddlepaddle && pip install 'paddlepaddle-gpu>=3.3,<4' "
    "--extra-index-url https://www.paddlepaddle.org.cn/packages/stable/cu126/"
)


def has_nvidia_card() -> bool:
    """Whether NVIDIA's driver is present, on Linux or under WSL."""
    return os.path.exists("/dev/nvidiactl") or os.path.exists("/usr/lib/wsl/lib/libcuda.so")


def has_gpu_build() -> bool:
    """Known without importing Paddle, which takes a second."""
    return any(True for _ in metadata.distributions(name="paddlepaddle-gpu"))


class _WithoutThreadAdvice:
    """A stream that drops Paddle's advice to use one thread, which is for builds on OpenBLAS."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> None:
        if "OMP_NUM_THREADS" not in text:
            self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def import_paddle() -> Any:
    tune_process()
    if util.find_spec("paddle") is None:
        raise KMCastError("PaddlePaddle is not installed. Install KMCast's `cpu` or `gpu` extra, or run `make setup`.")
    with warnings.catch_warnings(), redirect_stderr(_WithoutThreadAdvice(sys.stderr)):  # type: ignore[type-var]
        warnings.filterwarnings("ignore", "No ccache found")
        import paddle
    return paddle


def wants_gpu(speed: SpeedOptions, gpu_ids: Sequence[int]) -> bool:
    if speed.device == "cpu" or not gpu_ids:
        return False
    if has_gpu_build() and import_paddle().device.cuda.device_count():
        return True
    card_unused = has_nvidia_card() and not has_gpu_build()
    advice = f"This machine has an NVIDIA card, but Paddle is the CPU build. To use the card: {INSTALL_GPU}"
    if speed.device == "gpu":
        raise KMCastError(advice if card_unused else "speed.device=gpu, but Paddle finds no GPU. Leave the option out.")
    if card_unused:
        log.warning(advice)
    return False


@dataclass(frozen=True)
class Device:
    speed: SpeedOptions
    gpu: bool

    @classmethod
    def open(cls, speed: SpeedOptions, gpu_ids: Sequence[int] = (0,)) -> "Device":
        paddle, gpu = import_paddle(), wants_gpu(speed, gpu_ids)
        if gpu and (len(gpu_ids) > 1 or gpu_ids[0] >= paddle.device.cuda.device_count()):
            raise KMCastError(
                f"gpu_ids={list(gpu_ids)} must name one of the {paddle.device.cuda.device_count()} GPUs here."
            )
        paddle.set_device(f"gpu:{gpu_ids[0]}" if gpu else "cpu")
        device = cls(speed, gpu)
        if gpu and speed.precision == "bfloat16" and device.half_precision != "bfloat16":
            raise KMCastError("speed.precision=bfloat16 needs compute capability 8.0 or more. Use float16.")
        return device

    @property
    def name(self) -> str:
        return str(import_paddle().device.cuda.get_device_name()) if self.gpu else "CPU"

    @property
    def half_precision(self) -> str:
        older = self.gpu and import_paddle().device.cuda.get_device_capability()[0] < 8
        return "float16" if older else "bfloat16"

    def operators(self) -> "Operators":
        from .networks.operators import CpuOperators, Operators

        speed = self.speed
        if self.gpu or not speed.cpu_kernels or speed.compile:
            return Operators(channels_last=speed.channels_last, fused_attention=speed.fused_attention)
        return CpuOperators()

    def autocast(self) -> AbstractContextManager[Any]:
        if not self.gpu or self.speed.precision in ("auto", "float32"):
            return nullcontext()
        return import_paddle().amp.auto_cast(level="O1", dtype=self.speed.precision)  # type: ignore[no-any-return]

    def stage(self, array: Array) -> Any:
        """A host tensor; for a GPU in pinned memory, from which a copy does not block."""
        import paddle

        return paddle.to_tensor(array, place=paddle.CUDAPinnedPlace() if self.gpu else paddle.CPUPlace())

    def send(self, staged: Any) -> Any:
        return staged.cuda(blocking=False) if self.gpu else staged

    def free_bytes(self) -> int:
        """Memory that sampling may plan with. On a CPU, small batches are the fast ones."""
        if not self.gpu:
            return 0
        cuda = import_paddle().device.cuda
        return int(cuda.get_device_properties().total_memory - cuda.memory_allocated()) // 2
