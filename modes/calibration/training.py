"""`mode=train` for the models that calibrate ensembles."""

import logging
from dataclasses import asdict, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import Array, Indices
from ...core.config.model import ModelOptions
from ...core.config.schema import Config, TrainData
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...data.pairing import Split
from ...data.scoring_inputs import is_simulated
from ...model.device import Device
from ...model.ensembles.course import MOST_ALONE, EnsembleBatches, EnsembleValidator
from ...model.ensembles.linear import FEWEST_FOR_FAIR, fit_lines, linear_method
from ...model.ensembles.statistics import new_task
from ...model.ensembles.task import TrajectoryTask
from ...model.methods import METHODS
from ...model.networks import Architecture
from ...model.networks.initial import initial_weights
from ...model.store import Model, fingerprint
from ...model.task import Moments
from ...model.training.samples import Samples
from ...model.training.trainer import Lessons
from ..support.periods import period_record, split_as_asked
from ..support.training import Start, TrainingData, train
from .forecasts import Hindcasts, start_times

log = logging.getLogger(__name__)

_LESSONS = Lessons(EnsembleBatches, EnsembleValidator)
_FOR_DOWNSCALING = (
    *("datasets.daily", "datasets.analysis_path", "datasets.lead_shift_hours", "datasets.interpolate_hours"),
    *("datasets.inputs", "model.regression", "model.geography", "model.terrain", "train.loss.psd", "train.loss.kl"),
)
_POINT_PASSES, _GRID_PASSES, _STEP_RANGE = 8, 24, (100, 20_000)


def _check(config: Config, recipe: str, members: int) -> None:
    if given := [name for name in _FOR_DOWNSCALING if attrgetter(name)(config)]:
        raise KMCastError(f"{given[0]} is for downscaling, not for calibration. Leave it out.")
    if members < FEWEST_FOR_FAIR and (recipe == "ensemble" or (recipe == "linear" and config.model.fair)):
        raise KMCastError(
            f"Fair CRPS cannot fit model.recipe={recipe} to fewer than three members, and there are {members}: two "
            "that are pushed apart around the truth score zero, so the best spread is infinite. Use more members, "
            "model.recipe=trajectory, or model.recipe=linear with model.fair=false."
        )
    if members < 2:
        raise KMCastError("Calibration needs an ensemble of two members or more.")


def _usable_truth(hindcasts: Hindcasts, split: Split) -> Array:
    """(start, lead). A forecast's later leads reach into the next split's weather, which must stay unseen."""
    forecasts, usable = hindcasts.forecasts, hindcasts.truth.covered.copy()
    for part, later in ((split.train, (split.validation, split.held_out)), (split.validation, (split.held_out,))):
        if len(unseen := np.concatenate(later)):
            usable[part] &= forecasts.starts[part, None] + forecasts.leads < forecasts.starts[unseen].min()
    return usable


def _usual_steps(starts: int, grid: Grid, options: TrainData) -> int:
    """A record of hindcasts is small, and a network that passes over it often learns its weather by heart."""
    patches = np.prod(np.maximum(np.divide(grid.shape, options.patch), 1))
    passes = _POINT_PASSES if grid.is_point else _GRID_PASSES
    return int(np.clip(passes * starts * patches / options.batch_size, *_STEP_RANGE))


def _data(config: Config, hindcasts: Hindcasts, recipe: str) -> TrainingData:
    forecasts, truth, members = hindcasts.forecasts, hindcasts.truth, hindcasts.members
    options, starts = config.datasets, start_times(forecasts)
    split = split_as_asked(options, starts)
    usable, present = _usable_truth(hindcasts, split), forecasts.positions >= 0
    learning, checking = (part[usable[part].any(axis=1)] for part in (split.train, split.validation))
    used = np.concatenate([learning, checking])
    if not len(learning):
        raise KMCastError(
            f"{truth.name} covers no lead of the {len(split.train)} training starts, before the later starts begin. "
            "Give a longer record, or lower datasets.val_samples and datasets.validation_samples."
        )
    log.info(
        "%s%s: %d members, %d leads and %d×%d points; %d starts to train on, %d for validation and %d held out.",
        *("Simulated data: " * is_simulated(forecasts.data), " ".join(forecasts.variables), len(members)),
        *(len(forecasts.leads), *forecasts.grid.shape, len(learning), len(checking), len(split.held_out)),
    )
    if config.train.n_iter is None:
        config.train.n_iter = _usual_steps(len(learning), forecasts.grid, options.train)
    early = np.concatenate([split.train, split.validation])
    log.info(
        "Of their %d forecasts by start and lead, these are masked: %d absent, %d with no truth, and %d that reach "
        "into a later split.",
        *(present[early].size, (~present)[early].sum(), (present & ~truth.covered)[early].sum()),
        (present & truth.covered & ~usable)[early].sum(),
    )
    if unlearnt := int((~usable[learning].any(axis=0)).sum()):
        log.warning("Warning: %d of the leads have no truth to train on, so their calibration is a guess.", unlearnt)

    def load(folder: Path) -> Samples:
        channels, grid, missing = len(forecasts.leads) * len(forecasts.variables), forecasts.grid.shape, 0
        shapes = (len(members) * channels, *grid), (channels, *grid)
        samples = Samples.allocate(folder, *shapes, starts[used], None, len(learning))
        for chunk in samples.chunks(0, len(used)):
            which: Indices = used[chunk]
            values = forecasts.values(members, which).swapaxes(0, 1)
            observed = np.where(usable[which, :, None, None, None], truth.values(which), np.float32(np.nan))
            missing += int((np.isnan(values) & present[which, None, :, None, None, None]).sum())
            samples.write(chunk.start, values.reshape(-1, *shapes[0]), observed.reshape(-1, *shapes[1]))
        if missing:
            log.info("%s values of members are missing (NaN), and are masked too.", f"{missing:,}")
        return samples

    def record(parent: dict[str, Any]) -> dict[str, Any]:
        seen = Moments((starts.seconds[used, None] + forecasts.leads)[usable[used]], starts.calendar)
        flags = {"simulated": is_simulated(forecasts.data) or parent.get("simulated", False)}
        return period_record(seen, parent) | flags | {"last_start": int(starts.seconds[early].max())}

    identity = {"targets": forecasts.variables, "leads": fingerprint(forecasts.leads), "members": len(members)}
    at_once = {"linear": 0, "trajectory": min(len(members), MOST_ALONE), "ensemble": len(members)}[recipe]
    return TrainingData(identity, forecasts.grid, load, record, at_once * len(forecasts.leads))


def _architecture(task: TrajectoryTask, options: ModelOptions) -> Architecture:
    """A point has nothing to convolve or to pool."""
    leads, variables, point = len(task.leads), len(task.targets), task.fine.is_point
    unet = replace(options.unet, channel_multiplier=options.unet.channel_multiplier[-1:]) if point else options.unet
    sizes = leads * (len(task.channels) + variables), leads * variables
    return Architecture(METHODS[options.recipe].network, *sizes, unet, leads, kernel=1 if point else 3)


def train_new(config: Config) -> None:
    options, hindcasts = config.model, Hindcasts.open(config)
    forecasts = hindcasts.forecasts
    _check(config, options.recipe, len(hindcasts.members))

    def build(samples: Samples, _: Device) -> Start:
        task, correlations = new_task(samples, forecasts.variables, forecasts.grid, forecasts.leads.tolist())
        task.coefficients, architecture = fit_lines(task, samples), _architecture(task, options)
        if options.recipe == "linear":
            return Start(Model(task, architecture, linear_method(task, fair=options.fair), {}))
        noise = correlations if options.noise and options.recipe == "trajectory" else None
        method = METHODS[options.recipe](leads=len(task.leads), noise=noise)
        return Start(Model(task, architecture, method, initial_weights(architecture, config.seed)), lessons=_LESSONS)

    train(
        config,
        _data(config, hindcasts, options.recipe),
        {f"model.{name}": value for name, value in asdict(options).items()},
        build,
    )


def train_on(config: Config, model: Model) -> None:
    """More training for a transformer, on these files."""
    task = model.task
    assert isinstance(task, TrajectoryTask)
    if not model.weights:
        raise KMCastError("A linear calibration has nothing to train on from. Leave eval.pretrained_model_path out.")
    hindcasts = Hindcasts.open(config, task)
    _check(config, model.method.name, len(hindcasts.members))

    def build(samples: Samples, _: Device) -> Start:
        task.members = len(hindcasts.members)
        task.coefficients = fit_lines(task, samples)
        return Start(model, lessons=_LESSONS)

    train(
        config,
        _data(config, hindcasts, model.method.name),
        {"the starting weights": fingerprint(*model.weights.values())},
        build,
    )
