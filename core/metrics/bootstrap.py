"""Skill against a baseline, with an interval that respects correlation in time."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from ..arrays import Array, Floats

FEWEST_BLOCKS = 4
RESAMPLES = 1000


def default_block_length(times: int, times_a_day: float) -> int:
    """The longer of two days and the square root of the record; less, down to two times, to get four blocks."""
    return max(2, min(max(math.isqrt(times), round(2 * times_a_day)), times // FEWEST_BLOCKS))


class BlockBootstrap:
    """Circular block resamples of a series of valid times, the same for every source, so comparisons are paired."""

    def __init__(self, times: int, block_length: int) -> None:
        self.block_length = min(block_length, times)
        self.starts = np.random.default_rng(0).integers(times, size=(RESAMPLES, times // self.block_length))

    def totals(self, sums: Array) -> Floats:
        """The total of a series of sums, followed by its total in each resample."""
        block_sums = np.sum([np.roll(sums, -offset) for offset in range(self.block_length)], axis=0)
        return np.concatenate([[sums.sum()], block_sums[self.starts].sum(axis=1)])

    def skill(self, own: Floats, baseline: Floats, scored_times: int) -> dict[str, float]:
        """`1 - own / baseline` with its 95% interval, from `totals`. Under four blocks give no interval."""
        skills = 1 - own / baseline
        value, resampled = skills[0], skills[1:][np.isfinite(skills[1:])]
        blocks = scored_times // self.block_length
        if blocks < FEWEST_BLOCKS or len(resampled) < RESAMPLES / 2:
            return {"value": value, "low": math.nan, "high": math.nan}
        # Percentiles of few blocks are too narrow: widen them as Student's t widens a normal interval.
        widening = stdtrit(blocks - 1, 0.975) / ndtri(0.975) * math.sqrt(blocks / (blocks - 1))
        low, high = value + widening * (np.quantile(resampled, [0.025, 0.975]) - value)
        return {"value": value, "low": low, "high": min(high, 1.0)}
