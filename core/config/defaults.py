"""The configuration with no overrides, for callers that do not come through the command line."""

from importlib import resources
from typing import cast

from omegaconf import DictConfig, OmegaConf

from .schema import Config


def default_config() -> Config:
    text = resources.files("kmcast.conf").joinpath("kmcast.yaml").read_text("utf-8")
    paper = cast(DictConfig, OmegaConf.create(text))
    settings = {name: paper[name] for name in paper if name not in ("defaults", "hydra")}
    return cast(Config, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Config), settings)))
