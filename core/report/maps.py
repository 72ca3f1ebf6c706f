"""Maps of fields, with the coast drawn from the land mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..arrays import Array, Floats
from ..grid import Grid, wrap_longitude
from .canvas import PAGE_INCHES, Canvas, printable
from .document import Figure


@dataclass(frozen=True, eq=False)
class Scale:
    """A colour scale. Neighbouring panels that hold the same one share a colour bar."""

    low: float
    high: float
    colours: str
    label: str

    @classmethod
    def fitting(
        cls, fields: Sequence[Array], colours: str, label: str, *, centre: float | None = None, low: float | None = None
    ) -> "Scale":
        """A scale for 99.8% of the values: symmetric about `centre`, or from `low`, if given."""
        values = np.concatenate([field[np.isfinite(field)] for field in fields])
        least, most = map(float, np.quantile(values, [0.001, 0.999])) if values.size else (0.0, 1.0)
        if centre is not None:
            reach = max(most - centre, centre - least, 1e-6)
            return cls(centre - reach, centre + reach, colours, label)
        least = least if low is None else low
        return cls(least, max(most, least + 1e-3), colours, label)


@dataclass(frozen=True)
class Panel:
    title: str
    values: Array
    scale: Scale
    grid: Grid | None = None  # if it is not the map's own


def _degrees(positive: str, negative: str) -> FuncFormatter:
    def label(value: float, _: int) -> str:
        degrees = round(float(wrap_longitude(np.array(value))), 6)
        return f"{abs(degrees):g}°{positive if degrees > 0 else negative if -180 < degrees < 0 else ''}"

    return FuncFormatter(label)


class Mapper:
    def __init__(self, grid: Grid, landmask: Array | None = None, *, geographic: bool = True) -> None:
        self.grid, self.landmask, self.geographic = grid, landmask, geographic
        self.middle = float(grid.points[1][grid.shape[0] // 2, grid.shape[1] // 2])
        x, y = self._plane(grid)
        self.limits = {"xlim": (x.min(), x.max()), "ylim": (y.min(), y.max())}
        stretch = np.cos(np.radians(y.mean())) if geographic else 1.0
        self.aspect = float(np.clip(np.ptp(y) / (np.ptp(x) * stretch), 0.15, 4))

    def _plane(self, grid: Grid) -> tuple[Floats, Floats]:
        """Longitudes that run on across the 180° meridian, and latitudes."""
        lat, lon = grid.points
        return (self.middle + wrap_longitude(lon - self.middle) if self.geographic else lon), lat

    def draw(self, panels: Sequence[Panel], title: str, caption: str) -> Figure:
        """One row of tall maps, or two rows of wide ones."""
        columns = len(panels) if self.aspect > 1.3 or len(panels) <= 3 else -(-len(panels) // 2)
        width = min((PAGE_INCHES - 0.7) / columns - 0.12, 3.8 / self.aspect, 4.0)
        height, rows = width * self.aspect, -(-len(panels) // columns)
        canvas = Canvas(0.7 + columns * (width + 0.12), rows * (height + 1.2))
        bar_start = 0.0
        for at, panel in enumerate(panels):
            row, column = divmod(at, columns)
            left, top = 0.65 + column * (width + 0.12), 0.3 + row * (height + 1.2)
            axes = canvas.panel(left, top, width, height)
            self._draw_panel(axes, panel, labelled=column == 0)
            if column == 0 or panel.scale is not panels[at - 1].scale:
                bar_start = left
            if column == columns - 1 or at == len(panels) - 1 or panel.scale is not panels[at + 1].scale:
                bar = canvas.panel(bar_start + 0.1, top + height + 0.3, left + width - bar_start - 0.2, 0.1)
                canvas.figure.colorbar(
                    axes.collections[0],
                    bar,
                    orientation="horizontal",
                    ticks=MaxNLocator(4 if bar_start == left else 10, steps=[1, 2, 5, 10]),
                )
                bar.set_xlabel(printable(panel.scale.label))
                bar.xaxis.set_label_coords(0.5, -2.4)
        return canvas.finish(title, caption, raster=True)

    def _draw_panel(self, axes: Axes, panel: Panel, *, labelled: bool) -> None:
        scale = panel.scale
        axes.pcolormesh(
            *self._plane(panel.grid or self.grid),
            panel.values,
            cmap=scale.colours,
            norm=Normalize(scale.low, scale.high),
            shading="nearest",
        )
        if self.landmask is not None and np.nanmin(self.landmask) < 0.5 < np.nanmax(self.landmask):
            axes.contour(*self._plane(self.grid), self.landmask, [0.5], colors="black", linewidths=0.6)
        axes.set(title=printable(panel.title), facecolor="#c8c8c8", **self.limits)
        for axis, letters, pixels in ((axes.xaxis, "EW", axes.bbox.width), (axes.yaxis, "NS", axes.bbox.height)):
            if labelled and self.geographic:
                axis.set_major_locator(
                    MaxNLocator(max(int(pixels / axes.figure.dpi / 0.7), 2), steps=[1, 2, 5, 10], min_n_ticks=1)
                )
                axis.set_major_formatter(_degrees(*letters))
            else:
                axis.set_visible(False)
