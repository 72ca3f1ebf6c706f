"""Power curves in CSV files: a column of wind speed and one of power, as turbine-models and spreadsheets write them."""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from ...core.arrays import Floats
from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from ..stations.headings import Heading, fold
from ..stations.layout import read_lines, split_line, split_records
from ..stations.numbers import plain_numbers
from ..stations.table import Table, read_columns
from ..units import conversion

_SPEED = re.compile(r"(?:(?:hub ?)?wind ?speed|speed|wind|ws|v|velocidad|风速)(?![a-z]) ?(.*)")
_POWER = re.compile(
    r"(?:(?:electrical |active )?power(?: output)?|output|p|potencia|功率|(?=[km]w$))(?![a-z]{3}) ?(.*)"
)
_KILOWATTS = {"kw": 1.0, "mw": 1000.0, "w": 0.001, "": 1.0}
_FRACTIONS = {"-": 1.0, "pu": 1.0, "%": 0.01}


@dataclass(frozen=True, eq=False)
class Curve:
    speeds: Floats  # m/s, rising
    powers: Floats  # kW, or shares of the rated power
    normalised: bool


def _columns(titles: list[str]) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """The position and units of each column that could be the speed, and the power."""
    words = [" ".join(re.sub(r"[_()\[\]]", " ", fold(title)).split()) for title in titles]
    speeds = [(at, found[1]) for at, word in enumerate(words) if (found := _SPEED.fullmatch(word))]
    powers = [(at, found[1]) for at, word in enumerate(words) if (found := _POWER.fullmatch(word))]
    return (
        [(at, units or "m/s") for at, units in speeds if not units or conversion(units, "m s-1")],
        [(at, units) for at, units in powers if units in _KILOWATTS or units in _FRACTIONS],
    )


def _table(path: Path, options: StationOptions) -> Table:
    lines = list(read_lines(path, options))
    for (skipped, line), separator in product(enumerate(lines[:30]), ";\t|,"):
        titles = split_line(path, line, separator)
        if all(found := _columns(titles)):
            rows = []
            for number, row in split_records(path, lines[skipped + 1 :], separator, skipped + 2):
                if not any(re.match(r"[\s'+−-]*[\d.,]", cell) for cell in row):
                    continue  # it is empty, or a note
                if any(map(str.strip, row[len(titles) :])):
                    raise KMCastError(f"{path}, line {number} has more cells than headings. Look for a decimal comma.")
                rows.append((number, row + [""] * (len(titles) - len(row))))
            wanted = {at: Heading("") for columns in found for at, _ in columns}
            return Table(path, titles, read_columns(path, titles, wanted, rows))
    raise KMCastError(
        f"{path} has no header of a power curve. Give it the columns 'Wind speed [m/s]' and 'Power [kW]'."
    )


def read_curve(path: Path, options: StationOptions) -> Curve:
    table = _table(path, options)
    speed_columns, power_columns = _columns(table.titles)
    if len(speed_columns) > 1 or len(power_columns) > 1 or len(table) < 3:
        raise KMCastError(f"{path} needs one column of speed, one of power, and three rows or more. Keep one curve.")
    (speed_at, speed_units), (power_at, power_units) = speed_columns[0], power_columns[0]
    speeds, powers = (plain_numbers(table.columns[at], table, options) for at in (speed_at, power_at))
    for at, values in ((speed_at, speeds), (power_at, powers)):
        if np.isnan(values).any():
            raise table.columns[at].refusal(int(np.isnan(values).argmax()), "is no value. Fill it in, or drop the row.")
    points = np.unique(np.column_stack([speeds, powers]), axis=0)
    if (repeated := np.diff(points[:, 0]) == 0).any():
        raise KMCastError(f"{path} gives two powers at a speed of {points[repeated.argmax(), 0]:g}. Keep one.")
    to_metres = conversion(speed_units, "m s-1")
    assert to_metres is not None
    speeds, powers = points[:, 0] * to_metres.scale, points[:, 1] * (_KILOWATTS | _FRACTIONS)[power_units]
    # A peak under 2 with no units may be MW, or a share of rated power.
    plausible = 0 < powers.max() < (1.5 if power_units in _FRACTIONS else 50_000) and (power_units or powers.max() > 50)
    if not (plausible and speeds[0] >= 0 and 8 < speeds[-1] <= 60):
        raise KMCastError(
            f"{path} runs from {speeds[0]:g} to {speeds[-1]:g} m/s and peaks at {points[:, 1].max():g}, which is not "
            "plainly one turbine's curve. State the units in the headings: 'Wind speed [m/s]', 'Power [kW]'."
        )
    return Curve(speeds, powers, power_units in _FRACTIONS)
