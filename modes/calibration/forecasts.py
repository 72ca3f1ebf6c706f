"""The ensemble forecasts that the options name, and which of their starts serve for what."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Indices
from ...core.config.limits import MOST_GRID_POINTS
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.grid import Box
from ...data.ensembles.trajectories import Trajectories, Truth
from ...model.ensembles.task import TrajectoryTask
from ...model.task import Moments


def for_task(forecasts: Trajectories, task: TrajectoryTask) -> Trajectories:
    return forecasts.conformed(task.fine, np.array(task.leads), task.targets)


def _in_region(forecasts: Trajectories, box: list[float] | None) -> Trajectories:
    grid = forecasts.grid
    if box:
        if grid.is_nowhere or (window := grid.window(Box(*box))) is None:
            raise KMCastError(f"No point of {forecasts.name} is in the region ({Box(*box)}). Change region.box.")
        grid = grid.take(*window)
    if grid.shape[0] * grid.shape[1] > MOST_GRID_POINTS:
        raise KMCastError(f"{forecasts.name} has over {MOST_GRID_POINTS:,} points. Choose a part with region.box.")
    return forecasts.conformed(grid, forecasts.leads, forecasts.variables)


def start_times(forecasts: Trajectories) -> Moments:
    return Moments(forecasts.starts, forecasts.calendar)


@dataclass(frozen=True)
class Hindcasts:
    forecasts: Trajectories
    truth: Truth
    members: Indices  # the positions of those in use

    @classmethod
    def open(cls, config: Config, task: TrajectoryTask | None = None) -> "Hindcasts":
        """With a task, its variables, leads and grid rule."""
        options = config.datasets
        if options.ensemble_path is None or options.truth_path is None:
            raise KMCastError("Calibration needs datasets.ensemble_path=FORECASTS and datasets.truth_path=TRUTH.")
        forecasts = Trajectories.open(options.ensemble_path, options.read, None if task else options.targets)
        forecasts = for_task(forecasts, task) if task else _in_region(forecasts, config.region.box)
        truth = Truth.open(options.truth_path, options.read, forecasts)
        if lacking := [name for name in forecasts.variables if name not in truth.variables]:
            if task or options.targets:
                raise KMCastError(f"{truth.name} lacks {', '.join(lacking)}. Give a truth for every variable.")
            forecasts = forecasts.conformed(forecasts.grid, forecasts.leads, truth.variables)
        if (options.members or 0) > len(forecasts.members):
            raise KMCastError(f"datasets.members={options.members}, but {forecasts.name} has {len(forecasts.members)}.")
        return cls(forecasts, truth, np.arange(options.members or len(forecasts.members)))
