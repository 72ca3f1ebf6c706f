"""CSV files that a spreadsheet opens safely."""

from pathlib import Path

import pandas as pd

from .files import atomic

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula. Numbers stay numbers."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of `frame`, without its index, atomically."""
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime", "timedelta"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    # Excel needs the byte-order mark to read anything but ASCII.
    text = safe.to_csv(index=False, lineterminator="\r\n")
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
