"""A report is a list of sections of tables, figures and text, rendered as one HTML file with nothing to fetch."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..files import atomic

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Text is shown as it is, numbers are rounded, and None is a dash."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    labels: int = 1  # leading columns that name a row
    best: frozenset[tuple[int, int]] = frozenset()  # (row, column) of the cells to stress
    folded: str = ""  # a title, under which the table starts closed


@dataclass(frozen=True)
class Figure:
    image: bytes
    media_type: str
    title: str
    caption: str  # how to read it

    @property
    def address(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.image).decode()}"


Block = Table | Figure | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block | None] = ()  # None and empty tables are left out


def format_cell(cell: Cell) -> str:
    if isinstance(cell, str | int):
        return cell if isinstance(cell, str) else f"{cell:,}"
    if cell is None or cell != cell:
        return "–"
    return f"{cell:z,.{4 if 0 < abs(cell) < 0.01 else 3 if abs(cell) < 10 else 1}f}"


def write_report(
    path: Path, title: str, subtitle: str, sections: Iterable[Section], warnings: Sequence[str] = ()
) -> None:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = format_cell
    template = environment.from_string(Path(__file__).with_name("template.html").read_text(encoding="utf-8"))
    filled = [
        Section(section.title, blocks)
        for section in sections
        if (blocks := [block for block in section.blocks if block and getattr(block, "rows", True)])
    ]
    page = template.render(title=title, subtitle=subtitle, sections=filled, warnings=warnings)
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
