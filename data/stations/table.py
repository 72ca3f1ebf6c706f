"""A table of text, held by column, that knows each column's role and each row's line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ...core.arrays import Array
from ...core.errors import KMCastError
from .headings import STANDARD_HEIGHT, TARGET_UNITS, Heading

Record = tuple[int, list[str]]  # the number of its first line, and its cells
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as text, stored as the distinct values and each row's position among them, since most repeat."""

    path: Path
    title: str
    heading: Heading
    distinct: list[str]
    codes: Array
    lines: Array

    @property
    def cells(self) -> Array:
        return np.array(self.distinct, object)[self.codes]

    def refusal(self, row: int, problem: str) -> KMCastError:
        cell = self.distinct[self.codes[row]][:80]
        return KMCastError(f"{self.path}, line {self.lines[row]}: '{cell}' in the column '{self.title}' {problem}")

    def refusal_of(self, cell: str, problem: str) -> KMCastError:
        return self.refusal(int(np.argmax(self.codes == self.distinct.index(cell))), problem)


def read_columns(
    path: Path, titles: Sequence[str], headings: dict[int, Heading], records: Iterable[Record]
) -> dict[int, Column]:
    """The columns at the positions in `headings`. No other cell is kept, so a wide file takes little memory."""
    seen: dict[int, dict[str, int]] = {position: {} for position in headings}
    parts, records = [], iter(records)
    while batch := list(islice(records, _ROWS_AT_ONCE)):
        codes = [[known.setdefault(row[at].strip(), len(known)) for _, row in batch] for at, known in seen.items()]
        parts.append(np.array([[line for line, _ in batch], *codes], np.int32))
    if not parts:
        raise KMCastError(f"{path} has a header but no rows. Export it again, with its data.")
    lines, *columns = np.concatenate(parts, axis=1)
    return {
        at: Column(path, titles[at], heading, list(seen[at]), own, lines)
        for (at, heading), own in zip(headings.items(), columns, strict=True)
    }


@dataclass
class Table:
    path: Path
    titles: list[str]
    columns: dict[int, Column]  # by position
    preferred_height: float = STANDARD_HEIGHT
    preamble: str = ""  # the lines above the header, folded

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).codes)

    def __contains__(self, role: str) -> bool:
        return role in self._roles

    def __getitem__(self, role: str) -> Column:
        return self._roles[role]

    def get(self, role: str) -> Column | None:
        return self._roles.get(role)

    def height_error(self, heading: Heading) -> float:
        return abs(heading.height - self.preferred_height) if heading.height else 0.0

    @cached_property
    def _roles(self) -> dict[str, Column]:
        """One column a role: that nearest the preferred height, then that with the most usual heading."""
        chosen: dict[str, Column] = {}
        for column in sorted(self.columns.values(), key=lambda own: (self.height_error(own.heading), own.heading.rank)):
            role = column.heading.role
            first = chosen.setdefault(role, column)
            if first is not column and role in TARGET_UNITS and first.heading == column.heading:
                raise KMCastError(
                    f"{self.path}: both '{first.title}' and '{column.title}' could be the {role}. Remove one, or "
                    f"choose with +stations.columns.{role}=HEADING."
                )
        return chosen

    def lacks(self, what: str, role: str) -> KMCastError:
        return KMCastError(
            f"{self.path} has no column for {what}. Its headings are {', '.join(filter(None, self.titles[:30]))}. "
            f"Rename the column, or name it with +stations.columns.{role}=HEADING."
        )
