"""Options that follow an earlier model unless the command line gives them."""

from functools import reduce
from typing import Any

from hydra.core.hydra_config import HydraConfig

from ...core.config.limits import check_option
from ...core.config.schema import Config
from ...model.store import Model

# The options that shape a result. A model records them, and a student inherits them.
RECIPE_OPTIONS = (
    *(f"datasets.{name}" for name in ("daily", "val_samples", "validation_samples", "coarse_degrees")),
    *(f"datasets.{name}" for name in ("held_out_from", "lead_shift_hours", "interpolate_hours")),
    *(f"datasets.train.{name}" for name in ("batch_size", "patch", "use_shuffle", "data_len")),
    *(f"train.{name}" for name in ("average", "calibrate", "loss.psd", "loss.kl")),
    *(f"train.optimizer.{name}" for name in ("lr", "decay", "clip_norm")),
)
_HELD_OUT = {"datasets.val_samples", "datasets.held_out_from"}  # two ways to say one thing


def options_given() -> set[str]:
    return {override.lstrip("+").partition("=")[0] for override in HydraConfig.get().overrides.task}


def inherit_settings(config: Config, parent: Model, changes: dict[str, Any] | None = None) -> None:
    """Take the settings that `parent` was trained with, and `changes` to them."""
    recorded = parent.record.get("settings", {})
    # A model may come from anyone, so it sets these options alone: never a path.
    for name, value in (
        {name: recorded[name] for name in RECIPE_OPTIONS if name in recorded} | (changes or {})
    ).items():
        check_option(name, value)
        *sections, last = name.split(".")
        if not options_given() & (_HELD_OUT if name in _HELD_OUT else {name}):
            setattr(reduce(getattr, sections, config), last, value)
