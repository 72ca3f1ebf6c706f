"""Running one command as several processes, through `paddle.distributed.launch`."""

import ctypes
import logging
import os
import signal
import sys
import tempfile

from ... import __file__ as _script
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...model.device import has_gpu_build, import_paddle, wants_gpu
from ...model.team import Team

log = logging.getLogger(__name__)

SHARED_MODES = ("train", "distill", "eval", "predict")
_PR_SET_PDEATHSIG = 1


def launcher_options(config: Config) -> list[str]:
    """What the launcher must be told; nothing where one process is enough."""
    if config.mode not in SHARED_MODES or "PADDLE_TRAINERS_NUM" in os.environ:
        return []
    if config.speed.processes > 1:
        if has_gpu_build():
            raise KMCastError("speed.processes is for Paddle's CPU build. Name several GPUs with gpu_ids=[0,1].")
        return ["--nproc_per_node", str(config.speed.processes)]
    if len(config.gpu_ids) < 2:
        return []
    if wants_gpu(config.speed, config.gpu_ids):
        count, visible = import_paddle().device.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        if len(set(config.gpu_ids)) < len(config.gpu_ids) or max(config.gpu_ids) >= count:
            raise KMCastError(f"gpu_ids={config.gpu_ids} must name different ones of the {count} GPUs.")
        labels = visible.split(",") if visible else [str(index) for index in range(count)]  # the launcher's names
        return ["--devices", ",".join(labels[index] for index in config.gpu_ids)]
    log.warning("gpu_ids=%s names GPUs, but none is in use: this runs as one process on the CPU.", config.gpu_ids)
    return []


def launch(options: list[str], overrides: list[str], environment: dict[str, str]) -> None:
    """Run the command on this machine's ranks, which start from `environment`, and end as they do."""
    import_paddle()
    from paddle.distributed.launch.main import launch as paddle_launch

    os.environ.clear()
    os.environ.update({"GLOO_SOCKET_IFNAME": "lo"} | environment)
    if "--nproc_per_node" in options:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # the launcher would count it as GPUs
    arguments = sys.argv
    # The launcher saves every environment variable, secrets too, among its logs, so those are not kept.
    with tempfile.TemporaryDirectory() as logs:
        sys.argv = [
            "launch",
            "--host",
            "127.0.0.1",
            "--log_dir",
            logs,
            "--log_level",
            "CRITICAL",
            *options,
            _script,
            *overrides,
        ]
        try:
            paddle_launch()
        except SystemExit as end:
            if end.code in (signal.SIGINT, signal.SIGTERM):
                raise KMCastError("Stopped. The same command resumes from what the ranks saved.") from None
            if end.code:
                raise KMCastError("A rank failed, which ended the job. What was saved is intact.") from None
        finally:
            sys.argv = arguments


def join_team(config: Config) -> None:
    """Meet the other ranks, if a launcher started this process, and take the GPU that it gave us."""
    team = Team.launched()
    if team.size > 1:
        if sys.platform == "linux":  # without its launcher, a rank would go on unseen and hold the run's lock
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        team.wait()
    if "PADDLE_TRAINERS_NUM" in os.environ and (given := os.environ.get("FLAGS_selected_gpus")):  # noqa: SIM112
        config.gpu_ids = [int(each) for each in given.split(",")]
