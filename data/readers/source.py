"""What the reader of a format reports about one file, without reading its fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ...core.arrays import Floats, Indices
from ...core.grid import Grid

GREGORIAN = "proleptic_gregorian"


class Selection(NamedTuple):
    members: Indices
    samples: Indices
    rows: Indices
    columns: Indices

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self))


class Layer(Protocol):
    """One variable at one level."""

    def read(self, selection: Selection) -> Floats:
        """A new float32 array over the selection's four axes, in our units, NaN where missing."""


@dataclass(frozen=True, slots=True)
class Times:
    """Seconds since 1970 in `calendar`, one a sample."""

    valid: Indices
    start: Indices | None = None
    calendar: str = GREGORIAN


@dataclass(slots=True)
class Source:
    """Layers of one file that share a grid, times and members. Static layers have no times."""

    path: Path
    grid: Grid
    layers: dict[str, Layer]
    times: Times | None = None
    members: tuple[Any, ...] = (0,)
    has_member_axis: bool = False
    labelled: bool = False  # the file says which member it is, though it may hold only one
    renumbered: bool = False  # its members had duplicate labels, and are counted from 0 instead
    repeats_differ: bool = False  # equal times are overlapping forecasts whose starts were not saved
    unusable: dict[str, Indices] = field(default_factory=dict)  # the reason -> samples to drop
    columns: Indices | None = None  # the stored column of each of the grid's, where they were reordered
    x_decreases: bool = False  # the projection's x runs against the columns


@dataclass
class Contents:
    sources: list[Source]
    holds: list[str]  # in the file's own words, for messages
    attrs: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # a variable that is there -> why it cannot be read
    withheld: dict[str, str] = field(default_factory=dict)  # the same, but an error only if asked for by name
    guesses: dict[str, str] = field(default_factory=dict)  # a variable -> what had to be assumed
    others: dict[str, dict[str, str]] = field(default_factory=dict)  # a variable that we do not know -> its attributes
