"""Noise keyed by seed, member, time and position, so that no result depends on how the work is divided."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats, Indices, Window
from ..core.times import DAY

_NEGLIGIBLE = 0.1  # weights below this carry 1% of the variance


@dataclass(frozen=True)
class KeyedNoise:
    """Standard normal fields, white in space, with a lag-one `correlation` at intervals of `time_step` seconds.

    Independent fields sit at knots one time step apart. The noise at any time is a fixed weighted sum of the
    knots before it: an autoregression written out as a filter, which needs no state.
    """

    seed: int
    shape: tuple[int, int, int]
    time_step: int
    correlation: float
    phase: int = 0  # of the knots, in seconds

    def _knot_weights(self, second: int) -> dict[int, float]:
        taps = 1 + (int(np.log(_NEGLIGIBLE) / np.log(self.correlation)) if self.correlation > 0 else 0)
        knot, past = divmod(second - self.phase, self.time_step or 1)
        share = past / self.time_step if 0 < self.time_step < DAY else 0.0  # a day is the same at any time stamp
        weights = np.convolve(self.correlation ** np.arange(taps), [share, 1 - share])
        weights /= np.linalg.norm(weights)
        return {knot + 1 - lag: float(weight) for lag, weight in enumerate(weights) if weight}

    def __call__(self, members: Indices, seconds: Indices, window: Window, stream: int = 0) -> Floats:
        """One field for each pair of member and time. Each `stream` is independent of the others."""
        users = defaultdict(list)
        for row, (member, second) in enumerate(zip(members.tolist(), seconds.tolist(), strict=True)):
            for knot, weight in self._knot_weights(second).items():
                users[member, knot].append((row, weight))
        noise = np.zeros((len(members), *np.broadcast_to(0, self.shape)[:, *window].shape), np.float32)
        for member, knot in sorted(users):
            key = np.random.SeedSequence(self.seed, spawn_key=(member, stream, abs(knot), int(knot < 0)))
            white = np.random.Generator(np.random.SFC64(key)).standard_normal(self.shape, np.float32)[:, *window]
            for row, weight in users[member, knot]:
                noise[row] += weight * white
        return noise
