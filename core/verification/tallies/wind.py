"""Scores of the wind as a vector. They see the slab of the speed, and are filed under it."""

from collections import defaultdict
from typing import Any

import numpy as np

from ...grid import Grid
from ...metrics.distribution import Histogram
from ...metrics.wind import Kinematics, direction_error
from ..slab import TRUTH, Scores, Slab
from .distribution import compare_histograms

CALM = 1.0  # m/s; a weaker true wind has no direction worth scoring


class VectorTally:
    def __init__(self) -> None:
        self.sums: dict[str, Any] = defaultdict(int)

    def add(self, slab: Slab) -> None:
        if not slab.components:
            return
        u, v = slab.components
        valid = u.valid & v.valid
        blowing = valid & (u.truth**2 + v.truth**2 >= CALM**2)
        for name in u.forecasts.keys() & v.forecasts.keys():
            own_u, own_v = u.forecasts[name].mean, v.forecasts[name].mean
            turn = direction_error(own_u, own_v, u.truth, v.truth) * blowing
            # A forecast calm has no direction either: it gets a guess's error, not none.
            miss = np.abs(turn) + np.float32(90) * (blowing & (own_u == 0) & (own_v == 0))
            terms = (valid, ((own_u - u.truth) ** 2 + (own_v - v.truth) ** 2) * valid, blowing, miss, turn)
            self.sums[name] += np.array(
                [term.reshape(len(term), -1).sum(axis=1).sum(dtype=np.float64) for term in terms]
            )

    def scores(self) -> dict[str, Scores]:
        return {
            name: {
                "vector_rmse": np.sqrt(squared / count),
                "direction_mae": miss / blowing,
                "direction_bias": turn / blowing,
            }
            for name, (count, squared, blowing, miss, turn) in self.sums.items()
        }


class KinematicsTally:
    """The distributions of one member's divergence and vorticity."""

    def __init__(self, grid: Grid) -> None:
        self.kinematics = Kinematics(grid)
        self.histograms: dict[str, dict[str, Histogram]] = defaultdict(lambda: defaultdict(Histogram))

    def add(self, slab: Slab) -> None:
        if not slab.components:
            return
        u, v = (dict(component.everyone()) for component in slab.components)
        for name in u.keys() & v.keys():
            for kind, values in self.kinematics(*(slab.masked(part[name].first, np.nan) for part in (u, v))).items():
                self.histograms[kind][name].add(values if slab.complete else values[np.isfinite(values)])

    def scores(self) -> dict[str, Scores]:
        scores: dict[str, Scores] = defaultdict(dict)
        for kind, histograms in self.histograms.items():
            for name, described in compare_histograms(histograms, histograms[TRUTH]).items():
                scores[name][kind] = described
        return scores
