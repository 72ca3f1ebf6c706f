"""Paired coarse and fine fields, split and ready for training."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from ...core.config.schema import Config
from ...data.forecasts import starts_of
from ...data.scoring_inputs import is_simulated
from ...model.store import fingerprint
from ...model.training.samples import Samples
from ..support.periods import period_record, split_as_asked
from ..support.training import TrainingData
from .pairs import Pairs

log = logging.getLogger(__name__)


def training_data(config: Config, pairs: Pairs, method: str) -> TrainingData:
    """`method` is that of the starting model."""
    split = split_as_asked(config.datasets, pairs.split_keys(method))
    used, starts = np.concatenate([split.train, split.validation]), starts_of(pairs.coarse.fields)
    log.info("Inputs: %s. Targets: %s.", " ".join(pairs.inputs), " ".join(pairs.targets))
    log.info(
        "%s%d×%d points; %d samples to train on, %d for validation and %d held out.",
        *("Simulated data: " * is_simulated(pairs.fine.data), *pairs.fine.grid.shape),
        *map(len, (split.train, split.validation, split.held_out)),
    )
    if pairs.coarsened:
        log.info("The coarse input is made by coarsening the fine fields, so real input will score worse.")

    def load(folder: Path) -> Samples:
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
        flags = {"simulated": is_simulated(pairs.fine.data), "coarsened_input": pairs.coarsened}
        flags |= {name: bool(pairs.fine.data.attrs.get(name)) for name in ("placeholder_grid", "placeholder_times")}
        inherited = {name: flag or parent.get(name, False) for name, flag in flags.items()}
        return period_record(pairs.moments[used], parent) | inherited

    identity = {"inputs": pairs.inputs, "targets": pairs.targets}
    beside = fingerprint(*pairs.fine.static().values(), () if starts is None else starts[used])
    return TrainingData(
        identity | {"the checksum of the static fields and starts": beside}, pairs.fine.grid, load, record
    )
