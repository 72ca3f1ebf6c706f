"""A text table as people save it: any separator, titles above the header, a row of units, totals and blank rows."""

import csv
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.arrays import Array
from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from .headings import ROLES, TARGET_UNITS, WIND_ROLES, Heading, compact, fold, interpret

log = logging.getLogger(__name__)

_SEPARATORS = (",", ";", "\t", "|", "，", " ")
_MOST_TITLE_LINES = 100
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "promedio", "合计", "总计", "平均"}
_DATE_THEN_CLOCK = re.compile(r"(\d+[-/.]\d+[-/.]\d+) +(\d\d?:\d\d)")


def read_text(path: Path, options: StationOptions) -> str:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise KMCastError(f"{path} cannot be read ({error}). Check the file, or download it again.") from None
    try:
        return data.decode(options.encoding)
    except (UnicodeError, LookupError) as error:
        raise KMCastError(
            f"{path} is not a text table in {options.encoding} ({error}). Save it as CSV in UTF-8, or set "
            "stations.encoding: gb18030 for Chinese Excel, cp1252 for western Excel, utf-16 for 'Unicode text'."
        ) from None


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
        cell = self.distinct[self.codes[row]]
        return KMCastError(f"{self.path}, line {self.lines[row]}: '{cell}' in the column '{self.title}' {problem}")

    def refusal_of(self, cell: str, problem: str) -> KMCastError:
        return self.refusal(int(np.argmax(self.codes == self.distinct.index(cell))), problem)


@dataclass
class Table:
    path: Path
    titles: list[str]
    headings: list[Heading | None]
    rows: list[list[str]]
    lines: list[int]
    preferred_height: float
    preamble: str  # the lines above the header, folded

    def __contains__(self, role: str) -> bool:
        return role in self._roles

    def __getitem__(self, role: str) -> Column:
        return self._roles[role]

    def get(self, role: str) -> Column | None:
        return self._roles.get(role)

    def height_error(self, heading: Heading) -> float:
        return abs(heading.height - self.preferred_height) if heading.height else 0.0

    def column(self, position: int) -> Column:
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(row[position].strip(), len(seen)) for row in self.rows])
        heading = self.headings[position] or Heading("")
        return Column(self.path, self.titles[position], heading, list(seen), codes, np.array(self.lines))

    @cached_property
    def _roles(self) -> dict[str, Column]:
        """One column a role: that nearest the preferred height, then that with the most usual heading."""
        found: dict[str, list[tuple[float, int, int]]] = {}
        for position, heading in enumerate(self.headings):
            if heading:
                found.setdefault(heading.role, []).append((self.height_error(heading), heading.rank, position))
        columns = {}
        for role, rivals in found.items():
            first, *others = sorted(rivals)
            if others and role in TARGET_UNITS and self.headings[first[2]] == self.headings[others[0][2]]:
                raise KMCastError(
                    f"{self.path}: both '{self.titles[first[2]]}' and '{self.titles[others[0][2]]}' could be the "
                    f"{role}. Remove one, or choose with +stations.columns.{role}=HEADING."
                )
            columns[role] = self.column(first[2])
        return columns

    def lacks(self, what: str, role: str) -> KMCastError:
        return KMCastError(
            f"{self.path} has no column for {what}. Its headings are {', '.join(filter(None, self.titles[:30]))}. "
            f"Rename the column, or name it with +stations.columns.{role}=HEADING."
        )


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line, counted from 1."""
    if separator == " ":
        lines = [_DATE_THEN_CLOCK.sub(r"\1T\2", line.replace("\t", " ").strip()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    previous = 0
    for row in reader:
        yield previous + 1, row
        previous = reader.line_num


def _headings(titles: list[str], options: StationOptions) -> list[Heading | None]:
    chosen = {compact(str(title)): role for role, title in options.columns.items()}
    headings: list[Heading | None] = []
    for title in titles:
        heading = interpret(title) if len(title) < 80 else None
        if role := chosen.get(compact(title)):
            units = re.search(r"[(\[](.*)[)\]]", fold(title))
            heading = heading if heading and heading.role == role else Heading(role, units[1] if units else "")
            heading = replace(heading, rank=-1)
        headings.append(heading)
    return headings


def _find_header(path: Path, lines: list[str], options: StationOptions) -> tuple[int, str]:
    """The line and separator that give the most roles."""
    best, best_count = None, 1
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        separators = [separator for separator in _SEPARATORS[:-1] if separator in line] or [" "]
        for separator in separators:
            titles = next(_records([line], separator), (0, []))[1]
            roles = {heading.role for heading in _headings(titles, options) if heading}
            count = len(roles) + (len(roles) > 1) * len(roles & set(WIND_ROLES))  # above a table of metadata
            # A sentence in a title may hold several of our words; a table's next line has as many cells.
            if separator == " " and len(next(_records(lines[number + 1 :][:1], " "), (0, []))[1]) != len(titles):
                continue
            if count > best_count:
                best, best_count = (number, separator), count
        if best and number > best[0] + 10:
            break
    if best is None:
        start = f"It starts with '{lines[0].strip()[:80]}'" if lines else "It is empty"
        raise KMCastError(
            f"{path} has no header that KMCast recognises. {start}. Use headings such as station, time, lat, lon, "
            "speed and direction, or name yours with +stations.columns.speed=HEADING."
        )
    return best


def _is_units_row(row: list[str], headings: list[Heading | None]) -> bool:
    measured = [cell for cell, heading in zip(row, headings, strict=False) if heading and heading.role in TARGET_UNITS]
    return any(map(str.strip, measured)) and not any(re.search(r"\d\d|^[\s+-]*\d(?!\.1 ?m)", cell) for cell in row)


def parse_table(path: Path, text: str, options: StationOptions) -> Table:
    if unknown := set(options.columns) - set(ROLES):
        raise KMCastError(f"stations.columns has no role {', '.join(unknown)}. Choose from {', '.join(ROLES)}.")
    lines = io.StringIO(text, newline=None).readlines()
    try:
        skipped, separator = _find_header(path, lines, options)
        (_, header), *records = _records(lines[skipped:], separator)
    except csv.Error as error:
        raise KMCastError(f"{path} is not a readable table ({error}). Look for an unclosed quotation mark.") from None
    titles = [title.strip() for title in header]
    width = max(position for position, title in enumerate(titles) if title) + 1
    preamble = fold("".join(lines[:skipped]))
    table = Table(path, titles[:width], _headings(titles[:width], options), [], [], options.height or 10.0, preamble)

    records = [(line, row) for line, row in records if any(map(str.strip, row)) and row != header]
    while records and _is_footnote(records[-1][1]):
        log.info("%s: line %d is taken for a footnote.", path, skipped + records.pop()[0])
    for line, row in records:
        first = next(cell for cell in row if cell.strip()).strip()
        if first.rstrip(":：").lower() in _SUMMARIES or (first.startswith("#") and len(row) < width):
            continue
        if (
            len(row) < width
            or any(map(str.strip, row[width:]))
            or "\n" in "".join(row)
            and _swallows(row, separator, width)
        ):
            raise KMCastError(
                f"{path}, line {skipped + line} has {len(row)} cells, which do not line up with the {width} headings. "
                "Look for a cut-off line, an unclosed quotation mark, or a decimal comma in a comma-separated file."
            )
        if not table.rows and _is_units_row(row, table.headings):
            notes = [fold(cell).strip("()[]-") for cell in row[:width]]
            table.headings = [h and replace(h, note=h.note or n) for h, n in zip(table.headings, notes, strict=True)]
        else:
            table.rows.append(row)
            table.lines.append(skipped + line)
    if not table.rows:
        raise KMCastError(f"{path} has a header but no rows. Export it again, for a period that has data.")
    return table


def _is_footnote(row: list[str]) -> bool:
    first, *others = filter(None, map(str.strip, row))
    return not others and not first[0].isdigit()


def _swallows(row: list[str], separator: str, width: int) -> bool:
    """Whether a quoted cell holds whole rows, as it does when its quotation mark is never closed."""
    return any("\n" in cell and cell.count(separator) >= width - 1 for cell in row)
