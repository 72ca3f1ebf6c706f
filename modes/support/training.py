"""What `mode=train` and `mode=distill` share: from the data and a run's folder to a saved model."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from ...core.config.limits import check_step
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...model.device import Device
from ...model.store import Model, fingerprint, save_model
from ...model.team import Team
from ...model.training.checkpoint import Checkpoint, has_checkpoint, last_good_checkpoint
from ...model.training.samples import Samples
from ...model.training.trainer import Lessons, Trainer
from .overrides import RECIPE_OPTIONS
from .run_folder import RunFolder, taken

log = logging.getLogger(__name__)

Finish = Callable[[Model], Model]  # turns the trained model into the one to save


@dataclass
class Start:
    model: Model
    finish: Finish = lambda model: model
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    lessons: Lessons = Lessons()


Builder = Callable[[Samples, Device], Start]


@dataclass(frozen=True)
class TrainingData:
    identity: dict[str, Any]  # what it is, beside its values
    grid: Grid
    load: Callable[[Path], Samples]  # into a folder
    record: Callable[[dict[str, Any]], dict[str, Any]]  # what a model has seen, given its parent's record
    fields: int = 1  # that go through the network for one sample


def _check_budget(config: Config, team: Team) -> None:
    if config.train.n_iter is None and config.train.max_minutes is None:
        raise KMCastError("Training needs a budget: set train.n_iter or train.max_minutes.")
    if config.datasets.train.batch_size % (config.train.accumulate * team.size):
        divisor = "train.accumulate" if team.size == 1 else f"train.accumulate times the {team.size} ranks"
        raise KMCastError(f"{divisor} must divide datasets.train.batch_size, which is that of all ranks together.")


def train(config: Config, data: TrainingData, identity: dict[str, Any], build: Builder) -> None:
    """`identity` names what else decides the result; `build` makes the starting model from the samples."""
    folder, team = Path(config.output_dir), Team.launched()
    _check_budget(config, team)
    batch = config.datasets.train
    check_step(
        data.fields * batch.batch_size // (config.train.accumulate * team.size),
        list(map(min, batch.patch, data.grid.shape)),
    )
    settings = {name: reduce(getattr, name.split("."), config) for name in RECIPE_OPTIONS}
    identity = identity | settings | {"seed": config.seed} | data.identity
    with ExitStack() as held:
        with team.leader_first():
            if team.leads:
                held.enter_context(taken(folder))
        samples = data.load(folder)
        identity["the data's checksum"] = fingerprint(samples.checksum, samples.moments.seconds, *data.grid.points)
        run = RunFolder(folder, identity)
        if run.is_done(config.train):
            log.info("%s is finished. To train on, raise train.max_minutes or train.n_iter.", run.model)
            return
        device = Device.open(config.speed, config.gpu_ids)
        start = build(samples, device)
        model = start.model
        with team.leader_first():
            if has_checkpoint(folder):
                start.checkpoint = last_good_checkpoint(folder)
                log.info("Resuming from step %d.", start.checkpoint.progress.step)
        model.record = model.record | data.record(model.record) | {"settings": settings}
        if len(set(team.gathered(start.checkpoint.progress.step))) > 1:  # by now, all have read run.json
            raise KMCastError(f"The ranks find different checkpoints in {folder}. Give a folder that all nodes share.")
        if team.leads:
            run.write(finished=None)
        if model.weights:
            model = start.finish(_trained(start, samples, config, device, team))
        if team.leads:
            save_model(model, run.model)
            steps = model.record.get("steps", 0)
            run.write(
                {"step": steps, "max_minutes": None if steps == config.train.n_iter else config.train.max_minutes}
            )
            log.info("The model is in %s", run.model)


def _trained(start: Start, samples: Samples, config: Config, device: Device, team: Team) -> Model:
    size = sum(each.size for each in start.model.weights.values())
    log.info("The network's inputs: %s.", ", ".join(start.model.task.channels))
    log.info(
        "Training %s parameters on the %s%s.", f"{size:,}", device.name, f", in {team.size} ranks" * (team.size > 1)
    )
    return Trainer(start.model, samples, config, device, start.checkpoint, team, start.lessons).run()
