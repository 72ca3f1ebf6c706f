"""Training batches, each a function of the seed and its number, so that a resumed run sees the same ones."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count
from typing import TypeVar

import numpy as np

from ...core.arrays import Floats, Indices, Window
from ...core.config.schema import TrainData
from ..engines.tiling import pad
from ..methods.base import Batch
from ..store import Model
from ..task import WHOLE
from .samples import DiskArray, Samples

Item = TypeVar("Item")
_SMALL_PATCH = 64 * 64
_MOST_PREPARED_VALUES = 2**28


@lru_cache(4)
def _epoch_order(seed: int, epoch: int, size: int) -> Indices:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


class Batches:
    def __init__(self, model: Model, samples: Samples, options: TrainData, seed: int) -> None:
        self.model, self.samples, self.options, self.seed = model, samples, options, seed
        task = model.task
        self.patch = np.minimum(options.patch, task.fine.shape)
        self.clock = task.clock(samples.moments)
        self.prepared = None
        shape = samples.training, model.architecture.inputs, *task.fine.shape
        # Small patches cost more in Python than in arithmetic, so they are cut from whole prepared samples.
        if self.patch.prod() <= _SMALL_PATCH and np.prod(shape) <= _MOST_PREPARED_VALUES:
            self.prepared = DiskArray(samples.folder, shape)
            for sample in range(samples.training):
                self.prepared.write(sample, self._case(sample, WHOLE))

    def _sample_at(self, position: int) -> int:
        epoch, index = divmod(position, self.samples.training)
        return int(_epoch_order(self.seed, epoch, self.samples.training)[index]) if self.options.use_shuffle else index

    def _case(self, sample: int, window: Window) -> Floats:
        """The condition's channels and then the target's."""
        task, samples = self.model.task, self.samples
        regressed = samples.regressed[sample, :, *window] if task.uses_regression else None
        condition, base = task.condition(samples.coarse[sample], self.clock[sample], regressed, window)
        return np.concatenate([condition, (samples.fine[sample, :, *window] - base) / task.scale(window)])

    def pairs(self, rng: np.random.Generator, number: int) -> tuple[Floats, Floats]:
        """The conditions and targets of a batch."""
        size, (height, width), network = self.options.batch_size, self.patch.tolist(), self.model.architecture
        # Drawing past the edges and clipping shows the border points to the network more often.
        room, overhang = self.model.task.fine.shape - self.patch, self.patch // 4
        corners = rng.integers(-overhang, room + overhang + 1, (size, 2)).clip(0, room).tolist()
        prepared, cases = self.prepared.view() if self.prepared else None, []
        for position, (top, left) in enumerate(corners, start=number * size):
            sample, window = self._sample_at(position), (slice(top, top + height), slice(left, left + width))
            cases.append(self._case(sample, window) if prepared is None else prepared[sample, :, *window])
        padded = pad(np.stack(cases), network.multiple)
        return padded[:, : -network.outputs], padded[:, -network.outputs :]

    def __call__(self, number: int, parts: int = 1) -> list[Batch]:
        rng = np.random.default_rng([self.seed, 1, number])
        conditions, targets = (np.split(values, parts) for values in self.pairs(rng, number))
        return [self.model.method.batch(rng, *part) for part in zip(conditions, targets, strict=True)]


def prefetch(make: Callable[[int], Item], first: int, workers: int) -> Generator[Item, None, None]:
    """`make(first)`, `make(first + 1)` and so on, made ahead in threads if there are workers."""
    if not workers:
        yield from map(make, count(first))
    with ThreadPoolExecutor(workers) as pool:
        ahead = deque(pool.submit(make, number) for number in range(first, first + workers))
        for number in count(first + workers):
            ahead.append(pool.submit(make, number))
            yield ahead.popleft().result()
