"""The paired data that `datasets.*` names, for a new model or for one that exists."""

import logging
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.grid import Box
from ...core.published import SCALED_U
from ...core.times import DAY, calendar_of, to_seconds
from ...core.variables import CHANNELS
from ...data import scoring_inputs
from ...data.daily import within_day_variances
from ...data.pairing import START
from ...data.pairs import CoarseInput, CoarsenedInput, Fields, crop_to_box, crop_to_grid, match_samples
from ...model.task import Moments, Task

log = logging.getLogger(__name__)


def moments_of(fields: Fields) -> Moments:
    times = fields.data["time"].values
    return Moments(to_seconds(times), calendar_of(times))


def starts_of(fields: Fields) -> Indices | None:
    """Forecast starts in seconds; None for analyses."""
    if START not in fields.data.coords or (fields.data[START].values == fields.data["time"].values).all():
        return None
    return to_seconds(fields.data[START].values)


def is_simulated(fields: Fields) -> bool:
    return scoring_inputs.is_simulated(fields.data)


def published_inputs(coarse: Fields) -> list[str]:
    return [SCALED_U if SCALED_U in coarse.data else "u10", "v10"]


@dataclass(frozen=True, eq=False)
class Pairs:
    coarse: CoarseInput | CoarsenedInput
    fine: Fields
    targets: list[str]
    before_averaging: Fields | None = None  # the fine fields, where `fine` holds their daily means

    def static(self, last_second: int) -> dict[str, Floats]:
        """The model's maps. Daily means add the variance that they lose, over the days up to `last_second`."""
        fine = self.before_averaging
        if fine is None or not fine.sub_daily:
            return self.fine.static()
        early = fine.take(np.flatnonzero(moments_of(fine).seconds // DAY <= last_second // DAY))
        return self.fine.static() | within_day_variances(early.data, name=f"The samples of {fine.name}")

    @property
    def inputs(self) -> list[str]:
        return list(self.coarse.variables)

    @property
    def published(self) -> bool:
        return bool(self.fine.data.attrs.get("published"))

    @property
    def coarsened(self) -> bool:
        return isinstance(self.coarse, CoarsenedInput)

    def split_keys(self, method: str) -> Indices:
        """What orders the samples for splitting: valid time, but position as the published program has it."""
        return np.arange(len(self.fine)) if self.published and method == "published" else self.moments.seconds

    @property
    def moments(self) -> Moments:
        return moments_of(self.coarse.fields)


def open_pairs(config: Config, task: Task | None = None, *, published_recipe: bool = False) -> Pairs:
    """With a task, its variables and grids rule; otherwise the options and the files do."""
    options = config.datasets
    coarse = None if options.ds_gfs_path is None else Fields.open_training_data(options.ds_gfs_path, options.read)
    if coarse and coarse.data.attrs.get("published") and (SCALED_U in task.inputs if task else published_recipe):
        coarse = Fields.open(options.ds_gfs_path, options.read, [SCALED_U, "v10"])
    fine = Fields.open_training_data(options.ds_wrf_path, options.read)
    source = fine if coarse is None else coarse
    if task:
        inputs, targets, fine = task.inputs, task.targets, crop_to_grid(fine, task.fine)
    else:
        inputs, targets = _choose_variables(config, source, fine, published_recipe)
        fine = crop_to_box(fine, Box(*config.region.box) if config.region.box else None)
    fine.require(targets)
    grid = task.coarse if task else None
    daily = task.daily_means if task else options.daily
    if coarse is None:
        means = fine.daily() if daily else fine
        return Pairs(
            CoarsenedInput(means, inputs, options.coarse_degrees, grid), means, targets, fine if daily else None
        )
    if not daily:
        coarse, fine = match_samples(coarse, fine)
        return Pairs(CoarseInput(coarse, inputs, fine.grid, grid), fine, targets)
    if coarse.sub_daily and fine.sub_daily:
        coarse, fine = match_samples(coarse, fine)  # so that both means are of the same hours
    coarse, means = match_samples(coarse.daily(), fine.daily())
    return Pairs(CoarseInput(coarse, inputs, fine.grid, grid), means, targets, fine)


def _choose_variables(
    config: Config, coarse: Fields, fine: Fields, published_recipe: bool
) -> tuple[list[str], list[str]]:
    options = config.datasets
    if published_recipe:
        return published_inputs(coarse), ["v10"]
    inputs = options.inputs or [name for name in (SCALED_U, *CHANNELS) if name in coarse.data]
    targets = options.targets or ["u10", "v10"]
    if not options.targets and fine.data.attrs.get("published") and "u10" not in fine.data:
        log.info("The range of u in the published files is not known, so the target is v alone.")
        targets = ["v10"]
    if not inputs:
        coarse.require(["u10", "v10"])
    for option, names in (("inputs", inputs), ("targets", targets)):
        if len(set(names)) < len(names) or {"terrain", "landmask"} & set(names):
            raise KMCastError(f"datasets.{option}={names} must name each variable once, and none that is static.")
    return inputs, targets
