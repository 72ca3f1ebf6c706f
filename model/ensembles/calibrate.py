"""Calibrating forecasts, through the one predictor."""

import zlib

import numpy as np

from ...core.arrays import Array, Floats, Indices
from ..methods.calibration import Calibration
from ..predictor import Predictor
from ..task import Moments


def noise_keys(labels: Array) -> Indices:
    """A number for each member that follows from its label alone. 3, 3.0 and "3" are one label."""
    texts = [f"{label:.15g}" if isinstance(label, int | float) else str(label) for label in labels.tolist()]
    return np.array([zlib.crc32(text.encode()) for text in texts])


def calibrate(predictor: Predictor, forecasts: Floats, starts: Moments, keys: Indices) -> Floats:
    """(member, start, lead, variable, row, column), in and out. What is missing stays NaN.

    A member that is corrected alone shares no network call with another, so not even rounding depends on its company.
    """
    method, (size, count) = predictor.model.method, forecasts.shape[:2]
    assert isinstance(method, Calibration)
    fields = forecasts.reshape(size, count, -1, *forecasts.shape[4:])
    if method.together:
        parts = [predictor(fields[:, start], starts[np.full(size, start)], keys[:1])[0] for start in range(count)]
    else:
        parts = [predictor(fields[member], starts, keys[[member]])[0] for member in range(size)]
    result = np.stack(parts, axis=int(method.together)).reshape(forecasts.shape)
    result[~np.isfinite(forecasts)] = np.nan
    return result
