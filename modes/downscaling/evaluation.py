"""`mode=eval` for the models that downscale."""

from functools import lru_cache

import numpy as np
import xarray as xr

from ...core.arrays import Floats, Indices
from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.variables import VARIABLES
from ...core.verification.slab import Source
from ...data.scoring_inputs import is_simulated
from ...model.engines.choice import Engines
from ...model.store import Model
from ...model.team import Team
from ..scoring.evaluation import evaluate
from ..support.periods import scored_samples
from .loading import with_pairs
from .prediction import Downscaling

_PUBLISHED_SAMPLES = 50  # as many as the published program scores


def run(config: Config, own: Model | None, team: Team) -> None:
    model, pairs = with_pairs(config, own)
    task, options = model.task, config.predict
    chosen = scored_samples(config, pairs.split_keys(model.method.name), model.record.get("period_seconds", [None])[-1])
    if config.datasets.eval.data_len is None and pairs.published and config.eval.split != "all":
        chosen = chosen[:_PUBLISHED_SAMPLES]
    if options.box or options.summary:
        raise KMCastError("mode=eval scores every member on the whole grid. Leave predict.box and predict.summary out.")
    engine = Engines(config.speed, config.gpu_ids, team)(model, options, len(chosen))
    prediction = Downscaling(model, engine, pairs.coarse, pairs.analysis, options, config.seed, team)
    prediction.select(chosen)
    members = np.arange(prediction.options.members)

    @lru_cache(1)
    def inputs(*positions: int) -> Floats:
        return prediction.coarse(np.array(positions))

    def ensemble(values: Floats) -> xr.Dataset:
        return xr.Dataset(prediction.variables(values, "sample"), task.fine.coords)

    def generated(positions: Indices) -> xr.Dataset:
        return ensemble(prediction.generate(inputs(*positions), positions, members))

    def regressed(positions: Indices) -> xr.Dataset:
        given, single = (inputs(*positions), prediction.moments[positions]), model.method.deterministic
        return ensemble(task.regress(*given)[None] if single else task.baseline(*given, len(members), config.seed))

    def truth(positions: Indices) -> xr.Dataset:
        return ensemble(pairs.fine.values(task.targets, chosen[positions])[None]).isel(member=0)

    def coarse(positions: Indices) -> xr.Dataset:
        channels = zip(task.inputs, inputs(*positions).swapaxes(0, 1), strict=True)
        dims = ("sample", *task.coarse.dims)
        named = {name: (dims, values, VARIABLES[name].attrs) for name, values in channels if name in task.targets}
        return xr.Dataset(named, task.coarse.coords)

    sources: dict[str, Source] = {"model": generated} | ({} if task.coefficients is None else {"regression": regressed})
    frame = prediction.frame.drop_vars("member")
    evaluate(
        config,
        prediction,
        sources,
        samples=frame if prediction.dim == "sample" else frame.swap_dims(time="sample"),
        truth=truth,
        coarse=coarse if set(task.targets) & set(task.inputs) else None,
        facts={"Coarse input": pairs.coarse.fields.name, "Truth": pairs.fine.name, "Inputs": ", ".join(task.inputs)},
        simulated=is_simulated(pairs.fine.data),
    )
