"""Which samples are held out, and which period a model has seen."""

from typing import Any

import cftime
import numpy as np

from ...core.arrays import Indices
from ...core.config.schema import Config, DataOptions
from ...core.errors import KMCastError
from ...core.times import EPOCH_UNITS, parse_date
from ...data.pairing import Split, cut_end, held_out_count, split_samples
from ...model.task import Moments


def _held_out_option(options: DataOptions, moments: Moments) -> int | None:
    """How many samples the user asks to hold out, by number or by date."""
    if options.held_out_from is None:
        return options.val_samples
    if options.val_samples is not None:
        raise KMCastError("Give datasets.held_out_from or datasets.val_samples, not both.")
    if (first := parse_date(options.held_out_from, moments.calendar)) is None:
        raise KMCastError(f"datasets.held_out_from={options.held_out_from} is not a date, such as 2012-01-01.")
    if not (count := int((moments.seconds >= first).sum())):
        raise KMCastError(
            f"No sample is dated from datasets.held_out_from={options.held_out_from} on, so none is held out."
        )
    return count


def split_as_asked(options: DataOptions, moments: Moments) -> Split:
    held_out = _held_out_option(options, moments)
    return split_samples(moments.seconds, held_out, options.validation_samples, options.train.data_len)


def scored_samples(config: Config, moments: Moments, last_seen: int | None) -> Indices:
    """Those that `mode=eval` scores. `last_seen` is the last of the model's training and validation samples."""
    seconds, count = moments.seconds, _held_out_option(config.datasets, moments)
    if config.eval.split == "all":
        count = len(seconds)
    elif count is None and last_seen is not None and last_seen in seconds:
        count = int((seconds > last_seen).sum())  # these are the training files: score whatever training left
    chosen, most = cut_end(seconds, held_out_count(len(seconds), count))[1], config.datasets.eval.data_len
    if not len(chosen):
        raise KMCastError("No samples are held out in these files. Give other files with eval.split=all.")
    return chosen[:most] if most and most > 0 else chosen


def period_record(seen: Moments, parent: dict[str, Any]) -> dict[str, Any]:
    """The first and last valid times that a model has seen, which include all that its parent has."""
    seconds = np.append(seen.seconds, parent.get("period_seconds", [])).astype(np.int64)
    ends = [int(seconds.min()), int(seconds.max())]
    dates = [cftime.num2date(end, EPOCH_UNITS, seen.calendar).isoformat() for end in ends]
    return {"period": dates, "period_seconds": ends}
