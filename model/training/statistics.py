"""Fitting a task's statistics, on the training split alone, and its regression."""

from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
from scipy.ndimage import uniform_filter

from ...core.arrays import Floats, Indices
from ...core.grid import Grid
from ...core.times import DAY, time_step, year_seconds
from ..regression import PENALTIES, Sums
from ..task import Moments, Task
from .samples import Samples

FOLDS = 6
STORED_ERRORS = 32
_STORED_ERROR_VALUES = 2**23
_PILOT_SAMPLES = 256
_TRIED_SAMPLES = 16  # of each fold, to choose the penalty
_CLEARLY_BETTER = 0.97
_LAG_PAIRS = 200
_MOST_CORRELATION = 0.95


class Summary:
    """Mean, standard deviation and range of each channel, as (channel, 1, 1)."""

    def __init__(self, chunks: Iterable[Floats]) -> None:
        axes, parts = (0, 2, 3), []
        for chunk in chunks:
            exact = np.ascontiguousarray(chunk, np.float64)
            parts.append(
                (
                    np.full(chunk.shape[1], len(chunk)),
                    exact.mean(axes),
                    exact.var(axes),
                    exact.min(axes),
                    exact.max(axes),
                )
            )
        counts, means, variances, lows, highs = np.array(parts).swapaxes(0, 1)[..., None, None]
        mean = np.average(means, 0, counts)
        deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, counts))
        self.mean, self.deviation = mean.astype(np.float32), deviation.astype(np.float32)
        self.low, self.high = lows.min(axis=0).astype(np.float32), highs.max(axis=0).astype(np.float32)


def usable(scale: Floats) -> Floats:
    """A constant channel has no scale to divide by."""
    return np.where(scale > 0, scale, np.float32(1))


def new_task(
    samples: Samples, inputs: list[str], targets: list[str], coarse: Grid, fine: Grid, *, min_max: bool
) -> Task:
    """Scale inputs and the residual from bilinear interpolation: to mean 0 and variance 1, or to 0..1."""
    chunks = list(samples.chunks(0, samples.training))
    seen = Summary(samples.coarse[chunk] for chunk in chunks)
    # Wind keeps its zero, so that its speed can still be taken.
    wind = np.array([name[0] in "uv" and name[1:].isdigit() for name in inputs])[:, None, None]
    offset, scale = np.where(wind, 0, seen.mean), np.where(wind, np.hypot(seen.mean, seen.deviation), seen.deviation)
    if min_max:
        offset, scale = seen.low, seen.high - seen.low
    starts = None if samples.starts is None else samples.starts[: samples.training]
    step = time_step(samples.moments.seconds[: samples.training], starts)
    zeros = np.zeros((len(targets), 1, 1), np.float32)
    task = Task(inputs, targets, coarse, fine, offset, usable(scale), seen.low, seen.high, zeros, zeros, zeros, step)
    task.time_phase = int(samples.moments.seconds[0] % step) if 0 < step < DAY else 0
    residual = Summary(samples.fine[chunk] - task.interpolate(task.anchored(samples.coarse[chunk])) for chunk in chunks)
    task.residual_offset = residual.low if min_max else residual.mean
    task.residual_scale = usable(residual.high - residual.low if min_max else residual.deviation)
    task.residual_mean = residual.mean
    if samples.analysis_store:
        analyses = samples.analysis_store.view
        task.analysis_scale = usable(Summary(analyses()[chunk] - samples.fine[chunk] for chunk in chunks).deviation)
    return task


def resolved_cycles(moments: Moments) -> list[str]:
    """The cycles that the training times sample all round; on any other, a model would extrapolate."""
    seconds, needs = moments.seconds, {"day": (DAY, 4), "year": (year_seconds(moments.calendar), 12)}
    return [name for name, (period, bins) in needs.items() if len(np.unique(seconds % period * bins // period)) == bins]


def fit_regression(task: Task, samples: Samples) -> tuple[Floats, Floats]:
    """Return the coefficients without and with the validation split, the second for when validation is over.

    Also store each training sample's prediction by a fit to other weather. Those predictions err as new ones will,
    so a model of their errors has an honest spread.
    """
    seconds = samples.moments.seconds[: samples.training]
    firsts = np.append(np.sort(np.unique(seconds, return_index=True)[1]), len(seconds))
    folds = list(pairwise(np.unique(firsts[np.linspace(0, len(firsts) - 1, FOLDS + 1).astype(int)]).tolist()))

    def terms(which: slice | Indices) -> tuple[Floats, Floats]:
        features, prior = task.regression_terms(samples.coarse[which], samples.moments[which])
        return features, task.regression.by_cell(samples.fine[which] - prior)

    # A pilot fit shows which samples are stormy in each cell. They count for less, as in robust regression.
    spread_out = np.unique(np.linspace(0, samples.training - 1, _PILOT_SAMPLES).astype(int))
    pilot_chunks = [spread_out[chunk] for chunk in samples.chunks(0, len(spread_out))]
    pilot = reduce(add, (Sums.of(*terms(chunk)) for chunk in pilot_chunks)).solve(PENALTIES[0])

    def misfit(features: Floats, wanted: Floats) -> Floats:
        return np.asarray(np.linalg.norm(wanted - features @ pilot, axis=2, keepdims=True))

    usual = np.concatenate([misfit(*terms(chunk)) for chunk in pilot_chunks], axis=1).mean(axis=1, keepdims=True)

    def chunk_sums(chunk: slice) -> Sums:
        features, wanted = terms(chunk)
        return Sums.of(features, wanted, (1.2 / (misfit(features, wanted) / (usual + 1e-12) + 0.2)) ** 2)

    def sums(start: int, stop: int) -> Sums:
        return reduce(add, map(chunk_sums, samples.chunks(start, stop)))

    total = sums(0, samples.training)
    errors = np.zeros(len(PENALTIES))
    for fold in folds:
        others, tried = total - sums(*fold), np.unique(np.linspace(fold[0], fold[1] - 1, _TRIED_SAMPLES).astype(int))
        cases = [terms(tried[chunk]) for chunk in samples.chunks(0, len(tried))]
        for index, coefficients in enumerate(map(others.solve, PENALTIES)):
            errors[index] += sum(np.abs(wanted - features @ coefficients).sum() for features, wanted in cases)
    # A network can make up for a shrunken fit but not for a noisy one, so a looser penalty must be clearly better.
    penalty = PENALTIES[errors.argmin() if errors.min() < _CLEARLY_BETTER * errors[0] else 0]
    for fold in folds:
        coefficients = (total - sums(*fold)).solve(penalty)
        for chunk in samples.chunks(*fold):
            samples.regressed_store.write(
                chunk.start, task.regress(samples.coarse[chunk], samples.moments[chunk], coefficients)
            )
    validation = map(chunk_sums, samples.chunks(samples.training, len(samples)))
    return total.solve(penalty), reduce(add, validation, total).solve(penalty)


def some_errors(samples: Samples) -> Floats:
    count = min(samples.training, STORED_ERRORS, max(_STORED_ERROR_VALUES // samples.fine[0].size, 8))
    chosen = np.linspace(0, samples.training - 1, count).astype(int)
    return np.asarray(samples.fine[chosen] - samples.regressed[chosen], np.float16)


def error_scale(samples: Samples) -> Floats:
    """The regression's error at each point, a little smoothed since few samples may stand behind it."""
    chunks = samples.chunks(0, samples.training)
    squares = sum(
        np.square(samples.fine[chunk] - samples.regressed[chunk]).sum(axis=0, dtype=np.float64) for chunk in chunks
    )
    variance = np.asarray(squares) / samples.training
    variance = (variance + uniform_filter(variance, (1, 3, 3))) / 2
    return usable(np.sqrt(variance + 0.01 * variance.mean(axis=(1, 2), keepdims=True)).astype(np.float32))


def lag_correlation(task: Task, samples: Samples) -> float:
    """The memory that noise needs, for a member's fine scales to persist from one time to the next as the truth's do.

    A member's fine scales are the regression's plus independent noise as large as its errors, so their lag
    covariances add.
    """
    seconds = samples.moments.seconds[: samples.training].tolist()
    runs = [0] * len(seconds) if samples.starts is None else samples.starts[: samples.training].tolist()
    position = {key: index for index, key in enumerate(zip(runs, seconds, strict=True))}
    pairs = [
        [index, position[later]]
        for (run, second), index in position.items()
        if (later := (run, second + task.time_step)) in position
    ]
    products = np.zeros((3, 2, 2))
    for pair in pairs[:: len(pairs) // _LAG_PAIRS + 1]:
        smooth = task.interpolate(task.anchored(samples.coarse[pair]) + task.residual_mean)
        fine, regressed = samples.fine[pair], samples.regressed[pair]
        parts = np.array([fine - smooth, regressed - smooth, fine - regressed], np.float64).reshape(3, 2, -1)
        products += parts @ parts.mT
    (truth, regression, error), lagged = products.trace(axis1=1, axis2=2) / 2 + 1e-30, products[:, 0, 1]
    return float(np.clip((lagged[0] / truth * (regression + error) - lagged[1]) / error, 0, _MOST_CORRELATION))
