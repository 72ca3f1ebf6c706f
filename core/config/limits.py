"""The values that each option may take, checked before any work starts."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..errors import KMCastError

MODES = (
    "train",
    "eval",
    "predict",
    "distill",
    "verify",
    "correct",
    "energy",
    "export",
    "check",
    "download",
    "simulate",
)
MOST_GRID_POINTS = 2048 * 2048
_MOST_CHANNELS = 2048
_MOST_STEP_POINTS = 2**24
CALIBRATION_RECIPES = ("trajectory", "ensemble", "linear")
_SCHEDULES = ("linear", "quad", "const")

_CHOICES = {
    "mode": MODES,
    "model.recipe": ("paper", "published", "fast", "psdnet", *CALIBRATION_RECIPES),
    "model.network": ("sr3", "light", "rrdb"),
    "model.beta_schedule.train.schedule": _SCHEDULES,
    "model.beta_schedule.eval.schedule": _SCHEDULES,
    "eval.split": ("held_out", "all"),
    "predict.sampler": ("solver", "ancestral"),
    "correct.method": ("qdm", "eqm"),
    "correct.group": ("season", "month", "year"),
    "energy.profile": ("log", "power"),
    "speed.device": ("auto", "cpu", "gpu"),
    "speed.precision": ("auto", "float32", "bfloat16", "float16"),
    "speed.engine": ("auto", "onnx", "paddle"),
}
_COUNT = (1, 10**9)
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**63 - 1),
    "gpu_ids": (0, 1023),
    "datasets.val_samples": (0, 10**9),
    "datasets.validation_samples": (0, 10**9),
    "datasets.coarse_degrees": (0.01, 10),
    "datasets.lead_shift_hours": (0, 1000),
    "datasets.interpolate_hours": (1 / 60, 240),
    "datasets.members": (1, 1000),
    "speed.processes": (1, 256),
    "datasets.train.batch_size": (1, 4096),
    "datasets.train.patch": (8, 4096),
    "datasets.train.num_workers": (0, 256),
    "datasets.train.data_len": (-1, 10**9),
    "datasets.eval.batch_size": (1, 4096),
    "datasets.eval.data_len": (-1, 10**9),
    "model.unet.inner_channel": (2, 1024),
    "model.unet.channel_multiplier": (1, 64),
    "model.unet.res_blocks": (1, 32),
    "model.rrdb.blocks": (1, 32),
    "model.rrdb.features": (2, 256),
    "model.unet.dropout": (0, 0.9),
    "model.unet.norm_groups": (1, 1024),
    **{f"model.beta_schedule.{use}.n_timestep": (2, 10_000) for use in ("train", "eval")},
    **{
        f"model.beta_schedule.{use}.linear_{end}": (1e-9, 0.999)
        for use in ("train", "eval")
        for end in ("start", "end")
    },
    "train.n_iter": _COUNT,
    "train.max_minutes": (0.001, 10**6),
    "train.val_freq": _COUNT,
    "train.save_checkpoint_freq": _COUNT,
    "train.print_freq": _COUNT,
    "train.accumulate": (1, 4096),
    "train.loss.psd": (0, 1000),
    "train.loss.kl": (0, 1000),
    "train.average": (0, 1),
    "train.optimizer.lr": (1e-12, 10**6),
    "train.optimizer.clip_norm": (1e-9, 10**9),
    "distill.width": (2, 1024),
    "predict.members": (1, 1000),
    "predict.steps": (1, 10_000),
    "predict.save_seconds": (0, 10**6),
    "predict.tile": (64, 4096),
    "predict.batch_size": (1, 4096),
    "predict.quantiles": (0, 1),
    "predict.thresholds": (0, 200),
    "correct.quantiles": (2, 1000),
    "correct.window_years": (3, 10_000),
    "correct.min_years": (0.5, 1000),
    "energy.hub_height": (5, 300),
    "energy.cut_in": (0, 10),
    "energy.cut_out": (10, 60),
    "energy.rated_kw": (0.01, 10**5),
    "energy.roughness": (1e-5, 3),
    "energy.sea_roughness": (1e-5, 3),
    "energy.shear_exponent": (0, 1),
    "energy.air_density": (0.5, 1.7),
    "energy.within_day_std": (0, 30),
    "energy.quantiles": (0, 1),
    "energy.ramp_sizes": (0.01, 1),
    "simulate.climate_years": (0, 200),
}
_LENGTHS = {"region.box": (4, 4), "predict.box": (4, 4), "datasets.train.patch": (2, 2)}
_LENGTHS |= {"model.unet.channel_multiplier": (1, 8), "datasets.inputs": (1, 64), "datasets.targets": (1, 64)}


def check_option(name: str, value: Any) -> None:
    if value is None:
        return
    if name in _CHOICES and value not in _CHOICES[name]:
        raise KMCastError(f"{name}={value} is not known. Choose one of: {', '.join(_CHOICES[name])}.")
    if name in _LENGTHS:
        least, most = _LENGTHS[name]
        if not least <= len(value) <= most:
            raise KMCastError(f"{name}={value} needs {least if least == most else f'{least} to {most}'} values.")
    if name in _RANGES:
        low, high = _RANGES[name]
        if not all(low <= item <= high for item in (value if isinstance(value, Sequence) else [value])):
            raise KMCastError(f"{name}={value} is out of range. Give a value from {low:,} to {high:,}.")
    if name.endswith(".box") and not (-90 <= value[2] < value[3] <= 90 and value[0] != value[1]):
        raise KMCastError(f"{name}={value} is not a box. Give [west,east,south,north] in degrees.")


def check_width(unet: Any) -> None:
    if (widest := unet.inner_channel * max(unet.channel_multiplier)) > _MOST_CHANNELS:
        raise KMCastError(
            f"model.unet.inner_channel times model.unet.channel_multiplier gives {widest:,} channels. KMCast takes "
            f"{_MOST_CHANNELS:,}."
        )


def check_step(fields: int, patch: Sequence[int]) -> None:
    """Of the part of a batch that goes through the network at once."""
    if fields * patch[0] * patch[1] > _MOST_STEP_POINTS:
        raise KMCastError(
            f"A step of {fields:,} patches of {patch[0]}×{patch[1]} is past the limit of {_MOST_STEP_POINTS:,} points. "
            "Lower datasets.train.batch_size or datasets.train.patch, or raise train.accumulate."
        )


def check_config(config: Any) -> None:
    for name in {**_CHOICES, **_RANGES, **_LENGTHS}:
        check_option(name, reduce(getattr, name.split("."), config))
    check_width(config.model.unet)
