"""`mode=eval`: score a model on data that it has not seen."""

from functools import lru_cache

import numpy as np
import xarray as xr

from ..core.arrays import Floats, Indices
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.variables import VARIABLES
from ..data.pairing import cut_end, held_out_count
from ..data.stations import open_stations
from ..model.engines.choice import Engines
from ..model.store import Model
from .support.loading import model_and_pairs
from .support.pairs import Pairs, is_simulated
from .support.prediction import Prediction
from .verify import DataCard, Source, score

_PUBLISHED_SAMPLES = 50  # as many as the published program scores


def _scored_samples(config: Config, model: Model, pairs: Pairs) -> Indices:
    seconds, options = pairs.split_keys(model.method.name), config.datasets
    chosen = cut_end(seconds, held_out_count(len(seconds), options.val_samples))[1]
    if config.eval.split == "all":
        chosen = np.argsort(seconds, kind="stable")
    elif options.val_samples is None and (period := model.record.get("period_seconds")) and period[1] in seconds:
        # These are the training files, so the held-out end is whatever training left.
        chosen = cut_end(seconds, int((seconds > period[1]).sum()))[1]
    if not len(chosen):
        raise KMCastError("No samples are held out in these files. Give other files with eval.split=all.")
    most = options.eval.data_len
    if most is None and pairs.published and config.eval.split != "all":
        most = _PUBLISHED_SAMPLES
    return chosen[:most] if most and most > 0 else chosen


def _card(model: Model, pairs: Pairs, prediction: Prediction) -> DataCard:
    period = model.record.get("period")
    card = DataCard(
        simulated=is_simulated(pairs.fine) or bool(model.record.get("simulated")),
        coarsened_input=bool(model.record.get("coarsened_input")),
        training_period=(period[0], period[1]) if period else None,
    )
    card.facts = {
        "Coarse input": pairs.coarse.fields.name,
        "Truth": pairs.fine.name,
        "Inputs": ", ".join(model.task.inputs),
        "Method": model.method.name,
        "Network evaluations per member": prediction.predictor.evaluations,
    }
    return card


def run(config: Config) -> None:
    model, pairs = model_and_pairs(config)
    task, chosen, options = model.task, _scored_samples(config, model, pairs), config.predict
    if options.box or options.summary:
        raise KMCastError("mode=eval scores every member on the whole grid. Leave predict.box and predict.summary out.")
    options.batch_size = config.datasets.eval.batch_size or options.batch_size
    stations = config.verify.stations and open_stations(config.verify.stations, options=config.stations)
    engine = Engines(config.speed, config.gpu_ids)(model, options, len(chosen))
    prediction = Prediction(model, engine, pairs.coarse, options, config.seed, pairs.analysis)
    prediction.select(chosen)
    card, members = _card(model, pairs, prediction), np.arange(prediction.options.members)

    @lru_cache(1)
    def inputs(*positions: int) -> Floats:
        return prediction.coarse(np.array(positions))

    def ensemble(values: Floats) -> xr.Dataset:
        return xr.Dataset(prediction.variables(values, "sample"), task.fine.coords)

    def generated(positions: Indices) -> xr.Dataset:
        values = prediction.generate(inputs(*positions), positions, members)
        card.notes += [warning for warning in prediction.warnings.values() if warning not in card.notes]
        return ensemble(values)

    def regressed(positions: Indices) -> xr.Dataset:
        given = inputs(*positions), prediction.moments[positions]
        single = model.method.deterministic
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
    score(
        sources,
        samples=frame if prediction.dim == "sample" else frame.swap_dims(time="sample"),
        truth=truth,
        coarse=coarse if set(task.targets) & set(task.inputs) else None,
        stations=stations,
        options=config.verify,
        card=card,
        output_dir=config.output_dir,
        read=config.datasets.read,
    )
