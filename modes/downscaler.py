"""`kmcast.Downscaler`: prediction from Python."""

from collections.abc import Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from ..core.config.defaults import default_config
from ..core.config.limits import check_option
from ..core.config.prediction import PredictOptions
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..data.pairs import Fields
from ..data.paths import Paths
from ..data.writer import assemble
from ..model.engines.choice import Engines
from ..model.store import Model
from .support.loading import own_model, published_for_input
from .support.prediction import Prediction, analyses_for, coarse_input

_COMMAND_LINE_ONLY = {"input", "output", "sites"}


class Downscaler:
    """A model, ready to use: `Downscaler.load(path).predict(fields, members=8, seed=42)`."""

    def __init__(self, config: Config) -> None:
        self._config, self._model = config, own_model(config)
        self._engines = Engines(config.speed, config.gpu_ids)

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
            raise KMCastError(f"Downscaler.predict has no option {min(unknown)}. docs/prediction.md lists the options.")
        check_option("seed", seed)
        for name, value in (options | {"members": members}).items():
            check_option(f"predict.{name}", value)
        prediction = self.prepare(
            fields, PredictOptions(members=members, **options), self._config.seed if seed is None else seed
        )
        return assemble(*prediction.as_requested(prediction.pieces()))

    def prepare(self, given: xr.Dataset | Paths, options: PredictOptions, seed: int) -> Prediction:
        """A prediction that is computed as its pieces are taken."""
        config = self._config
        fields = Fields.of(given, config.datasets.read, self._model.task.inputs if self._model else None)
        model: Model = self._model or published_for_input(config, fields)
        source = coarse_input(model, fields)
        analysis = analyses_for(model.task, source.fields, options.analysis, config.datasets.read)
        return Prediction(model, self._engines(model, options, len(source.fields)), source, options, seed, analysis)
