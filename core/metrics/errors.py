"""Point scores of chosen errors, from sums that add up over chunks."""

import numpy as np

from ..arrays import Floats


def error_sums(errors: Floats, tolerance: float | None) -> Floats:
    absolute = np.abs(errors)
    within = np.nan if tolerance is None else np.count_nonzero(absolute <= tolerance)
    return np.array([errors.size, *(term.sum(dtype=np.float64) for term in (errors, absolute, errors**2)), within])


def error_scores(sums: Floats) -> dict[str, float]:
    bias, mae, squared, within = sums[1:] / sums[0]
    return {"bias": bias, "mae": mae, "rmse": np.sqrt(squared), "within_tolerance": within, "count": int(sums[0])}
