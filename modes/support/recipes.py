"""Making models: a new one from a recipe, or the published one from its checkpoint."""

import logging
from dataclasses import asdict, astuple, replace
from pathlib import Path

import numpy as np

from ...core.arrays import Floats
from ...core.config.model import ModelOptions, RRDBOptions, ScheduleChanges, UNetOptions
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.published import GFS_V_RANGE, SCALED_U, V_DIFFERENCE_RANGE
from ...model.device import wants_gpu
from ...model.methods import METHODS, Method
from ...model.methods.diffusion import ScheduledDiffusion
from ...model.networks import Architecture
from ...model.published import PublishedCheckpoint, weights_file
from ...model.store import Model, load_model
from ...model.task import Task

log = logging.getLogger(__name__)

_PAPER_RRDB, _CPU_RRDB = RRDBOptions(blocks=8, features=64), RRDBOptions(blocks=1, features=32)


def model_path(config: Config) -> Path:
    """`eval.pretrained_model_path`, or else the model that training left in `output_dir`."""
    given = config.eval.pretrained_model_path
    return find_model(given or Path(config.output_dir) / "model")


def find_model(given: str | Path) -> Path:
    """A model folder, or the published checkpoint's weights file."""
    path = Path(given).expanduser().absolute()
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    if weights_file(path).is_file():
        return weights_file(path)
    raise KMCastError(
        f"There is no model at {given}: neither a folder with model.json nor {weights_file(path).name}. Set "
        "eval.pretrained_model_path to a model that training left, or fetch the published one with mode=download."
    )


def own_model(config: Config) -> Model | None:
    """None where the path is the published checkpoint."""
    if not (path := model_path(config)).is_dir():
        return None
    model = load_model(path)
    return replace(model, method=with_schedule(model.method, config.model.beta_schedule.eval))


def with_schedule(method: Method, changes: ScheduleChanges) -> Method:
    if not isinstance(method, ScheduledDiffusion):
        return method
    changed = {name: value for name, value in asdict(changes).items() if value is not None}
    return replace(method, sampling_schedule=method.sampling_schedule | changed)


def new_method(recipe: str, options: ModelOptions) -> Method:
    kind, schedule = METHODS[recipe], asdict(options.beta_schedule.train)
    method = (
        kind(training_schedule=schedule, sampling_schedule=schedule) if issubclass(kind, ScheduledDiffusion) else kind()
    )
    return with_schedule(method, options.beta_schedule.eval)


def sized_for_device(config: Config) -> ModelOptions:
    """`model.*`, with the network's kind and size settled."""
    options = replace(config.model, network=config.model.network or METHODS[config.model.recipe].network)
    if options.network != "rrdb":
        return options
    usual = _PAPER_RRDB if wants_gpu(config.speed, config.gpu_ids) else _CPU_RRDB
    size = RRDBOptions(options.rrdb.blocks or usual.blocks, options.rrdb.features or usual.features)
    which = "the paper's size" if size == _PAPER_RRDB else "not the paper's size, which experiment=psdnet_paper has"
    log.info("The network has model.rrdb.blocks=%d and model.rrdb.features=%d: %s.", *astuple(size), which)
    return replace(options, rrdb=size)


def new_architecture(task: Task, options: ModelOptions) -> Architecture:
    """From `sized_for_device`'s options."""
    assert options.network
    outputs, size = len(task.targets), options.unet
    if options.network == "rrdb":
        assert options.rrdb.features and options.rrdb.blocks
        size = UNetOptions(options.rrdb.features, [1], options.rrdb.blocks, dropout=0.0, norm_groups=1)
    return Architecture(
        options.network, len(task.channels) + outputs * METHODS[options.recipe].takes_noise, outputs, size
    )


def _column(*values: float) -> Floats:
    return np.array(values, np.float32)[:, None, None]


def published_u_range(config: Config, inputs: list[str]) -> list[float]:
    u_range = [0.0, 1.0] if SCALED_U in inputs else config.datasets.read.gfs_u_range
    if u_range is None:
        raise KMCastError(
            "The published weights take GFS u scaled to 0..1 by a range that was not published, so they work on the "
            "published files alone. If you know the range in m/s, give datasets.read.gfs_u_range=[low,high]."
        )
    return u_range


def published_task(config: Config, inputs: list[str], coarse: Grid, fine: Grid) -> Task:
    """The published scaling. The checkpoint holds no grid, so the data's stands in."""
    low, high = (_column(*ends) for ends in zip(published_u_range(config, inputs), GFS_V_RANGE, strict=True))
    least, most = map(_column, V_DIFFERENCE_RANGE)
    return Task(inputs, ["v10"], coarse, fine, low, high - low, low, high, _column(0), least, most - least, 3 * 3600)


def published_model(checkpoint: PublishedCheckpoint, task: Task, options: ModelOptions) -> Model:
    """The file does not describe its network: `model.unet` does, and the weights are held against it."""
    architecture = Architecture("sr3", 3, 1, options.unet)
    return Model(task, architecture, new_method("published", options), checkpoint.weights, {"published_weights": True})
