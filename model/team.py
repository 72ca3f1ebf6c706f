"""The processes of one `paddle.distributed.launch`. A lone process is a team of one, and never loads Paddle here."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Floats
from .device import import_paddle

Item = TypeVar("Item")


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Paddle's sockets fail on a signal, so one to stop is kept from this thread, and from any that it starts here."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _arrivals(more: int) -> int:
    """How many times ranks have come to wait, after adding to that."""
    paddle = import_paddle()
    with _undisturbed():
        if not paddle.distributed.is_initialized():
            paddle.distributed.init_parallel_env()
        return int(paddle.base.core.create_or_get_global_tcp_store().add("kmcast_arrivals", more))


@dataclass(frozen=True)
class Team:
    """Every rank must make the same calls, in the same order. The leader alone writes files."""

    rank: int = 0
    size: int = 1

    @classmethod
    def launched(cls) -> "Team":
        """As the launcher describes it, whether or not its ranks have met."""
        return cls(int(os.environ.get("PADDLE_TRAINER_ID", 0)), int(os.environ.get("PADDLE_TRAINERS_NUM", 1)))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def wait(self) -> None:
        """Until every rank is here, however long that takes: gloo's collectives give up after 30 s."""
        if self.size == 1:
            return
        everyone, pause = -(-_arrivals(1) // self.size) * self.size, 1e-4
        while _arrivals(0) < everyone:
            time.sleep(pause := min(1.2 * pause, 0.05))

    def gathered(self, item: Item, *, in_step: bool = False) -> list[Item]:
        """Each rank's item, in the ranks' order. Ranks that are `in_step` skip the wait, which takes 0.1 s."""
        if self.size == 1:
            return [item]
        if not in_step:
            self.wait()
        items = list[Item]()
        with _undisturbed():
            import_paddle().distributed.all_gather_object(items, item)
        return items

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        if not self.leads:
            self.wait()
        yield
        if self.leads:
            self.wait()

    def shared(self, count: int, work: Callable[[slice], Floats]) -> Floats:
        """`work` on all of `count` samples, which are its result's second axis, with each rank doing a stretch."""
        if self.size == 1:
            return work(slice(0, count))
        start, stop = list(pairwise(count * rank // self.size for rank in range(self.size + 1)))[self.rank]
        parts = self.gathered(work(slice(start, stop)) if stop > start else None)
        return np.concatenate([part for part in parts if part is not None], axis=1)

    def copy_from_leader(self, parameters: Sequence[Any]) -> None:
        for parameter in parameters if self.size > 1 else ():
            import_paddle().distributed.broadcast(parameter, src=0)

    def average_gradients(self, parameters: Sequence[Any]) -> None:
        """The route that `paddle.DataParallel` prescribes for Python operators, such as the CPU kernels."""
        if self.size > 1:
            from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients

            with _undisturbed():
                fused_allreduce_gradients(list(parameters), None)


ALONE = Team()
