"""Paired coarse and fine fields, split and ready for training."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from ...core.config.schema import Config
from ...data.forecasts import starts_of
from ...data.pairing import split_samples
from ...model.training.samples import Samples
from ..support.periods import held_out_option, period_record
from ..support.training import TrainingData
from .pairs import Pairs, is_simulated

log = logging.getLogger(__name__)


def training_data(config: Config, pairs: Pairs, method: str) -> TrainingData:
    """`method` is that of the starting model."""
    options, keys = config.datasets, pairs.split_keys(method)
    split = split_samples(
        keys.seconds, held_out_option(options, keys), options.validation_samples, options.train.data_len
    )
    used = np.concatenate([split.train, split.validation])
    log.info("Inputs: %s. Targets: %s.", " ".join(pairs.inputs), " ".join(pairs.targets))
    log.info(
        "%s%d×%d points; %d samples to train on, %d for validation and %d held out.",
        *("Simulated data: " * is_simulated(pairs.fine), *pairs.fine.grid.shape),
        *map(len, (split.train, split.validation, split.held_out)),
    )
    if pairs.coarsened:
        log.info("The coarse input is made by coarsening the fine fields, so real input will score worse.")

    def load(folder: Path) -> Samples:
        starts = starts_of(pairs.coarse.fields)
        shapes = (len(pairs.inputs), *pairs.coarse.grid.shape), (len(pairs.targets), *pairs.fine.grid.shape)
        times = pairs.moments[used], None if starts is None else starts[used]
        samples = Samples.allocate(folder, *shapes, *times, len(split.train), pairs.analysis is not None)
        for chunk in samples.chunks(0, len(used)):
            fine = (
                each.values(pairs.targets, used[chunk]) for each in (pairs.fine, pairs.analysis) if each is not None
            )
            samples.write(chunk.start, pairs.coarse(used[chunk]), *fine)
        return samples

    def record(parent: dict[str, Any]) -> dict[str, Any]:
        flags = {"simulated": is_simulated(pairs.fine), "coarsened_input": pairs.coarsened}
        flags |= {name: bool(pairs.fine.data.attrs.get(name)) for name in ("placeholder_grid", "placeholder_times")}
        inherited = {name: flag or parent.get(name, False) for name, flag in flags.items()}
        return period_record(pairs.moments[used], parent) | inherited

    return TrainingData({"inputs": pairs.inputs, "targets": pairs.targets}, pairs.fine.grid, load, record)
