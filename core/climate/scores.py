"""Scores of climates against a true one. Each is taken point by point, and then averaged over the points."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..grid import Grid
from ..metrics.extremes import FEWEST_YEARS, gev_levels
from ..metrics.spectra import band_power, log_spectral_distance, radial_spectrum
from ..verification.slab import MODEL, Scores
from .record import FieldTally, Series
from .statistics import correlation, direction_distance, mean, quantile_error, quantiles, trend

SHOWN_LEVELS = np.array([0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999])
SPEED_EDGES = (2.0, 4.0, 6.0, 9.0, 12.0)
_WHOLE_YEAR = 0.9  # of the values in the fullest year


class _Climate:
    """One variable of one source."""

    def __init__(self, series: Series, name: str) -> None:
        self.series, self.values, self.pooled = series, series.values[name], series.pooled(name)
        self.quantiles, self.shown = quantiles(self.pooled), quantiles(self.pooled, SHOWN_LEVELS)

    @cached_property
    def monthly(self) -> Floats:
        """(point, month), NaN in months that are not held."""
        parts = (self.values[..., self.series.months == month] for month in range(1, 13))
        return np.stack([mean(part.reshape(len(part), -1), 1) for part in parts], axis=1)

    @cached_property
    def whole_years(self) -> Indices:
        years, counts = np.unique(self.series.years, return_counts=True)
        held = np.array([np.isfinite(self.values[..., self.series.years == year]).any() for year in years])
        return np.asarray(years[held & (counts >= _WHOLE_YEAR * counts.max())])

    def annual_means(self) -> Floats:
        """From anomalies, so that a station or a season with gaps makes no trend."""
        anomalies = self.values - self.monthly[:, None, self.series.months - 1].astype(np.float32)
        return np.array([mean(anomalies[..., self.series.years == year]) for year in self.whole_years]) + mean(
            self.monthly
        )

    def return_levels(self, periods: list[float]) -> Scores:
        """Of the first member, at the points that are known nearly throughout each year."""
        years = [self.values[:, 0, self.series.years == year] for year in self.whole_years]
        if len(years) < FEWEST_YEARS or len(np.unique(self.series.months)) < 12:
            return {}
        full = np.all([np.isfinite(year).mean(axis=1) >= _WHOLE_YEAR for year in years], axis=0)
        maxima = np.stack([np.fmax.reduce(year[full], axis=1) for year in years], axis=1)
        levels = mean(gev_levels(maxima[np.ptp(maxima, axis=1) > 0], np.array(periods)), 0)
        return {f"return_level_{period:g}": level for period, level in zip(periods, levels, strict=True)}

    def describe(self, periods: list[float]) -> Scores:
        annual, cycle = self.annual_means(), mean(self.monthly, 0)
        return {
            "mean": mean(self.monthly),
            "std": mean(np.sqrt(mean(np.square(self.pooled - mean(self.pooled, 1)[:, None]), 1))),
            **trend(self.whole_years, annual),
            **self.return_levels(periods),
            "quantiles": {f"{level:g}": value for level, value in zip(SHOWN_LEVELS, mean(self.shown, 0), strict=True)},
            "by": {
                "month": {str(at + 1): {"mean": cycle[at]} for at in np.flatnonzero(np.isfinite(cycle))},
                "year": {str(year): {"mean": value} for year, value in zip(self.whole_years, annual, strict=True)},
            },
        }

    def errors(self, true: "_Climate") -> Scores:
        monthly = self.monthly - true.monthly
        bias, tails = mean(monthly, 1), mean(self.shown - true.shown, 0)
        return {
            "bias": mean(bias),
            "mean_field_rmse": np.sqrt(mean(bias**2)),
            "seasonal_cycle_rmse": np.sqrt(mean(np.square(monthly - bias[:, None]))),
            "quantile_error": mean(quantile_error(self.quantiles, true.quantiles)),
            "p99_error": tails[-2],
            "p999_error": tails[-1] if min(self.pooled.shape[1], true.pooled.shape[1]) >= 1000 else None,
        }


def _joint(own: Series, true: Series) -> Scores:
    winds = [{name: series.pooled(name) for name in ("u10", "v10")} for series in (own, true)]
    correlations = [correlation(wind["u10"], wind["v10"]) for wind in winds]
    found = {"uv_correlation": mean(correlations[0])}
    if own is not true:
        found["uv_correlation_error"] = mean(np.abs(correlations[0] - correlations[1]))
        found["direction_distance"] = mean(direction_distance(winds[0], winds[1]))
        found["joint_distance"] = mean(direction_distance(winds[0], winds[1], SPEED_EDGES))
    return found


def compare(sources: Mapping[str, Series], truth: str, periods: list[float]) -> Scores:
    """{source: {variable: scores}}. The source called `truth` is described, and the others are scored against it."""
    scores: Scores = {source: {} for source in sources}
    for name in sources[truth].values:
        true = _Climate(sources[truth], name)
        for source, series in sources.items():
            if name in series.values and name in sources[MODEL].values:
                own = true if source == truth else _Climate(series, name)
                found = scores[source][name] = own.describe(periods) | ({} if own is true else own.errors(true))
                if name == "speed" and all({"u10", "v10"} <= set(each.values) for each in (series, sources[truth])):
                    found |= _joint(series, sources[truth])
        for source in sources.keys() - {MODEL, truth}:
            if (found := scores[source].get(name)) and found["quantile_error"] > 0:
                found["removed_by_model"] = 1 - scores[MODEL][name]["quantile_error"] / found["quantile_error"]
    return scores


def spectral_scores(own: FieldTally, true: FieldTally, name: str, grid: Grid) -> Scores:
    if (power := own.power(name)) is None or (true_power := true.power(name)) is None:
        return {}
    wavenumber, density = radial_spectrum(power, grid.shape[1], grid.spacing_km)
    distance = log_spectral_distance(*(band_power(each, grid.shape[1]) for each in (power, true_power)))
    return {
        "spectrum": {"wavelength": 1 / wavenumber, "density": density},
        "spectral_distance": None if own is true else distance,
    }
