"""The distribution of each source's values, all members pooled, beside the truth's."""

from collections import defaultdict

import numpy as np

from ...metrics.distribution import Histogram, kl_divergence
from ..slab import TRUTH, Scores, Slab

LEVELS = np.array([0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999])


def compare_histograms(histograms: dict[str, Histogram], truth: Histogram) -> dict[str, Scores]:
    """Moments and quantiles of each, and how far those of the forecasts lie from the truth's."""
    labels, true_quantiles = [f"{level:g}" for level in LEVELS], truth.quantiles(LEVELS)
    scores: dict[str, Scores] = {}
    for name, histogram in histograms.items():
        quantiles = histogram.quantiles(LEVELS)
        scores[name] = {
            "mean": histogram.mean,
            "std": histogram.std,
            "quantiles": dict(zip(labels, quantiles, strict=True)),
        }
        if histogram is not truth:
            errors = dict(zip(labels, quantiles - true_quantiles, strict=True))
            divergence = kl_divergence(histogram, truth)
            scores[name] |= {"quantile_errors": errors, "p99_error": errors["0.99"], "kl_divergence": divergence}
    return scores


class DistributionTally:
    """At stations the truth is not described: the gridded truth, which is a forecast there, has its name."""

    def __init__(self, *, describes_truth: bool) -> None:
        self.describes_truth, self.truth = describes_truth, Histogram()
        self.histograms: dict[str, Histogram] = defaultdict(Histogram)

    def add(self, slab: Slab) -> None:
        self.truth.add(slab.present(slab.truth))
        for name, source in slab.forecasts.items():
            self.histograms[name].add(slab.present(source.members))

    def scores(self) -> dict[str, Scores]:
        return compare_histograms(self.histograms | ({TRUTH: self.truth} if self.describes_truth else {}), self.truth)
