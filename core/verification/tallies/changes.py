"""The error of the change over a day, or another lag: the ensemble mean's change against the true one."""

from collections import defaultdict
from typing import Any

import numpy as np

from ...arrays import Floats, Indices
from ...metrics.errors import error_scores, error_sums
from ..quantities import Quantity
from ..setting import Setting, some_points
from ..slab import Scores, Slab

_MOST_WAITING = 1 << 24  # values of one source


class ChangeTally:
    """The error of a change is the change of the error, so each sample's errors wait for its last partner."""

    def __init__(self, quantity: Quantity, setting: Setting, points: int) -> None:
        self.tolerance = quantity.tolerance
        self.ends: dict[int, list[tuple[str, int, int]]] = defaultdict(list)  # the pairs that a sample completes
        self.last_use: Indices = np.full(len(setting), -1)
        for hours in dict.fromkeys(setting.options.lag_hours) if setting.real_times else ():
            earlier, later = pairs = np.array(setting.lagged(round(3600 * hours)))
            self.last_use[earlier] = np.maximum(self.last_use[earlier], pairs.max(axis=0))
            self.last_use[later] = np.maximum(self.last_use[later], pairs.max(axis=0))
            for first, second in pairs.T.tolist():
                self.ends[max(first, second)].append((f"{hours:g}", first, second))
        used = self.last_use >= 0
        waiting = np.cumsum(used - np.bincount(self.last_use[used], minlength=len(setting))).max() + 1
        self.points = (
            slice(None) if waiting * points <= _MOST_WAITING else some_points(points, _MOST_WAITING // waiting)
        )
        self.waiting: dict[int, Floats] = {}  # (source, point)
        self.sums: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(int))

    def add(self, slab: Slab) -> None:
        if not self.ends:
            return
        errors = np.stack([slab.masked(forecast.mean - slab.truth, np.nan) for forecast in slab.forecasts.values()], 1)
        errors, positions = errors.reshape(*errors.shape[:2], -1)[..., self.points], slab.positions.tolist()
        self.waiting |= dict(zip(positions, errors, strict=True))
        changes: dict[str, list[Floats]] = defaultdict(list)
        for position in positions:
            for lag, earlier, later in self.ends.get(position, ()):
                changes[lag].append(self.waiting[later] - self.waiting[earlier])
        for lag, found in changes.items():
            for name, values in zip(slab.forecasts, np.concatenate(found, axis=1), strict=True):
                self.sums[name][lag] += error_sums(values[np.isfinite(values)], self.tolerance)
        self.waiting = {
            at: values.copy() if at >= positions[0] else values  # a view would keep its whole chunk alive
            for at, values in self.waiting.items()
            if self.last_use[at] > positions[-1]
        }

    def scores(self) -> dict[str, Scores]:
        return {
            name: {"change_errors": {lag: error_scores(lags[lag]) for lag in sorted(lags, key=float)}}
            for name, lags in self.sums.items()
        }
