"""An untrained model of the configured recipe with the paper's channels, for checks and timings."""

import numpy as np

from ...core.config.limits import CALIBRATION_RECIPES
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.variables import CHANNELS
from ...model.networks.initial import initial_weights
from ...model.store import Model
from ...model.task import Task
from . import recipes


def synthetic_model(config: Config) -> Model:
    if config.model.recipe in CALIBRATION_RECIPES:
        raise KMCastError(f"model.recipe={config.model.recipe} takes its shape from data. Check another recipe.")
    grid, inputs, targets = Grid(np.arange(2.0), np.arange(2.0)), np.ones((len(CHANNELS), 1, 1)), np.ones((2, 1, 1))
    task = Task(
        list(CHANNELS), ["u10", "v10"], grid, grid, inputs, inputs, inputs, inputs, targets, targets, targets, 0
    )
    architecture = recipes.new_architecture(task, recipes.sized_for_device(config))
    method = recipes.new_method(config.model.recipe, config.model)
    return Model(task, architecture, method, initial_weights(architecture, config.seed))
