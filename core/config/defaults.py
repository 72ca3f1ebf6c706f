"""The configuration with no overrides, for callers that do not come through the command line."""

from importlib import resources
from typing import cast

from omegaconf import OmegaConf

from .schema import Config


def default_config() -> Config:
    paper = OmegaConf.create(resources.files("kmcast.conf").joinpath("kmcast.yaml").read_text("utf-8"))
    settings = OmegaConf.masked_copy(paper, [name for name in paper if name not in ("defaults", "hydra")])  # type: ignore[arg-type]
    return cast(Config, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Config), settings)))
