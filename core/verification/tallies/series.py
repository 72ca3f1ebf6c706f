"""Scores that need whole time series of one member: persistence, ramps, tails and return levels.

Series are kept at a fixed random choice of points, all of them on a small set, so that memory stays flat.
"""

from collections import defaultdict

import numpy as np

from ...arrays import Floats, Indices
from ...metrics.extremes import TAIL_LEVEL, return_levels, tail_dependence
from ..quantities import WIND_UNITS, Quantity
from ..setting import Setting, some_points
from ..slab import TRUTH, Scores, Slab

_MOST_VALUES = 1 << 18
_RAMP_LEVELS = (0.01, 0.1, 0.9, 0.99)


def series_points(setting: Setting) -> Indices:
    return some_points(int(np.prod(setting.grid.shape)), _MOST_VALUES // len(setting))


def _both_present(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    present = np.isfinite(first) & np.isfinite(second)
    return first[present], second[present]


class SeriesTally:
    def __init__(self, quantity: Quantity, setting: Setting) -> None:
        self.quantity, self.setting, self.points = quantity, setting, series_points(setting)
        self.series: dict[str, Floats] = defaultdict(lambda: np.empty((len(setting), len(self.points)), np.float32))
        self.peaks: dict[str, Floats] = defaultdict(lambda: np.empty(len(setting)))

    def add(self, slab: Slab) -> None:
        for name, source in slab.everyone():
            fields = slab.masked(source.first, np.nan).reshape(len(slab.positions), -1)
            self.series[name][slab.positions] = fields[:, self.points]
            self.peaks[name][slab.positions] = np.fmax.reduce(fields, axis=1)

    def scores(self) -> dict[str, Scores]:
        setting = self.setting
        lags = {setting.step, *(round(3600 * hours) for hours in setting.options.lag_hours)} - {0}
        pairs = {f"{lag / 3600:g}": setting.lagged(lag) for lag in sorted(lags) if setting.real_times}
        scores = {}
        for name, series in self.series.items():
            changes = {hours: self._changes(name, *positions) for hours, positions in pairs.items()}
            maxima = np.array([np.fmax.reduce(self.peaks[name][year]) for year in setting.complete_years])
            scores[name] = {
                "lag_hours": {hours: found for hours, found in changes.items() if found},
                "return_levels": return_levels(maxima[np.isfinite(maxima)], list(setting.options.return_periods)),
            }
            if name != TRUTH:
                scores[name]["tail_dependence"] = tail_dependence(*_both_present(series, self.series[TRUTH]))
        return scores

    def _changes(self, name: str, earlier: Indices, later: Indices) -> Scores:
        series = self.series[name]
        means = np.nansum(series, axis=0, dtype=np.float64) / np.isfinite(series).sum(axis=0)
        before, after = _both_present(series[earlier] - means, series[later] - means)
        if not before.size:
            return {}
        ramps = after - before
        before, after = before - before.mean(), after - after.mean()
        scores = {
            "correlation": before @ after / np.sqrt((before @ before) * (after @ after)),
            "ramp_std": ramps.std(),
            "ramp_quantiles": dict(zip(map(str, _RAMP_LEVELS), np.quantile(ramps, _RAMP_LEVELS), strict=True)),
            "pairs": len(earlier),
        }
        if name != TRUTH:
            errors = series - self.series[TRUTH]
            scores["ramp_mae"] = np.nanmean(np.abs(errors[later] - errors[earlier]))
        return scores

    def _strengths(self, name: str) -> Floats:
        """A wind component is extreme in either direction."""
        return np.abs(self.series[name]) if self.quantity.units == WIND_UNITS else self.series[name]

    def jointly(self, other: "SeriesTally") -> dict[str, Scores]:
        """How often both variables pass the truth's 95th percentiles at once, and their own tail dependence."""
        truths = _both_present(self._strengths(TRUTH), other._strengths(TRUTH))
        if not truths[0].size:
            return {}
        limits = [np.quantile(values, TAIL_LEVEL) for values in truths]
        scores = {}
        for name in filter(other.series.__contains__, self.series):
            own, theirs = _both_present(self._strengths(name), other._strengths(name))
            frequency = np.mean((own > limits[0]) & (theirs > limits[1]))
            scores[name] = {"frequency": frequency, "tail_dependence": tail_dependence(own, theirs)}
        return scores
