"""`kmcast.Downscaler`: prediction from Python."""

from collections.abc import Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..core.config.defaults import default_config
from ..core.config.limits import check_option
from ..core.config.prediction import PredictOptions
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..data.ensembles.trajectories import Trajectories
from ..data.pairs import Fields
from ..data.paths import Paths
from ..data.writing.writer import assemble
from ..model.engines.choice import Engines
from ..model.ensembles.task import TrajectoryTask
from ..model.machine import physical_memory
from ..model.store import Model
from ..model.team import ALONE, Team
from .calibration.forecasts import for_task
from .calibration.prediction import CalibratedEnsemble
from .downscaling.loading import published_for_input
from .downscaling.prediction import Downscaling, analyses_for, coarse_input
from .support.prediction import Prediction
from .support.recipes import own_model

_COMMAND_LINE_ONLY = {"input", "output", "sites", "save_seconds"}


class Downscaler:
    """A model, ready to use: `Downscaler.load(path).predict(fields, members=8, seed=42)`."""

    def __init__(self, config: Config, team: Team = ALONE) -> None:
        self._config, self._model, self._team = config, own_model(config), team
        self._engines = Engines(config.speed, config.gpu_ids, team)

    @classmethod
    def load(
        cls, path: str | Path, *, device: str = "auto", engine: str = "auto", gpu_ids: Sequence[int] = (0,)
    ) -> "Downscaler":
        """Open a model folder, or the published checkpoint by its prefix. The options are those of `speed.*`."""
        config = default_config()
        config.eval.pretrained_model_path, config.gpu_ids = str(path), list(gpu_ids)
        config.speed = replace(config.speed, device=device, engine=engine)
        check_option("speed.device", device)
        check_option("speed.engine", engine)
        return cls(config)

    def predict(
        self, fields: xr.Dataset | Paths, *, members: int = 8, seed: int | None = None, **options: Any
    ) -> xr.Dataset:
        """What `mode=predict` writes, from a Dataset or files. `options` are those of `predict.*`."""
        if unknown := options.keys() - ({each.name for each in dataclass_fields(PredictOptions)} - _COMMAND_LINE_ONLY):
            advice = "It is for mode=predict." if min(unknown) in _COMMAND_LINE_ONLY else "See docs/prediction.md."
            raise KMCastError(f"Downscaler.predict has no option {min(unknown)}. {advice}")
        check_option("seed", seed)
        for name, value in (options | {"members": members}).items():
            check_option(f"predict.{name}", value)
        prediction = self.prepare(
            fields, PredictOptions(members=members, **options), self._config.seed if seed is None else seed
        )
        if prediction.size > (memory := physical_memory()):
            raise KMCastError(
                f"The result would take {prediction.size / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} GB. "
                "Predict fewer times at once, or stream to a file with mode=predict."
            )
        return assemble(*prediction.as_requested(prediction.pieces()))

    def prepare(self, given: xr.Dataset | Paths, options: PredictOptions, seed: int) -> Prediction:
        """A prediction that is computed as its pieces are taken."""
        config = self._config
        if self._model and isinstance(self._model.task, TrajectoryTask):
            forecasts = for_task(Trajectories.open(given, config.datasets.read), self._model.task)
            engine, members = (
                self._engines(self._model, options, len(forecasts.starts)),
                np.arange(len(forecasts.members)),
            )
            return CalibratedEnsemble(self._model, engine, forecasts, members, options, seed, self._team)
        fields = Fields.of(given, config.datasets.read, self._model.task.inputs if self._model else None)
        model: Model = self._model or published_for_input(config, fields)
        source = coarse_input(model, fields)
        analysis = analyses_for(model.task, source.fields, options.analysis, config.datasets.read)
        engine = self._engines(model, options, len(source.fields))
        return Downscaling(model, engine, source, analysis, options, seed, self._team)
