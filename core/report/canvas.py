"""Matplotlib plumbing. Panels are placed by hand: a layout engine would double the time that a report takes."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as MatplotlibFigure
from matplotlib.ticker import MaxNLocator

from .document import Figure

PAGE_INCHES = 11.0
_STYLE: Any = {
    "text.parse_math": False,  # a station called "$5" is text
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws the text, so every script has a font
    "svg.hashsalt": "kmcast",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
_COLOURS = {
    "model": "#1f6fb2",
    "truth": "#1a1a1a",
    "bilinear": "#e08a00",
    "regression": "#1b9e77",
    "climatology": "#8c8c8c",
}
_MORE_COLOURS = ("#c2427e", "#7a5cc2", "#56b4e9", "#a6611a", "#7f9a1e")


def colours(sources: Iterable[str]) -> dict[str, str]:
    spare = cycle(_MORE_COLOURS)
    return _COLOURS | {name: next(spare) for name in sources if name not in _COLOURS}


def printable(text: str, most: int = 40) -> str:
    """Users' text, short enough for a title and without the control characters that SVG forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"


class Canvas:
    """A figure measured in inches from its top left corner."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.figure = MatplotlibFigure((width, height))

    def panel(self, left: float, top: float, width: float, height: float, projection: str | None = None) -> Axes:
        bottom = 1 - (top + height) / self.height
        place = left / self.width, bottom, width / self.width, height / self.height
        return self.figure.add_axes(place, projection=projection)

    def legend(self, entries: dict[str, Artist]) -> None:
        labels = [printable(label, 24) for label in entries]
        inches = sum(0.6 + 0.065 * len(label) for label in labels)
        columns = math.ceil(len(labels) / max(math.ceil(inches / self.width), 1)) or 1
        self.figure.legend(
            list(entries.values()), labels, loc="upper center", ncols=columns, frameon=False, borderaxespad=0
        )

    def finish(self, title: str, caption: str, *, raster: bool = False) -> Figure:
        """SVG, or PNG for maps."""
        image = io.BytesIO()
        if raster:
            self.figure.savefig(image, format="png", dpi=120)
        else:
            self.figure.savefig(
                image, format="svg", metadata={"Date": None, "Creator": None, "Type": None, "Format": None}
            )
        return Figure(image.getvalue(), "image/png" if raster else "image/svg+xml", title, caption)


@contextmanager
def style() -> Iterator[None]:
    """Draw inside this. The caller's own Matplotlib settings are restored afterwards."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def chart_panels(count: int, columns: int = 3, height: float = 2.3) -> tuple[Canvas, list[Axes]]:
    """Rows of panels for curves, under a strip for the legend."""
    columns = min(columns, count)
    step, rows = PAGE_INCHES / max(columns, 2), -(-count // columns)
    canvas = Canvas(step * columns, 0.3 + rows * (height + 0.85))
    panels = [
        canvas.panel(0.75 + at % columns * step, 0.6 + at // columns * (height + 0.85), step - 0.9, height)
        for at in range(count)
    ]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        # Fixed places spare Matplotlib from measuring every tick label.
        panel.xaxis.set_label_coords(0.5, -0.3 / height)
        panel.yaxis.set_label_coords(-0.55 / (step - 0.9), 0.5)
    return canvas, panels
