"""The unit of work: one variable, over a few samples, from every source."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import xarray as xr

from ..arrays import Array, Floats, Indices
from ..metrics.ensemble import sort_members

Source = Callable[[Indices], xr.Dataset]  # the loaded fields at those sample positions
Scores = dict[str, Any]
MODEL, TRUTH, BILINEAR, CLIMATOLOGY = "model", "truth", "bilinear", "climatology"
BASELINES = (BILINEAR, "regression", CLIMATOLOGY, "raw")


@dataclass(eq=False)
class Ensemble:
    """Members as (member, sample, *points), with what several tallies need of them computed once."""

    members: Floats

    @property
    def size(self) -> int:
        return len(self.members)

    @property
    def first(self) -> Floats:
        return np.asarray(self.members[0])

    @cached_property
    def mean(self) -> Floats:
        return self.first if self.size == 1 else np.asarray(self.members.mean(axis=0))

    @cached_property
    def variance(self) -> Floats:
        """Unbiased; zero for one member."""
        return np.asarray(sum(np.square(member - self.mean) for member in self.members) / max(self.size - 1, 1))

    @cached_property
    def ordered(self) -> Floats:
        return sort_members(self.members)


class Slab:
    """A point that any source lacks is masked in all: it is zero everywhere, and false in `valid`."""

    def __init__(self, positions: Indices, forecasts: dict[str, Floats], truth: Floats) -> None:
        self.positions = positions
        self.components: list[Slab] = []  # of a speed: u and v
        self.coarse: Floats | None = None  # the input, on its own grid
        self.valid: Array = np.isfinite(truth)
        self.missing_truth = truth.size - int(np.count_nonzero(self.valid))
        self.missing: dict[str, int] = {}
        for name, members in forecasts.items():
            present = np.isfinite(members).all(axis=0)
            self.missing[name] = truth.size - int(np.count_nonzero(present))
            self.valid &= present
        self.complete = bool(self.valid.all())
        self.truth = self.masked(truth)
        self.forecasts = {name: Ensemble(self.masked(members)) for name, members in forecasts.items()}

    def masked(self, values: Array, fill: float = 0) -> Array:
        return values if self.complete else np.where(self.valid, values, values.dtype.type(fill))

    def present(self, values: Array) -> Array:
        """The valid values, with samples and points as one last axis."""
        return values.reshape(*values.shape[: -self.valid.ndim], -1) if self.complete else values[..., self.valid]

    def everyone(self) -> Iterator[tuple[str, Ensemble]]:
        """The forecasts and then the truth, for statistics that describe each source alone."""
        yield from self.forecasts.items()
        yield TRUTH, Ensemble(self.truth[None])


class Tally(Protocol):
    """Gathers sums slab by slab, so that its scores do not depend on the chunking."""

    def add(self, slab: Slab) -> None: ...

    def scores(self) -> dict[str, Scores]:
        """By source."""
        ...
