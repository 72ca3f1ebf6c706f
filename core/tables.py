"""CSV files that a spreadsheet opens safely."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .files import atomic

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula. Numbers stay numbers."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _safe(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime", "timedelta"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    return safe


def _encoding(ascii_only: bool) -> str:
    """Excel needs the byte-order mark to read anything but ASCII."""
    return "utf-8" if ascii_only else "utf-8-sig"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of `frame`, without its index, atomically."""
    text = _safe(frame).to_csv(index=False, lineterminator="\r\n")
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode(_encoding(text.isascii())))


def write_csv_parts(parts: Iterable[pd.DataFrame], path: Path, ascii_only: bool) -> None:
    """The same for a table too long for memory, whose parts all have the same columns."""
    with atomic(path) as scratch, scratch.open("w", encoding=_encoding(ascii_only), newline="") as file:
        for number, part in enumerate(parts):
            _safe(part).to_csv(file, index=False, header=not number, lineterminator="\r\n")
