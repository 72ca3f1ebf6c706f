"""A calibration task's statistics, from the training starts. Missing values are left out throughout."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats
from ...core.errors import KMCastError
from ...core.grid import Grid
from ..task import Moments
from ..training.samples import Samples
from ..training.statistics import resolved_cycles, usable
from .task import TrajectoryTask

_MOST_CORRELATION = 0.98


class _Mean:
    """A running mean that passes over NaN."""

    def __init__(self) -> None:
        self.total, self.count = np.zeros(()), np.zeros(())

    def add(self, values: Floats, axis: tuple[int, ...]) -> "_Mean":
        self.total = self.total + np.nansum(values, axis, np.float64, keepdims=True)
        self.count = self.count + np.isfinite(values).sum(axis, keepdims=True)
        return self

    @property
    def value(self) -> Floats:
        """Zero where there was nothing."""
        return np.asarray(self.total / np.maximum(self.count, 1), np.float32)


def _mean(values: Floats, *axis: int) -> Floats:
    return _Mean().add(values, axis).value


def forecasts_and_truth(samples: Samples, leads: int, stop: int) -> Iterator[tuple[Floats, Floats]]:
    """Chunks of (start, member, lead, variable, row, column), and the truth with one member."""
    for chunk in samples.chunks(0, stop):
        truth = samples.fine[chunk]
        shape = len(truth), -1, leads, truth.shape[1] // leads, *truth.shape[2:]
        yield samples.coarse[chunk].reshape(shape), truth.reshape(shape)


def _errors(forecasts: Floats, truth: Floats) -> Floats:
    """Of the ensemble mean."""
    mean = _Mean().add(forecasts, (1,))
    return np.where(mean.count, mean.value, np.nan) - truth


def _shrunk_bias(error: _Mean, square: _Mean) -> Floats:
    """The mean error by lead, plus as much of its pattern as stands above sampling noise (James and Stein 1961).

    With few starts, the plain mean at each point would fit their weather, and leave errors too small to learn from.
    """
    mean = np.where(error.count, error.value, np.nan)
    noise = _mean((square.value - mean**2) / np.maximum(error.count - 1, 1), 2, 4, 5)
    by_lead = _mean(mean, 4, 5)
    by_point = _mean(mean - by_lead, 2)
    for part in (by_point, np.nan_to_num(mean - by_lead - by_point)):
        by_lead = by_lead + part * np.clip(1 - noise / usable(_mean(part**2, 2, 4, 5)), 0, 1)
    return np.asarray(by_lead[0, 0], np.float32)


def new_task(
    samples: Samples, variables: list[str], grid: Grid, leads: list[int]
) -> tuple[TrajectoryTask, list[float]]:
    """The task, and the lag-one correlations of its errors along leads, rows and columns."""
    climate, error, square = _Mean(), _Mean(), _Mean()
    for forecasts, truth in forecasts_and_truth(samples, len(leads), samples.training):
        errors = _errors(forecasts, truth)
        climate.add(truth, (0, 1, 2)), error.add(errors, (0,)), square.add(errors**2, (0,))
    if not error.count.any(axis=(0, 1, 2, 4, 5)).all():
        raise KMCastError("No training forecast has a truth: they are missing or NaN. Give files of a longer period.")
    known = np.where(climate.count, climate.value, np.nan)
    offset, bias = np.where(climate.count, known, _mean(known, 4, 5))[0, 0, 0], _shrunk_bias(error, square)

    variance, misfit, lagged, all_but_variable = _Mean(), _Mean(), [_Mean() for _ in range(3)], (0, 1, 2, 4, 5)
    low, high = np.full((2, len(variables)), np.nan, np.float32)
    for forecasts, truth in forecasts_and_truth(samples, len(leads), samples.training):
        errors = _errors(forecasts, truth) - bias
        variance.add((truth - offset) ** 2, all_but_variable), misfit.add(errors**2, all_but_variable)
        low = np.fmin(low, np.fmin.reduce(forecasts, all_but_variable))
        high = np.fmax(high, np.fmax.reduce(forecasts, all_but_variable))
        for products, axis in zip(lagged, (2, 4, 5), strict=True):
            products.add(np.delete(errors, 0, axis) * np.delete(errors, -1, axis), all_but_variable)
    scale, error_scale = (usable(np.sqrt(each.value[0, 0, 0])) for each in (variance, misfit))
    correlations = [float(np.clip(np.mean(each.value / error_scale**2), 0, _MOST_CORRELATION)) for each in lagged]

    ranges = low[:, None, None], high[:, None, None]
    statistics = offset + bias, scale, *ranges, 0 * scale, offset, error_scale
    task = TrajectoryTask(variables, variables, grid, grid, *statistics, time_step=0, leads=leads)
    task.members = samples.coarse.shape[1] // samples.fine.shape[1]
    valid = samples.moments.seconds[: samples.training, None] + leads
    task.cycles = resolved_cycles(Moments(valid.ravel(), samples.moments.calendar))
    return task, correlations
