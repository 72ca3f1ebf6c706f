"""Fitting `a + b mean + c (member - mean)` by its CRPS, for each lead and variable."""

import numpy as np
from scipy.optimize import minimize

from ...core.arrays import Floats
from ..methods.calibration import LinearCalibration
from ..training.samples import Samples
from .statistics import forecasts_and_truth
from .task import TrajectoryTask

FEWEST_FOR_FAIR = 3
_UNCHANGED = 0.0, 1.0, 1.0
_MOST_VALUES = 2**21  # a larger record is fitted at random points
_LARGEST_C = 100.0


def fit_line(members: Floats, truth: Floats, *, fair: bool) -> Floats:
    """a, b and c, from (case, member) and (case,). Both objectives are convex."""
    count = np.isfinite(members).sum(axis=1)
    kept = np.isfinite(truth) & (count >= (FEWEST_FOR_FAIR if fair else 1))
    if not kept.any():
        return np.array(_UNCHANGED)
    ordered, truth, count = np.sort(members[kept], axis=1).astype(np.float64), truth[kept, None], count[kept, None]
    mean, weights = np.nanmean(ordered, axis=1, keepdims=True), np.isfinite(ordered) / count / len(count)
    departures = np.nan_to_num(ordered - mean)
    # The k-th smallest of n members is above k - 1 of them and below n - k.
    spread = (weights * departures * (2 * np.arange(1, ordered.shape[1] + 1) - count - 1) / (count - fair)).sum()

    def crps(line: Floats) -> tuple[float, Floats]:
        errors = line[0] + line[1] * mean - truth + line[2] * departures
        pulls = weights * np.sign(errors)
        by_case = pulls.sum(axis=1, keepdims=True)
        slopes = by_case.sum(), (by_case * mean).sum(), (pulls * departures).sum() - spread
        return float((pulls * errors).sum() - line[2] * spread), np.array(slopes)

    bounds = (None, None), (None, None), (0, _LARGEST_C)
    return np.asarray(minimize(crps, _UNCHANGED, jac=True, bounds=bounds, options={"ftol": 1e-8}).x)


def fit_lines(task: TrajectoryTask, samples: Samples) -> Floats:
    """(objective, 3, lead, variable): on ordinary CRPS, and on fair CRPS where there are members enough."""
    rng, share, parts = np.random.default_rng(0), _MOST_VALUES / samples.coarse.size, []
    for forecasts, truth in forecasts_and_truth(samples, len(task.leads), len(samples)):
        observed = (truth - task.residual_offset) / task.input_scale
        both = np.concatenate([observed, (forecasts - task.input_offset) / task.input_scale], axis=1)
        by_case = both.transpose(0, 4, 5, 2, 3, 1)
        parts.append(by_case[rng.random(by_case.shape[:3]) < share])
    cases = np.concatenate(parts).transpose(1, 2, 0, 3)
    lines = [
        [[fit_line(each[:, 1:], each[:, 0], fair=fair) for each in lead] for lead in cases]
        for fair in (False, True)[: 1 + (task.members >= FEWEST_FOR_FAIR)]
    ]
    return np.moveaxis(np.array(lines, np.float32), -1, 1)


def linear_method(task: TrajectoryTask, *, fair: bool | None) -> LinearCalibration:
    """The task's fit on fair or ordinary CRPS; for None, the removal of the mean bias and no more."""
    assert task.coefficients is not None
    unchanged = np.multiply.outer(_UNCHANGED, np.ones(task.coefficients.shape[2:]))
    a, b, c = (unchanged if fair is None else task.coefficients[int(fair)]).tolist()
    units = (task.input_scale / task.residual_scale).ravel().tolist()
    return LinearCalibration(leads=len(task.leads), a=a, b=b, c=c, units=units)
