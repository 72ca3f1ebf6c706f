"""`mode=eval` for the models that calibrate ensembles."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import xarray as xr

from ...core.arrays import Floats, Indices
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.verification.slab import Source
from ...data.scoring_inputs import is_simulated
from ...model.engines.choice import Engines, no_engine
from ...model.ensembles.calibrate import calibrate
from ...model.ensembles.linear import linear_method
from ...model.ensembles.task import TrajectoryTask
from ...model.predictor import Predictor
from ...model.store import Model
from ...model.team import Team
from ..scoring.evaluation import evaluate
from ..support.periods import scored_samples
from .forecasts import Hindcasts, start_times
from .prediction import CalibratedEnsemble

_BASELINES = {"debiased": None, "linear": False, "linear_fair": True}  # and whether each is fitted on fair CRPS


def run(config: Config, model: Model, team: Team) -> None:
    task = model.task
    assert isinstance(task, TrajectoryTask) and task.coefficients is not None
    hindcasts = Hindcasts.open(config, task)
    forecasts, truth, members = hindcasts.forecasts, hindcasts.truth, hindcasts.members
    starts = start_times(forecasts)
    chosen = scored_samples(config, starts, model.record.get("last_start"))
    present = forecasts.positions[chosen] >= 0
    start_of, lead_of = np.nonzero(present & truth.covered[chosen])
    if not len(start_of):
        raise KMCastError(f"{truth.name} covers none of the {len(chosen)} starts to be scored. Give a later truth.")
    engine = Engines(config.speed, config.gpu_ids, team)(model, config.predict, len(chosen))
    prediction = CalibratedEnsemble(model, engine, forecasts, members, config.predict, config.seed, team)
    block = max(prediction.starts_at_once // len(members), 1) * team.size

    def source(make: Callable[[Indices], Floats], *, ensemble: bool = True) -> Source:
        """The verifier asks for a few leads at a time, and forecasts are made for whole blocks of starts."""
        made = lru_cache(1)(lambda number: make(chosen[number * block : (number + 1) * block]))

        def fields(positions: Indices) -> xr.Dataset:
            numbers, within = np.divmod(start_of[positions], block)
            parts = [
                made(each)[:, within[numbers == each], lead_of[positions][numbers == each]]
                for each in np.unique(numbers)
            ]
            values, dims = np.concatenate(parts, axis=1), ("member", "sample", *task.fine.dims)
            named = {
                name: (dims, values[:, :, index], forecasts.data[name].attrs)
                for index, name in enumerate(forecasts.variables)
            }
            data = xr.Dataset(named, task.fine.coords)
            return data if ensemble else data.isel(member=0)

        return fields

    read = lru_cache(1)(lambda *which: prediction.read(members, np.array(which)))

    def baseline(fair: bool | None) -> Source:
        linear = replace(
            model, method=linear_method(task, fair=fair), architecture=replace(model.architecture, kind="none")
        )
        predictor = Predictor(linear, no_engine, 0, replace(prediction.options, batch_size=len(members), tile=4096), 0)
        return source(lambda which: calibrate(predictor, read(*which), starts[which], prediction.keys[members]))

    sources = {
        "model": source(lambda which: prediction.calibrated(read(*which), members, which)),
        "raw": source(lambda which: read(*which)),
        **{name: baseline(fair) for name, fair in list(_BASELINES.items())[: 1 + len(task.coefficients)]},
    }
    samples = forecasts.data.drop_vars([*forecasts.variables, "member"], errors="ignore")
    samples = samples.drop_vars([name for name in samples.data_vars if "sample" in samples[name].dims])
    unscored = int(present.sum()) - len(start_of)
    evaluate(
        config,
        prediction,
        sources,
        samples=samples.isel(sample=forecasts.positions[chosen[start_of], lead_of]),
        truth=source(lambda which: truth.values(which)[None], ensemble=False),
        facts={"Forecast": forecasts.name, "Truth": truth.name, "Members in training": task.members},
        simulated=is_simulated(truth.data),
        notes=[f"{unscored:,} forecasts have no truth, and are not scored."] * bool(unscored),
    )
