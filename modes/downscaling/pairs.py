"""The paired data that `datasets.*` names, for a new model or for one that exists."""

import logging
from dataclasses import astuple, dataclass, replace

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.config.schema import Config, DataOptions
from ...core.errors import KMCastError
from ...core.grid import Box
from ...core.published import SCALED_U
from ...core.times import DAY, calendar_of, to_seconds
from ...data.daily import within_day_variances
from ...data.forecasts import OLDEST_ANALYSIS, analysis_positions, interpolated, shifted, starts_of
from ...data.pairs import CoarseInput, CoarsenedInput, Fields, crop_to_box, crop_to_grid, match_samples
from ...model.task import Moments, Task

log = logging.getLogger(__name__)


def moments_of(fields: Fields) -> Moments:
    times = fields.data["time"].values
    return Moments(to_seconds(times), calendar_of(times))


@dataclass(frozen=True)
class Timing:
    """What is done to the coarse input's times, in seconds: the same in training and ever after."""

    lead_shift: int
    interpolated_step: int

    @classmethod
    def asked(cls, options: DataOptions) -> "Timing":
        return cls(round(3600 * options.lead_shift_hours), round(3600 * (options.interpolate_hours or 0)))

    @classmethod
    def of(cls, task: Task) -> "Timing":
        return cls(task.lead_shift, task.interpolated_step)

    def __call__(self, fields: Fields) -> Fields:
        fields = interpolated(fields, self.interpolated_step) if self.interpolated_step else fields
        return shifted(fields, self.lead_shift) if self.lead_shift else fields


def published_inputs(coarse: Fields) -> list[str]:
    return [SCALED_U if SCALED_U in coarse.data else "u10", "v10"]


@dataclass(frozen=True, eq=False)
class Pairs:
    coarse: CoarseInput | CoarsenedInput
    fine: Fields
    targets: list[str]
    before_averaging: Fields | None = None  # the fine fields, where `fine` holds their daily means
    analysis: Fields | None = None  # for each sample, the fine fields at its forecast's start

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

    def split_keys(self, method: str) -> Moments:
        """What orders the samples for splitting: valid time, but position as the published program has it."""
        by_position = self.published and method == "published"
        return replace(self.moments, seconds=np.arange(len(self.fine))) if by_position else self.moments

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
    timing = Timing.of(task) if task else Timing.asked(options)
    if (coarse is None or daily) and (any(astuple(timing)) or options.analysis_path):
        raise KMCastError(
            "datasets.analysis_path, .lead_shift_hours and .interpolate_hours need coarse files, and not daily means."
        )
    if coarse is None:
        means = fine.daily() if daily else fine
        return Pairs(
            CoarsenedInput(means, inputs, options.coarse_degrees, grid), means, targets, fine if daily else None
        )
    if not daily:
        coarse, analysis = timing(coarse), _open_analyses(options, task, coarse, fine)
        coarse, fine = match_samples(coarse, fine)
        if analysis is not None:
            analysis.require(targets)
            kept, analysis = _with_analyses(coarse, analysis, timing.lead_shift)
            coarse, fine = coarse.take(kept), fine.take(kept)
        return Pairs(CoarseInput(coarse, inputs, fine.grid, grid), fine, targets, analysis=analysis)
    if coarse.sub_daily and fine.sub_daily:
        coarse, fine = match_samples(coarse, fine)  # so that both means are of the same hours
    coarse, means = match_samples(coarse.daily(), fine.daily())
    return Pairs(CoarseInput(coarse, inputs, fine.grid, grid), means, targets, fine)


def _open_analyses(options: DataOptions, task: Task | None, coarse: Fields, fine: Fields) -> Fields | None:
    if not (task.uses_analysis if task else options.analysis or options.analysis_path):
        return None
    if options.analysis_path:
        return crop_to_grid(Fields.open(options.analysis_path, options.read), fine.grid)
    if task or (starts_of(coarse) is not None and starts_of(fine) is None):
        return fine
    log.info("The analysis is not an input: that needs coarse forecasts, and fine analyses or datasets.analysis_path.")
    return None


def _with_analyses(coarse: Fields, analyses: Fields, lead_shift: int) -> tuple[Indices, Fields]:
    """The samples that have an analysis, and theirs. At lead zero it would be the answer itself."""
    positions = analysis_positions(coarse, analyses, lead_shift)
    kept = np.flatnonzero((positions >= 0) & (moments_of(coarse).seconds != starts_of(coarse)))
    if not len(kept):
        raise KMCastError(
            f"{analyses.name} has no field at any forecast's start, or up to {OLDEST_ANALYSIS // 3600} h before. Give "
            "datasets.analysis_path, or train with datasets.analysis=false."
        )
    if len(kept) < len(positions):
        log.info(
            "%d samples are left out: they have no analysis at their start, or no lead.", len(positions) - len(kept)
        )
    return kept, analyses.take(positions[kept])


def _choose_variables(
    config: Config, coarse: Fields, fine: Fields, published_recipe: bool
) -> tuple[list[str], list[str]]:
    options = config.datasets
    if published_recipe:
        return published_inputs(coarse), ["v10"]
    inputs = options.inputs or [name for name in (SCALED_U, *options.channels) if name in coarse.data]
    targets = options.targets or ["u10", "v10"]
    if not options.targets and fine.data.attrs.get("published") and "u10" not in fine.data:
        log.info("The range of u in the published files is not known, so the target is v alone.")
        targets = ["v10"]
    if not inputs:
        coarse.require(options.channels[:2])
    for option, names in (("inputs", inputs), ("targets", targets)):
        if len(set(names)) < len(names) or {"terrain", "landmask"} & set(names):
            raise KMCastError(f"datasets.{option}={names} must name each variable once, and none that is static.")
    return inputs, targets
