"""`mode=distill`: a one-evaluation generator from a diffusion model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.arrays import Floats
from ..core.config.prediction import Sampling
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..model.device import Device
from ..model.engines.eager import PaddleEngine
from ..model.methods.diffusion import Diffusion
from ..model.methods.one_step import Distillation
from ..model.networks import Architecture
from ..model.networks.initial import narrowed
from ..model.store import Model, fingerprint
from ..model.training.batches import Batches
from ..model.training.samples import Samples
from ..model.training.statistics import fit_regression
from .downscaling.loading import with_pairs
from .downscaling.training import training_data
from .support.overrides import inherit_settings
from .support.recipes import model_path, own_model
from .support.training import Start, train

_LIGHT_WIDTH = 32
_AMPLE_VALUES_PER_WEIGHT = 40  # with this much data, it counts as much as the teacher


def _student_architecture(taught: Architecture, width: int | None) -> Architecture:
    own, light = taught.unet.inner_channel, taught.kind == "light"
    width = width or (min(own, _LIGHT_WIDTH) if light else own)
    if width > own or (width < own and not light):
        raise KMCastError("distill.width can only narrow a model of the fast recipe. Leave it out.")
    return replace(taught, unet=replace(taught.unet, inner_channel=width, dropout=0.0))


def run(config: Config) -> None:
    path = model_path(config)
    if path.resolve() == (Path(config.output_dir) / "model").resolve():
        raise KMCastError(f"The one-step model would replace its teacher, {path}. Give a new output_dir.")
    if (own := own_model(config)) and not isinstance(own.method, Diffusion):
        raise KMCastError(f"{path} needs one evaluation already. Distil a diffusion model.")
    teacher, pairs = with_pairs(config, own)
    diffusion, task = teacher.method, teacher.task
    assert isinstance(diffusion, Diffusion)
    student = _student_architecture(teacher.architecture, config.distill.width)
    steps = None if config.train.max_minutes else max(teacher.record.get("steps", 100_000) // 4, 1)
    inherit_settings(config, teacher, {"train.n_iter": steps, "train.optimizer.decay": True})
    config.datasets.train.num_workers = 0  # the teacher makes part of each batch, and Paddle needs the main thread

    def build(samples: Samples, device: Device) -> Start:
        coefficients = task.coefficients
        if task.uses_regression:  # training and validation need the errors of a fit that has not seen them
            task.coefficients = fit_regression(task, samples)[0]
        engine = PaddleEngine(teacher.architecture.build(device.operators(), teacher.weights), device)

        def teach(condition: Floats, noise: Floats) -> Floats:
            return diffusion.generate(engine, condition, lambda _: noise, Sampling())

        batches = Batches(teacher, samples, config)
        targets = np.stack([batches.pairs(batches.draws(number))[1] for number in range(8)])
        weights = narrowed(teacher.weights, student)
        ample = _AMPLE_VALUES_PER_WEIGHT * sum(each.size for each in weights.values())
        odds = (samples.training * samples.fine[0].size / ample) ** 2
        method = Distillation.of(diffusion, teach, targets, odds / (1 + odds))

        def finish(model: Model) -> Model:
            assert isinstance(model.method, Distillation)
            return replace(model, method=model.method.graduate(), task=replace(task, coefficients=coefficients))

        return Start(Model(task, student, method, weights, teacher.record), finish)

    identity = {"the teacher": fingerprint(*teacher.weights.values()), "distill.width": student.unet.inner_channel}
    train(config, training_data(config, pairs, diffusion.name), identity, build)
