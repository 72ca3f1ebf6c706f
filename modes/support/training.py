"""What `mode=train` and `mode=distill` share: from the data and a run's folder to a saved model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import Indices
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...data.forecasts import starts_of
from ...data.pairing import Split, split_samples
from ...model.device import Device
from ...model.store import Model, fingerprint, save_model
from ...model.training.checkpoint import Checkpoint, load_checkpoint
from ...model.training.samples import Samples
from .pairs import Pairs, is_simulated
from .run_folder import RunFolder, exclusive

log = logging.getLogger(__name__)

# The options that shape a result. A model records them, and a student inherits them.
RECIPE_OPTIONS = (
    *(f"datasets.{name}" for name in ("daily", "val_samples", "validation_samples", "coarse_degrees")),
    *(f"datasets.{name}" for name in ("lead_shift_hours", "interpolate_hours")),
    *(f"datasets.train.{name}" for name in ("batch_size", "patch", "use_shuffle", "data_len")),
    *(f"train.{name}" for name in ("average", "calibrate", "loss.psd", "loss.kl")),
    *(f"train.optimizer.{name}" for name in ("lr", "decay", "clip_norm")),
)

Finish = Callable[[Model], Model]  # turns the trained model into the one to save


@dataclass
class Start:
    model: Model
    finish: Finish
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


Builder = Callable[[Samples, Device], Start]


def _split(config: Config, pairs: Pairs, method: str) -> Split:
    options = config.datasets
    split = split_samples(
        pairs.split_keys(method), options.val_samples, options.validation_samples, options.train.data_len
    )
    log.info("Inputs: %s. Targets: %s.", " ".join(pairs.inputs), " ".join(pairs.targets))
    log.info(
        "%s%d×%d points; %d samples to train on, %d for validation and %d held out.",
        *("Simulated data: " * is_simulated(pairs.fine), *pairs.fine.grid.shape),
        *map(len, (split.train, split.validation, split.held_out)),
    )
    if pairs.coarsened:
        log.info("The coarse input is made by coarsening the fine fields, so real input will score worse.")
    return split


def _load_samples(pairs: Pairs, used: Indices, training: int, folder: Path) -> Samples:
    starts = starts_of(pairs.coarse.fields)
    shapes = (len(pairs.inputs), *pairs.coarse.grid.shape), (len(pairs.targets), *pairs.fine.grid.shape)
    times = pairs.moments[used], None if starts is None else starts[used]
    samples = Samples.allocate(folder, *shapes, *times, training, pairs.analysis is not None)
    for chunk in samples.chunks(0, len(used)):
        fine = (each.values(pairs.targets, used[chunk]) for each in (pairs.fine, pairs.analysis) if each is not None)
        samples.write(chunk.start, pairs.coarse(used[chunk]), *fine)
    return samples


def _data_record(pairs: Pairs, used: Indices, parent: dict[str, Any]) -> dict[str, Any]:
    """What the model has seen, which includes all that its parent has."""
    attrs, times = pairs.fine.data.attrs, pairs.coarse.fields.data["time"].values[used]
    period = [str(time)[:19].replace(" ", "T") for time in (times.min(), times.max())] + parent.get("period", [])
    seconds = pairs.moments.seconds[used].tolist() + parent.get("period_seconds", [])
    flags = {"simulated": is_simulated(pairs.fine), "coarsened_input": pairs.coarsened}
    flags |= {name: bool(attrs.get(name)) for name in ("placeholder_grid", "placeholder_times")}
    return {
        "period": [min(period), max(period)],
        "period_seconds": [min(seconds), max(seconds)],
        **{name: flag or parent.get(name, False) for name, flag in flags.items()},
    }


def train(config: Config, pairs: Pairs, method: str, identity: dict[str, Any], build: Builder) -> None:
    """`method` is that of the starting model; `identity` names what else decides the result;
    `build` makes that model from the samples."""
    if config.train.n_iter is None and config.train.max_minutes is None:
        raise KMCastError("Training needs a budget: set train.n_iter or train.max_minutes.")
    if config.datasets.train.batch_size % config.train.accumulate:
        raise KMCastError("train.accumulate must divide datasets.train.batch_size.")
    folder, split = Path(config.output_dir), _split(config, pairs, method)
    used = np.concatenate([split.train, split.validation])
    settings = {name: reduce(getattr, name.split("."), config) for name in RECIPE_OPTIONS}
    identity = identity | settings | {"seed": config.seed, "inputs": pairs.inputs, "targets": pairs.targets}
    with exclusive(folder):
        samples = _load_samples(pairs, used, len(split.train), folder)
        identity["the data's checksum"] = fingerprint(
            samples.checksum, samples.moments.seconds, *pairs.fine.grid.points
        )
        run = RunFolder(folder, identity)
        if run.is_done(config.train):
            log.info("%s is finished. To train on, raise train.max_minutes or train.n_iter.", run.model)
            return
        device = Device.open(config.speed, config.gpu_ids)
        from ...model.training.trainer import Trainer

        start = build(samples, device)
        model = start.model
        if run.checkpoint.exists():
            start.checkpoint = load_checkpoint(run.checkpoint)
            log.info("Resuming from step %d.", start.checkpoint.progress.step)
        model.record = model.record | _data_record(pairs, used, model.record) | {"settings": settings}
        log.info("The network's inputs: %s.", ", ".join(model.task.channels))
        log.info(
            "Training %s parameters on the %s.", f"{sum(each.size for each in model.weights.values()):,}", device.name
        )
        run.write(finished=None)
        model = start.finish(Trainer(model, samples, config, device, start.checkpoint).run())
        save_model(model, run.model)
        out_of_steps = model.record["steps"] == config.train.n_iter
        run.write({"step": model.record["steps"], "max_minutes": None if out_of_steps else config.train.max_minutes})
        log.info("The model is in %s", run.model)
