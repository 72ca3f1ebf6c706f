"""`mode=eval`: score a model on data that it has not seen."""

from ..core.config.schema import Config
from ..model.ensembles.task import TrajectoryTask
from ..model.team import Team
from .calibration import evaluation as calibration
from .downscaling import evaluation as downscaling
from .support.recipes import own_model


def run(config: Config) -> None:
    model, team = own_model(config), Team.launched()
    config.predict.batch_size = config.datasets.eval.batch_size or config.predict.batch_size
    if model and isinstance(model.task, TrajectoryTask):
        calibration.run(config, model, team)
    else:
        downscaling.run(config, model, team)
