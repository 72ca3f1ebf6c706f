"""Point and ensemble errors: overall, broken down, mapped, and as skill against the other sources."""

from collections import Counter, defaultdict

import numpy as np

from ...arrays import Array, Floats
from ...metrics.ensemble import crps_pair, spread_over_error
from ..quantities import Quantity
from ..setting import Groups, Setting
from ..slab import BASELINES, CLIMATOLOGY, MODEL, TRUTH, Ensemble, Scores, Slab

_TERMS = _COUNT, _ERROR, _ABSOLUTE, _SQUARED, _FAIR, _ORDINARY, _VARIANCE, _WITHIN, _MEMBER_SQUARED = range(9)


def _add_samples(totals: Floats, values: Array) -> None:
    """Add (sample, *points) to per-point totals, one sample at a time, so that chunking changes no digit."""
    for sample in values:
        totals += sample.ravel()


class _Sums:
    """The error terms of one source, summed for each sample and for each point."""

    def __init__(self, samples: int, points: int, tolerance: float | None) -> None:
        self.by_sample, self.by_point = np.zeros((len(_TERMS), samples)), np.zeros((len(_TERMS), points))
        self.tolerance, self.size = tolerance, 1

    def add(self, slab: Slab, forecast: Ensemble, error: Floats) -> None:
        self.size = forecast.size
        absolute, squared = np.abs(error), np.square(error)
        within = slab.valid & (absolute <= (self.tolerance or 0))
        terms = {_COUNT: slab.valid, _ERROR: error, _ABSOLUTE: absolute, _SQUARED: squared, _WITHIN: within}
        if forecast.size > 1:
            terms[_FAIR], terms[_ORDINARY] = crps_pair(forecast.ordered, slab.truth)
            terms |= {_VARIANCE: forecast.variance, _MEMBER_SQUARED: np.square(forecast.first - slab.truth)}
        for term, values in terms.items():
            self.by_sample[term, slab.positions] = values.reshape(len(values), -1).sum(axis=1)
            _add_samples(self.by_point[term], values)
        if forecast.size == 1:
            for sums in (self.by_sample, self.by_point):
                sums[_FAIR] = sums[_ORDINARY] = sums[_ABSOLUTE]
            self.by_sample[_MEMBER_SQUARED] = self.by_sample[_SQUARED]

    def summary(self, sums: Floats) -> Scores:
        means = sums / sums[_COUNT]
        ratio = spread_over_error(means[_VARIANCE], means[_SQUARED], self.size)
        return {
            "mae": means[_ABSOLUTE],
            "rmse": np.sqrt(means[_SQUARED]),
            "bias": means[_ERROR],
            "crps": means[_FAIR],
            "spread_skill": ratio if self.size > 1 else None,
            "within_tolerance": None if self.tolerance is None else means[_WITHIN],
            "count": sums[_COUNT].astype(np.int64),
        }


class _Covariances:
    """Per-point sums of a reference series and of its products with each source's error."""

    def __init__(self, points: int) -> None:
        self.total, self.squares = np.zeros((2, points))
        self.products: dict[str, Floats] = defaultdict(lambda: np.zeros(points))

    def add(self, reference: Floats, errors: dict[str, Floats]) -> None:
        reference = reference.astype(np.float64)
        _add_samples(self.total, reference)
        _add_samples(self.squares, reference * reference)
        for name, error in errors.items():
            _add_samples(self.products[name], reference * error)

    def compare(self, name: str, sums: _Sums, *, pooled: bool) -> tuple[float, float]:
        """Correlation of the mean with the reference, and the members' variance over the reference's.

        Both are about the overall means if `pooled`, else about each point's means over time.
        """
        rows = np.array([*sums.by_point[[_COUNT, _ERROR, _SQUARED]], self.total, self.squares, self.products[name]])
        count, error, squared, total, squares, products = rows.sum(axis=1) if pooled else rows
        count = np.maximum(count, 1)
        theirs, shared = np.sum(squares - total**2 / count), np.sum(products - total * error / count)
        own = theirs + 2 * shared + np.sum(squared - error**2 / count)
        if theirs <= 1e-13 * np.sum(squares):
            return np.nan, np.nan
        within_ensemble = sums.by_point[_VARIANCE].sum() * (sums.size - 1) / sums.size
        correlation = (theirs + shared) / np.sqrt(own * theirs) if own > 1e-5 * theirs else np.nan
        return float(np.clip(correlation, -1, 1)), float((own + within_ensemble) / theirs)


class ErrorTally:
    def __init__(self, quantity: Quantity, setting: Setting, points: int, point_groups: Groups) -> None:
        self.setting, self.point_groups = setting, point_groups
        self.sums: dict[str, _Sums] = defaultdict(lambda: _Sums(len(setting), points, quantity.tolerance))
        self.values, self.anomalies = _Covariances(points), _Covariances(points)
        self.missing: Counter[str] = Counter()
        self.missing_truth = self.masked = self.scored = 0

    def add(self, slab: Slab) -> None:
        errors = {name: forecast.mean - slab.truth for name, forecast in slab.forecasts.items()}
        for name, forecast in slab.forecasts.items():
            self.sums[name].add(slab, forecast, errors[name])
        self.values.add(slab.truth, errors)
        if CLIMATOLOGY in errors:
            self.anomalies.add(-errors[CLIMATOLOGY], errors)
        self.missing.update(slab.missing)
        self.missing_truth += slab.missing_truth
        self.scored += int(np.count_nonzero(slab.valid))
        self.masked += int(np.count_nonzero(~slab.valid))

    def maps(self, name: str) -> Scores:
        """A source's scores at each point."""
        return self.sums[name].summary(self.sums[name].by_point)

    def scores(self) -> dict[str, Scores]:
        resampled = {name: self._resampled(sums) for name, sums in self.sums.items()}
        return {
            name: {**self._overall(name, sums), "skill": self._skill(name, resampled), "by": self._breakdown(sums)}
            for name, sums in self.sums.items()
        }

    def _overall(self, name: str, sums: _Sums) -> Scores:
        total, scored = sums.by_sample.sum(axis=1), sums.by_sample[:, sums.by_sample[_COUNT] > 0]
        pearson, variance_ratio = self.values.compare(name, sums, pooled=True)
        anomalies = self.anomalies if CLIMATOLOGY in self.sums else self.values
        anomaly_correlation, anomaly_variance_ratio = anomalies.compare(name, sums, pooled=CLIMATOLOGY in self.sums)
        field_rmse = np.sqrt(scored[_MEMBER_SQUARED] / scored[_COUNT]).sum() / scored.shape[1]
        return {
            **sums.summary(total),
            "members": sums.size,
            "missing": self.missing[name],
            "mean_field_rmse": None if self.setting.grid.is_point else field_rmse,
            "crps_ordinary": total[_ORDINARY] / total[_COUNT],
            "spread": np.sqrt(total[_VARIANCE] / total[_COUNT]) if sums.size > 1 else None,
            "tolerance": sums.tolerance,
            "pearson": pearson,
            "anomaly_correlation": anomaly_correlation,
            "variance_ratio": variance_ratio,
            "anomaly_variance_ratio": anomaly_variance_ratio,
        }

    def _breakdown(self, sums: _Sums) -> Scores:
        return {
            kind: {
                label: sums.summary(table[:, positions].sum(axis=1))
                for label, positions in labels.items()
                if table[_COUNT, positions].any()
            }
            for groups, table in ((self.setting.sample_groups, sums.by_sample), (self.point_groups, sums.by_point))
            for kind, labels in groups.items()
            if any(map(len, labels.values()))
        }

    def _resampled(self, sums: _Sums) -> dict[str, Floats]:
        """Totals whose ratio between two sources is that of their scores, since all share one mask."""
        mae, squared, crps = (
            self.setting.bootstrap.totals(np.bincount(self.setting.time_of_sample, sums.by_sample[term]))
            for term in (_ABSOLUTE, _SQUARED, _FAIR)
        )
        return {"mae": mae, "rmse": np.sqrt(squared), "crps": crps}

    def _skill(self, name: str, resampled: dict[str, dict[str, Floats]]) -> Scores:
        """The model against every other source, and other forecasts against the baselines."""
        scored_times = np.unique(self.setting.time_of_sample[self.sums[name].by_sample[_COUNT] > 0]).size
        return {
            other: {
                score: self.setting.bootstrap.skill(resampled[name][score], totals, scored_times)
                for score, totals in theirs.items()
            }
            for other, theirs in resampled.items()
            if other != name and name not in (*BASELINES, TRUTH) and (name == MODEL or other in BASELINES)
        }
