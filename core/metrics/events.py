"""Scores of threshold events, from a table of how many members forecast an event and whether it happened."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, Indices
from .ensemble import count_members
from .structure import window_sums


@dataclass(frozen=True)
class Event:
    threshold: float
    above: bool = True

    def occurs(self, values: Array) -> Array:
        return np.asarray(values >= self.threshold if self.above else values <= self.threshold)

    def __str__(self) -> str:
        return f"{'>=' if self.above else '<='}{self.threshold:g}"


def event_table(forecast: Array, observed: Array) -> Indices:
    """Counts by members with the event (0..N) and by whether it was observed (0, 1)."""
    cells = count_members(forecast).astype(np.intp) * 2 + observed
    return np.bincount(cells.ravel(), minlength=2 * len(forecast) + 2).reshape(-1, 2)


def contingency_scores(table: Indices) -> dict[str, float]:
    """POD, FAR, CSI and ETS. Each member counts as a forecast of its own: the mean would miss rare events."""
    share = np.linspace(0, 1, len(table))
    false_alarms, hits = share @ table
    observed, total = table[:, 1].sum(), table.sum()
    forecast = hits + false_alarms
    chance = forecast * observed / total
    return {
        "pod": hits / observed,
        "far": false_alarms / forecast,
        "csi": hits / (observed + false_alarms),
        "ets": (hits - chance) / (observed + false_alarms - chance),
        "frequency": forecast / total,
        "observed_frequency": observed / total,
    }


def brier_scores(table: Indices) -> dict[str, float]:
    """The Brier score of the members' share, and its fair form (Ferro 2014)."""
    share, cases = np.linspace(0, 1, len(table)), table / table.sum()
    brier = share**2 @ cases[:, 0] + (1 - share) ** 2 @ cases[:, 1]
    return {"brier": brier, "fair_brier": brier - (share * (1 - share)) @ cases.sum(axis=1) / max(len(table) - 2, 1)}


def reliability(table: Indices, bins: int = 11) -> dict[str, Array]:
    """Observed frequency against forecast probability, with the number of cases behind each."""
    share = np.linspace(0, 1, len(table))
    which, cases = np.rint(share * (bins - 1)).astype(int), table.sum(axis=1)
    count, probability, observed = (np.bincount(which, weights) for weights in (cases, share * cases, table[:, 1]))
    used = count > 0
    return {
        "probability": probability[used] / count[used],
        "observed": observed[used] / count[used],
        "count": count[used],
    }


def neighbourhood_counts(occurs: Array, width: int) -> Floats:
    """Points with the event in each whole `width` × `width` window."""
    return window_sums(occurs.astype(np.uint16 if width < 256 else np.int64), width).astype(np.float32)


def fss_sums(forecast: Floats, observed: Floats) -> Floats:
    """Numerator and denominator of the fractions skill score (Roberts and Lean 2008), from neighbourhood counts."""
    products = (forecast * observed, forecast * forecast, observed * observed)
    both, own, theirs = (product.sum(axis=(-2, -1)).sum(dtype=np.float64) for product in products)
    return np.array([2 * both, own + theirs])
