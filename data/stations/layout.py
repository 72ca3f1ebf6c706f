"""A text table as people save it: any separator, titles above the header, a row of units, totals and blank rows."""

import csv
import gzip
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from .headings import ROLES, STANDARD_HEIGHT, TARGET_UNITS, WIND_ROLES, Heading, compact, fold, interpret
from .table import Record, Table, read_columns

log = logging.getLogger(__name__)

_SEPARATORS = (",", ";", "\t", "|", "，")
_MOST_TITLE_LINES = 100
_LONGEST_LINE = 2**16
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "promedio", "合计", "总计", "平均"}
_DATE_THEN_CLOCK = re.compile(r"(\d[-/.]\d\d?[-/.]\d{1,4}) +(\d\d?:\d\d)")


def read_lines(path: Path, options: StationOptions) -> Iterator[str]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=options.encoding) as file:
            while line := file.readline(_LONGEST_LINE):
                if len(line) == _LONGEST_LINE:
                    raise KMCastError(f"{path} has a line of {_LONGEST_LINE:,} characters or more. Save it as CSV.")
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise KMCastError(f"{path} cannot be read ({error}). Check the file, or download it again.") from None
    except (UnicodeError, LookupError) as error:
        raise KMCastError(
            f"{path} is not a text table in {options.encoding} ({error}). Save it as CSV in UTF-8, or set "
            "stations.encoding: gb18030 for Chinese Excel, cp1252 for western Excel, utf-16 for 'Unicode text'."
        ) from None


def split_records(path: Path, lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    if separator == " ":
        lines = (_DATE_THEN_CLOCK.sub(r"\1T\2", line.replace("\t", " ").strip()) for line in lines)
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True), first_line
    try:
        for row in reader:
            yield number, row
            number = first_line + reader.line_num
    except csv.Error as error:
        raise KMCastError(
            f"{path}, line {number} is unreadable ({error}). Look for an unclosed quotation mark."
        ) from None


def split_line(path: Path, line: str, separator: str) -> list[str]:
    """The cells of a header, up to the last that is not blank."""
    cells = [cell.strip() for _, row in split_records(path, [line], separator) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _headings(titles: list[str], options: StationOptions) -> dict[int, Heading]:
    """By position, those that have a role."""
    chosen = {compact(str(title)): role for role, title in options.columns.items()}
    headings = {}
    for position, title in enumerate(titles):
        heading = interpret(title) if len(title) < 80 else None
        if chosen and (role := chosen.get(compact(title))):
            units = re.search(r"[(\[](.*)[)\]]", fold(title))
            heading = heading if heading and heading.role == role else Heading(role, units[1] if units else "")
            heading = replace(heading, rank=-1)
        if heading:
            headings[position] = heading
    return headings


def _find_header(path: Path, lines: list[str], options: StationOptions) -> tuple[int, str]:
    """The line and separator that give the most roles."""
    best, best_count = None, 1
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        separators = [separator for separator in _SEPARATORS if separator in line] or [" "]
        for separator in separators:
            titles = split_line(path, line, separator)
            roles = {heading.role for heading in _headings(titles, options).values()}
            count = len(roles) + (len(roles) > 1) * len(roles & set(WIND_ROLES))  # above a table of metadata
            # A sentence in a title may hold several of our words; a table's next line has as many cells.
            if separator == " " and len(split_line(path, "".join(lines[number + 1 : number + 2]), " ")) != len(titles):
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


def _is_units_row(row: list[str], headings: dict[int, Heading]) -> bool:
    measured = [row[position] for position, heading in headings.items() if heading.role in TARGET_UNITS]
    return any(map(str.strip, measured)) and not any(re.search(r"\d\d|^[\s+-]*\d(?!\.1 ?m)", cell) for cell in row)


def _swallows(row: list[str], separator: str, width: int) -> bool:
    """Whether a quoted cell holds whole rows, as it does when its quotation mark is never closed."""
    return "\n" in "".join(row) and any("\n" in cell and cell.count(separator) >= width - 1 for cell in row)


def _without_notes(path: Path, records: Iterable[Record], titles: list[str]) -> Iterator[Record]:
    """Blank rows, repeats of the header, totals, comments and footnotes are left out."""
    lone: list[Record] = []  # rows of a single text, which are footnotes unless data follows
    for line, row in records:
        filled = filter(None, map(str.strip, row))
        first = next(filled, "")
        if not first or first.rstrip(":：").lower() in _SUMMARIES or (first[0] == "#" and len(row) < len(titles)):
            continue
        if first in titles and [cell.strip() for cell in row[: len(titles)]] == titles:
            continue
        if not first[0].isdigit() and not any(filled):
            lone.append((line, row))
        else:
            yield from lone
            lone.clear()
            yield line, row
    for line, _ in lone:
        log.info("%s: line %d is taken for a footnote.", path, line)


def _aligned(path: Path, records: Iterable[Record], separator: str, width: int) -> Iterator[Record]:
    for line, row in records:
        if len(row) < width or any(map(str.strip, row[width:])) or _swallows(row, separator, width):
            raise KMCastError(
                f"{path}, line {line} has {len(row)} cells, which do not line up with the {width} headings. "
                "Look for a cut-off line, an unclosed quotation mark, or a decimal comma in a comma-separated file."
            )
        yield line, row


def open_table(path: Path, options: StationOptions, every_column: bool = False) -> Table:
    """The columns that have a role, or all of them."""
    if unknown := set(options.columns) - set(ROLES):
        raise KMCastError(f"stations.columns has no role {', '.join(unknown)}. Choose from {', '.join(ROLES)}.")
    lines = read_lines(path, options)
    head = list(islice(lines, _MOST_TITLE_LINES + 1))
    skipped, separator = _find_header(path, head, options)
    titles = split_line(path, head[skipped], separator)
    headings = _headings(titles, options)
    records = split_records(path, chain(head[skipped + 1 :], lines), separator, skipped + 2)
    records = _aligned(path, _without_notes(path, records, titles), separator, len(titles))
    for line, row in records:
        if not _is_units_row(row, headings):
            records = chain([(line, row)], records)
            break
        headings = {at: replace(own, note=own.note or fold(row[at]).strip("()[]-")) for at, own in headings.items()}
    if every_column:
        headings = dict.fromkeys(range(len(titles)), Heading("")) | headings
    columns, preamble = read_columns(path, titles, headings, records), "\n".join(map(fold, head[:skipped]))
    return Table(path, titles, columns, options.height or STANDARD_HEIGHT, preamble)
