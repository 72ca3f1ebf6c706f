"""Options that follow an earlier model unless the command line gives them."""

from functools import reduce
from typing import Any

from hydra.core.hydra_config import HydraConfig

from ...core.config.schema import Config
from ...model.store import Model


def options_given() -> set[str]:
    return {override.lstrip("+").partition("=")[0] for override in HydraConfig.get().overrides.task}


def inherit_settings(config: Config, parent: Model, changes: dict[str, Any] | None = None) -> None:
    """Take the settings that `parent` was trained with, and `changes` to them."""
    for name, value in (parent.record.get("settings", {}) | (changes or {})).items():
        *sections, last = name.split(".")
        if name not in options_given():
            setattr(reduce(getattr, sections, config), last, value)
