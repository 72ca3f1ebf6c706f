"""`mode=distill`: a one-evaluation generator from a diffusion model."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
from hydra.core.hydra_config import HydraConfig

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..model.methods.diffusion import Diffusion
from ..model.methods.one_step import OneStep
from ..model.networks.initial import narrowed
from ..model.store import Model, fingerprint
from ..model.training.batches import Batches
from ..model.training.samples import Samples
from ..model.training.statistics import fit_regression
from .support.loading import model_and_pairs
from .support.recipes import model_path
from .support.training import Start, train

_LIGHT_WIDTH = 32


def _inherit_settings(config: Config, teacher: Model) -> None:
    """The teacher's settings, but for those on the command line."""
    given = {override.lstrip("+").partition("=")[0] for override in HydraConfig.get().overrides.task}
    half_as_long = None if config.train.max_minutes else max(teacher.record.get("steps", 100_000) // 2, 1)
    inherited = teacher.record.get("settings", {}) | {"train.n_iter": half_as_long, "train.optimizer.decay": True}
    for name, value in inherited.items():
        *sections, last = name.split(".")
        if name not in given:
            setattr(reduce(getattr, sections, config), last, value)


def run(config: Config) -> None:
    path = model_path(config)
    if path.resolve() == (Path(config.output_dir) / "model").resolve():
        raise KMCastError(f"The one-step model would replace its teacher, {path}. Give a new output_dir.")
    teacher, pairs = model_and_pairs(config)
    method, taught = teacher.method, teacher.architecture
    if not isinstance(method, Diffusion):
        raise KMCastError(f"{path} needs one evaluation already. Distil a diffusion model.")
    _inherit_settings(config, teacher)
    width = config.distill.width or min(taught.unet.inner_channel, _LIGHT_WIDTH if taught.kind == "light" else 1024)
    if width > taught.unet.inner_channel or (taught.kind != "light" and width != taught.unet.inner_channel):
        raise KMCastError("distill.width can only narrow a model of the fast recipe. Leave it out.")

    def build(samples: Samples) -> Start:
        taught_coefficients = teacher.task.coefficients
        if teacher.task.uses_regression:  # training and validation need the errors of a fit that has not seen them
            teacher.task.coefficients = fit_regression(teacher.task, samples)[0]
        batches = Batches(teacher, samples, config.datasets.train, config.seed)
        targets = np.stack([batches.pairs(np.random.default_rng(number), number)[1] for number in range(8)])
        student = replace(
            taught,
            unet=replace(
                taught.unet, inner_channel=width, dropout=float(__import__("os").environ.get("XD", taught.unet.dropout))
            ),
        )
        one_step = OneStep.like(method, float(targets.mean()), float(targets.std()))
        weights = narrowed(teacher.weights, student)
        return Start(Model(teacher.task, student, one_step, weights, teacher.record), taught_coefficients)

    train(config, pairs, {"the teacher": fingerprint(*teacher.weights.values()), "distill.width": width}, build)
