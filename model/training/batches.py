"""Training batches, each a function of the seed and its number, so that a resumed run sees the same ones."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import cached_property, lru_cache
from itertools import count
from typing import TypeVar

import numpy as np

from ...core.arrays import Floats, Indices, Window
from ...core.config.schema import Config
from ..engines.tiling import pad
from ..methods.base import Batch, Draws
from ..store import Model
from ..task import WHOLE
from .samples import DiskArray, Samples

Item = TypeVar("Item")
_CORNERS = 1  # a stream of random numbers
_SMALL_PATCH = 64 * 64
_MOST_PREPARED_VALUES = 2**28


@lru_cache(4)
def _epoch_order(seed: int, epoch: int, size: int) -> Indices:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


class Batches:
    def __init__(self, model: Model, samples: Samples, config: Config) -> None:
        self.model, self.samples, self.options, self.seed = model, samples, config.datasets.train, config.seed
        self.with_truth = any(astuple(config.train.loss))
        self.patch = np.minimum(self.options.patch, model.task.fine.shape)
        self.clock = model.task.clock(samples.moments)

    @cached_property
    def _prepared(self) -> DiskArray | None:
        """Small patches cost more in Python than in arithmetic, so they are cut from whole prepared samples."""
        task, samples = self.model.task, self.samples
        shape = samples.training, len(task.channels) + len(task.targets), *task.fine.shape
        if self.patch.prod() > _SMALL_PATCH or np.prod(shape) > _MOST_PREPARED_VALUES:
            return None
        prepared = DiskArray(samples.folder, shape)
        for sample in range(samples.training):
            prepared.write(sample, self._case(sample, WHOLE))
        return prepared

    @property
    def points(self) -> int:
        """That go through the network in a step."""
        return self.options.batch_size * int(self.patch.prod())

    def _sample_at(self, position: int) -> int:
        epoch, index = divmod(position, self.samples.training)
        return int(_epoch_order(self.seed, epoch, self.samples.training)[index]) if self.options.use_shuffle else index

    def draws(self, number: int, part: int = 0, parts: int = 1) -> Draws:
        size = self.options.batch_size
        return Draws((self.seed, 1, number), range(size * part // parts, size * (part + 1) // parts), size)

    def places(self, draws: Draws) -> list[tuple[int, Window]]:
        """Each row's sample and patch."""
        height, width = self.patch.tolist()
        # Drawing past the edges and clipping shows the border points to the network more often.
        room, overhang = self.model.task.fine.shape - self.patch, self.patch // 4
        corners = draws.each(lambda rng, count: rng.integers(-overhang, room + overhang + 1, (count, 2)), _CORNERS)
        return [
            (self._sample_at(draws.key[-1] * draws.total + row), (slice(top, top + height), slice(left, left + width)))
            for row, (top, left) in zip(draws.rows, corners.clip(0, room).tolist(), strict=True)
        ]

    def _case(self, sample: int, window: Window) -> Floats:
        """The condition's channels and then the target's."""
        task, samples = self.model.task, self.samples
        regressed = samples.regressed[sample, :, *window] if task.uses_regression else None
        analysis = samples.analysis(sample, slice(None), *window)
        condition, base = task.condition(samples.coarse[sample], self.clock[sample], window, regressed, analysis)
        return np.concatenate([condition, (samples.fine[sample, :, *window] - base) / task.scale(window)])

    def pairs(self, draws: Draws) -> tuple[Floats, Floats]:
        """The conditions and the targets."""
        prepared, network = self._prepared.view() if self._prepared else None, self.model.architecture
        cases = [
            self._case(sample, window) if prepared is None else prepared[sample, :, *window]
            for sample, window in self.places(draws)
        ]
        padded = pad(np.stack(cases), network.multiple)
        return padded[:, : -network.outputs], padded[:, -network.outputs :]

    def __call__(self, number: int, part: int = 0, parts: int = 1) -> Batch:
        """One of the equal parts of a batch."""
        draws = self.draws(number, part, parts)
        batch = self.model.method.batch(draws, *self.pairs(draws))
        if self.with_truth:
            places, fine = self.places(draws), self.samples.fine
            batch["truth"] = np.stack([fine[sample, :, *window] for sample, window in places])
            batch["scale"] = np.stack([self.model.task.scale(window) for _, window in places])
        return batch


def prefetch(make: Callable[[int], Item], first: int, workers: int) -> Generator[Item, None, None]:
    """`make(first)`, `make(first + 1)` and so on, made ahead in threads if there are workers."""
    if not workers:
        yield from map(make, count(first))
    with ThreadPoolExecutor(workers) as pool:
        ahead = deque(pool.submit(make, number) for number in range(first, first + workers))
        for number in count(first + workers):
            ahead.append(pool.submit(make, number))
            yield ahead.popleft().result()
