"""`mode=check`: hold each accelerated setting against float32 on this device, time it, and say what to use."""

import logging
from dataclasses import replace

from ..core.config.model import SpeedOptions
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..model.device import Device, import_paddle
from ..model.machine import threads
from ..model.training.precision import PLAIN
from ..model.training.trial import Trial, TrialResult
from .support.synthetic import synthetic_model

log = logging.getLogger(__name__)

_PAPER_STEPS = 580_000
_CPU_POINTS = 64  # rows and columns: a CPU takes minutes over the paper's batch with Paddle's own operators
_WORTHWHILE = 0.97  # a setting must save this much time to be advised


def _candidates(device: Device) -> list[dict[str, object]]:
    tools: list[dict[str, object]] = [{"channels_last": True}, {"fused_attention": True}, {"compile": True}]
    return [{"precision": device.half_precision}, *tools] if device.gpu else [*tools, {"cpu_kernels": True}]


def _overrides(changes: dict[str, object]) -> str:
    return " ".join(f"speed.{name}={str(value).lower()}" for name, value in changes.items())


def _report(label: str, result: TrialResult) -> None:
    verdict = "ok" if result.passed else "FAILED"
    log.info(
        "%-28s %-6s outputs %.0e, gradients %.0e, loss %.3f to %.3f, %.3f s a step",
        *(label, verdict, *result.errors, *result.losses, result.step_seconds),
    )


def run(config: Config) -> None:
    device, paddle = Device.open(config.speed, config.gpu_ids), import_paddle()
    build = f"CUDA {paddle.version.cuda()}, cuDNN {paddle.version.cudnn()}" if device.gpu else f"{threads()} threads"
    kind = "GPU" if paddle.is_compiled_with_cuda() else "CPU"
    log.info("Device: %s, %s. Paddle %s, %s build.", device.name, build, paddle.__version__, kind)

    model, data = synthetic_model(config), config.datasets.train
    full = data.batch_size, data.patch[0], data.patch[1]
    size = full if device.gpu else (1, min(full[1], _CPU_POINTS), min(full[2], _CPU_POINTS))
    log.info("Trying the %s recipe's network on batches of %d×%d×%d random points.", config.model.recipe, *size)
    trial = Trial(model, config.train, size, Device(PLAIN, device.gpu))
    best, chosen = trial.run(PLAIN), dict[str, object]()
    _report("float32", best)
    if not best.passed:
        raise KMCastError(
            "Plain float32 training fails on this device. Check Paddle's install: paddle.utils.run_check()."
        )

    for changes in _candidates(device):
        # On a GPU the settings add up. The CPU kernels replace Paddle's operators, so there each stands alone.
        combined = chosen | changes if device.gpu else changes
        speed: SpeedOptions = replace(PLAIN, **combined)  # type: ignore[arg-type]
        try:
            result = trial.run(speed)
        except Exception as error:  # whatever Paddle raises, the setting is not for this device
            log.info("%-28s FAILED %s", _overrides(changes), str(error).strip().partition("\n")[0])
            continue
        _report(_overrides(changes), result)
        # The kernels' gain is on whole batches, which a CPU's trial is too small to show.
        if result.passed and (result.step_seconds < _WORTHWHILE * best.step_seconds or "cpu_kernels" in changes):
            best, chosen = result, combined

    advice = {"precision": "float32"} | chosen if device.gpu else {"cpu_kernels": False} | chosen
    seconds = best.step_seconds if size == full else trial.time(replace(PLAIN, **chosen), full)  # type: ignore[arg-type]
    log.info("Use: %s", _overrides(advice))
    log.info(
        "A step of %d×%d×%d takes %.3f s, so the paper's %s steps would take %.1f days.",
        *(*full, seconds, f"{_PAPER_STEPS:,}", _PAPER_STEPS * seconds / 86_400),
    )
