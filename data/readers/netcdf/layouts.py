"""How each variable of a CF file is laid out: over which points, times and members."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import netCDF4

from ..naming import MEMBER_NAME
from .coordinates import Placement, place, place_point
from .handles import Entry, Header
from .stored import Axes
from .time_axes import TimeAxes, is_time, time_axes

_UNDATED = re.compile(r".*(time|date|sample).*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Layout:
    placement: Placement
    when: TimeAxes | None
    axes: Axes
    members: tuple[Any, ...]  # the labels; none if the file says nothing of members
    level_dims: list[str]


def _labels(entry: Entry | None) -> tuple[Any, ...]:
    if entry is None:
        return ()
    raw = entry.raw()
    return tuple((netCDF4.chartostring(raw) if raw.dtype == "S1" else raw).ravel().tolist())


def _members(header: Header, variable: Entry) -> tuple[str | None, tuple[Any, ...]]:
    """The member dimension and its labels. A file of one member labels it with a scalar."""
    for name in (*variable.dims, *variable.text("coordinates").split()):
        entry = header.entries.get(name)
        if MEMBER_NAME.fullmatch(name) or (entry and entry.text("standard_name") == "realization"):
            labels = _labels(entry)
            if name in variable.dims:
                size = variable.sizes[name]
                return name, labels if len(labels) == size else tuple(range(size))
            if len(labels) == 1:
                return None, labels
    return None, ()


def _layout(header: Header, variable: Entry, placement: Placement, names: dict[str, str]) -> Layout:
    member, labels = _members(header, variable)
    versions = "expver" if "expver" in variable.dims else None
    taken = [placement.rows, placement.columns, member, versions]
    when = time_axes(header, variable, taken, names)
    taken += [] if when else [dim for dim in variable.dims if _UNDATED.fullmatch(dim)]
    axes = Axes(placement.rows, placement.columns, when.dims if when else (), member, versions)
    return Layout(placement, when, axes, labels, [dim for dim in variable.dims if dim not in (*taken, *axes.samples)])


def _lay_out(
    header: Header, entries: list[Entry], placer: Callable[[Entry], Placement | None], names: dict[str, str]
) -> dict[Entry, Layout]:
    """Variables with the same coordinates share one layout."""
    shared: dict[Any, Layout | None] = {}
    found = {}
    for entry in entries:
        key = entry.dims, entry.text("coordinates"), entry.text("grid_mapping")
        if key not in shared:
            placement = placer(entry)
            shared[key] = _layout(header, entry, placement, names) if placement else None
        if layout := shared[key]:
            found[entry] = layout
    return found


def long_level_dims(entry: Entry, layout: Layout) -> list[str]:
    return [dim for dim in layout.level_dims if entry.sizes[dim] > 1]


def layouts(header: Header, names: dict[str, str]) -> dict[Entry, Layout]:
    """The variables on grids; in a file without a grid, the series at its one point."""
    numeric = [entry for entry in header.entries.values() if entry.dims and entry.dtype.kind in "iuf"]
    fields = [entry for entry in numeric if len(entry.dims) > 1]
    if gridded := _lay_out(header, fields, lambda entry: place(header, entry, names), names):
        return gridded
    helpers = {name for entry in numeric for key in ("coordinates", "bounds") for name in entry.text(key).split()}
    series = [entry for entry in numeric if entry.name not in (*entry.dims, *helpers) and not is_time(entry)]
    point = place_point(header, names)
    found = _lay_out(header, series, lambda _: point, names)
    # Two more dimensions are a grid whose coordinates were not recognised: its side series are not the file's data.
    if any(len(long_level_dims(entry, layout)) > 1 for entry, layout in found.items()):
        return {}
    return {entry: layout for entry, layout in found.items() if layout.when and layout.when.dims}
