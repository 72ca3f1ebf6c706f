"""Training batches, each a function of the seed and its number, so that a resumed run sees the same ones."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count
from typing import TypeVar

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.config.schema import TrainData
from ..engines.tiling import pad
from ..methods.base import Batch
from ..store import Model
from ..task import wind_axis
from .samples import Samples

Item = TypeVar("Item")


@lru_cache(4)
def _epoch_order(seed: int, epoch: int, size: int) -> Indices:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


class Batches:
    def __init__(self, model: Model, samples: Samples, options: TrainData, seed: int, mirror: bool) -> None:
        self.model, self.samples, self.options, self.seed, self.mirror = model, samples, options, seed, mirror
        task = model.task
        self.patch = np.minimum(options.patch, task.fine.shape)
        self.clock = task.clock(samples.moments)
        axes = np.array([axis for _, axis in task.channels] + [wind_axis(name) for name in task.targets])
        self.signs = [np.where(axes == axis, np.float32(-1), np.float32(1))[:, None, None] for axis in "vu"]

    def _sample_at(self, position: int) -> int:
        epoch, index = divmod(position, self.samples.training)
        return int(_epoch_order(self.seed, epoch, self.samples.training)[index]) if self.options.use_shuffle else index

    def pairs(self, rng: np.random.Generator, number: int) -> tuple[Floats, Floats]:
        """The conditions and targets of a batch."""
        task, size = self.model.task, self.options.batch_size
        coarse, fine, regressed = self.samples.coarse, self.samples.fine, self.samples.regressed
        # Drawing past the edges and clipping shows the border points to the network more often.
        room, overhang = task.fine.shape - self.patch, self.patch // 4
        corners = rng.integers(-overhang, room + overhang + 1, (size, 2)).clip(0, room)
        flips = rng.random((size, 2)) < 0.5 * self.mirror
        cases = np.empty((size, len(self.signs[0]), *self.patch), np.float32)
        split = len(task.channels)
        for case, position, (top, left), flip in zip(
            cases, count(number * size), corners.tolist(), flips, strict=False
        ):
            sample, window = (
                self._sample_at(position),
                (slice(top, top + self.patch[0]), slice(left, left + self.patch[1])),
            )
            guess = regressed[sample, :, *window] if task.uses_regression else None
            case[:split], base = task.condition(coarse[sample], self.clock[sample], guess, window)
            case[split:] = (fine[sample, :, *window] - base) / task.scale(window)
            for axis in np.flatnonzero(flip):
                case[:] = np.flip(case, axis + 1) * self.signs[axis]
        cases = pad(cases, self.model.architecture.multiple)
        return cases[:, :split], cases[:, split:]

    def __call__(self, number: int, parts: int = 1) -> list[Batch]:
        rng = np.random.default_rng([self.seed, 1, number])
        conditions, targets = (np.split(values, parts) for values in self.pairs(rng, number))
        return [self.model.method.batch(rng, *part) for part in zip(conditions, targets, strict=True)]


def prefetch(make: Callable[[int], Item], first: int, workers: int) -> Iterator[Item]:
    """`make(first)`, `make(first + 1)` and so on, made ahead in threads if there are workers."""
    if not workers:
        yield from map(make, count(first))
    with ThreadPoolExecutor(workers) as pool:
        ahead = deque(pool.submit(make, number) for number in range(first, first + workers))
        for number in count(first + workers):
            ahead.append(pool.submit(make, number))
            yield ahead.popleft().result()
