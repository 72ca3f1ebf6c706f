"""Calibration of ensembles, and threshold events."""

from collections import defaultdict
from typing import Any

import numpy as np

from ...metrics.ensemble import rank_counts
from ...metrics.errors import error_scores, error_sums
from ...metrics.events import (
    brier_scores,
    contingency_scores,
    event_table,
    fss_sums,
    neighbourhood_counts,
    reliability,
)
from ..quantities import Quantity
from ..slab import Scores, Slab

_NOMINAL_COVERAGES = (0.5, 0.8, 0.9)


class RankTally:
    """Rank histograms, and the coverage and width of intervals between sorted members."""

    def __init__(self) -> None:
        self.ranks: dict[str, Any] = defaultdict(int)
        self.gaps: dict[str, Any] = defaultdict(int)

    def add(self, slab: Slab) -> None:
        for name, forecast in slab.forecasts.items():
            if forecast.size > 1:
                self.ranks[name] += rank_counts(slab.present(forecast.members), slab.present(slab.truth))
                gaps = np.diff(forecast.ordered, axis=0).reshape(forecast.size - 1, len(slab.truth), -1)
                self.gaps[name] += gaps.sum(axis=2).sum(axis=1, dtype=np.float64)

    def _interval(self, name: str, wanted: float) -> Scores:
        """From the k-th lowest to the k-th highest member, which a calibrated truth hits (N+1-2k)/(N+1) of the time."""
        ranks, size = self.ranks[name], len(self.ranks[name]) - 1
        outside = int(np.clip(round((size + 1) * (1 - wanted) / 2), 1, size // 2))
        return {
            "nominal": 1 - 2 * outside / (size + 1),
            "coverage": ranks[outside:-outside].sum() / ranks.sum(),
            "width": self.gaps[name][outside - 1 : size - outside].sum() / ranks.sum(),
        }

    def scores(self) -> dict[str, Scores]:
        scores = {}
        for name, ranks in self.ranks.items():
            intervals = (self._interval(name, wanted) for wanted in _NOMINAL_COVERAGES)
            distinct = {f"{interval['nominal']:.0%}": interval for interval in intervals}
            scores[name] = {"rank_histogram": ranks / ranks.sum(), "intervals": distinct}
        return scores


class EventTally:
    """Contingency and Brier scores from all members; FSS, in the given neighbourhoods, from the first.

    The errors of the mean are those of the cases in which the truth has the event.
    """

    def __init__(self, quantity: Quantity, neighbourhoods: list[int]) -> None:
        self.events, self.tolerance, self.neighbourhoods = quantity.events, quantity.tolerance, neighbourhoods
        self.tables: dict[str, Any] = defaultdict(lambda: defaultdict(int))
        self.errors: dict[tuple[object, ...], Any] = defaultdict(int)
        self.fractions: dict[tuple[object, ...], Any] = defaultdict(int)

    def add(self, slab: Slab) -> None:
        for event in self.events:
            observed = slab.masked(event.occurs(slab.truth))
            observed_counts = {width: neighbourhood_counts(observed, width) for width in self.neighbourhoods}
            cases = np.flatnonzero(observed)
            for name, forecast in slab.forecasts.items():
                errors = forecast.mean.take(cases) - slab.truth.take(cases)
                self.errors[name, event] += error_sums(errors, self.tolerance)
                occurs = slab.masked(event.occurs(forecast.members))
                self.tables[name][event] += event_table(slab.present(occurs), slab.present(observed))
                for width, theirs in observed_counts.items():
                    self.fractions[name, event, width] += fss_sums(neighbourhood_counts(occurs[0], width), theirs)

    def scores(self) -> dict[str, Scores]:
        return {
            name: {
                "events": {
                    str(event): {
                        **contingency_scores(table),
                        **brier_scores(table),
                        **error_scores(self.errors[name, event]),
                        "fss": {
                            str(width): np.divide(*self.fractions[name, event, width]) for width in self.neighbourhoods
                        },
                        "reliability": reliability(table),
                    }
                    for event, table in tables.items()
                }
            }
            for name, tables in self.tables.items()
        }
