"""The paired data that `datasets.*` names, for a new model or for one that exists."""

import logging
from dataclasses import dataclass

from ...core.arrays import Indices
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.grid import Box
from ...core.times import calendar_of, to_seconds
from ...core.variables import CHANNELS
from ...data.pairing import START
from ...data.pairs import CoarseInput, CoarsenedInput, Fields, crop_to_box, crop_to_grid, match_samples
from ...model.task import Moments, Task

log = logging.getLogger(__name__)

SCALED_U = "u10_scaled"  # the published files' u, whose range in m/s is unknown


def moments_of(fields: Fields) -> Moments:
    times = fields.data["time"].values
    return Moments(to_seconds(times), calendar_of(times))


def starts_of(fields: Fields) -> Indices | None:
    """Forecast starts in seconds; None for analyses."""
    if START not in fields.data.coords or (fields.data[START].values == fields.data["time"].values).all():
        return None
    return to_seconds(fields.data[START].values)


def is_simulated(fields: Fields) -> bool:
    return "simulated" in str(fields.data.attrs.get("source", "")).lower()


def published_inputs(coarse: Fields) -> list[str]:
    return [SCALED_U if SCALED_U in coarse.data else "u10", "v10"]


@dataclass(frozen=True, eq=False)
class Pairs:
    coarse: CoarseInput | CoarsenedInput
    fine: Fields
    targets: list[str]

    @property
    def inputs(self) -> list[str]:
        return list(self.coarse.variables)

    @property
    def published(self) -> bool:
        return bool(self.fine.data.attrs.get("published"))

    @property
    def coarsened(self) -> bool:
        return isinstance(self.coarse, CoarsenedInput)

    @property
    def moments(self) -> Moments:
        return moments_of(self.coarse.fields)


def open_pairs(config: Config, task: Task | None = None, *, published_recipe: bool = False) -> Pairs:
    """With a task, its variables and grids rule; otherwise the options and the files do."""
    options = config.datasets
    coarse = None if options.ds_gfs_path is None else Fields.open_training_data(options.ds_gfs_path, options.read)
    fine = Fields.open_training_data(options.ds_wrf_path, options.read)
    source = fine if coarse is None else coarse
    if task:
        inputs, targets, fine = task.inputs, task.targets, crop_to_grid(fine, task.fine)
    else:
        inputs, targets = _choose_variables(config, source, fine, published_recipe)
        fine = crop_to_box(fine, Box(*config.region.box) if config.region.box else None)
    fine.require(targets)
    grid = task.coarse if task else None
    if coarse is None:
        return Pairs(CoarsenedInput(fine, inputs, options.coarse_degrees, grid), fine, targets)
    if SCALED_U in inputs and coarse.data.attrs.get("published"):
        coarse = Fields.open(options.ds_gfs_path, options.read, inputs)
    coarse, fine = match_samples(coarse, fine)
    return Pairs(CoarseInput(coarse, inputs, fine.grid, grid), fine, targets)


def _choose_variables(config: Config, coarse: Fields, fine: Fields, published_recipe: bool) -> tuple[list[str], list[str]]:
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
