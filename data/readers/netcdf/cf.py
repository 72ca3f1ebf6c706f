"""CF files and their dialects: THREDDS, NOMADS, ERA5, CMIP, CORDEX, and KMCast's own predictions."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....core.config.reading import ReadOptions
from ....core.variables import STATIC
from ..naming import wind_layer
from ..source import Contents, Source
from .coordinates import Placement, place
from .handles import Entry, Header
from .names import Claim, Evidence, claims, is_sea_level
from .stated_units import units_map
from .stored import Axes, Packing, Stored
from .time_axes import TimeAxes, time_axes

_MEMBER = re.compile(r"member(_id)?|number|realization|ens(emble)?(_member)?\d*|m", re.IGNORECASE)
_UNDATED = re.compile(r".*(time|date|sample).*", re.IGNORECASE)
_MOST_PROBED = 2**26  # values; looking for absent forecasts may decompress them all


@dataclass(frozen=True, eq=False)
class _Layout:
    placement: Placement
    when: TimeAxes | None
    axes: Axes
    members: tuple[Any, ...]
    level_dims: list[str]


def _members(header: Header, variable: Entry) -> tuple[str | None, tuple[Any, ...]]:
    """The member dimension and its labels. A file of one member labels it with a scalar."""
    for name in (*variable.dims, *variable.text("coordinates").split()):
        entry = header.entries.get(name)
        if _MEMBER.fullmatch(name) or (entry and entry.text("standard_name") == "realization"):
            labels = tuple(entry.raw().ravel().tolist()) if entry and entry.dtype.kind != "S" else ()
            if name in variable.dims:
                size = variable.sizes[name]
                return name, labels if len(set(labels)) == size else tuple(range(size))
            if len(labels) == 1:
                return None, labels
    return None, (0,)


def _layout(header: Header, variable: Entry, options: ReadOptions) -> _Layout | None:
    if not (placement := place(header, variable, options.names)):
        return None
    member, labels = _members(header, variable)
    versions = "expver" if "expver" in variable.dims else None
    taken = [placement.rows, placement.columns, member, versions]
    when = time_axes(header, variable, taken, options.names)
    taken += [] if when else [dim for dim in variable.dims if _UNDATED.fullmatch(dim)]
    axes = Axes(placement.rows, placement.columns, when.dims if when else (), member, versions)
    return _Layout(placement, when, axes, labels, [dim for dim in variable.dims if dim not in (*taken, *axes.samples)])


def _is_grid_relative(entry: Entry, layout: _Layout, options: ReadOptions) -> bool:
    if layout.placement.grid.rectilinear:
        return False
    if options.wind_relative_to:
        return options.wind_relative_to == "grid"
    if "GRIB_uvRelativeToGrid" in entry.attrs:  # cfgrib calls the wind eastward either way
        return entry.text("GRIB_uvRelativeToGrid") == "1"
    if standard_name := entry.text("standard_name"):
        return standard_name.startswith(("x_", "y_", "grid_"))
    # Extracts of wrfout keep WRF's wind as it is, and THREDDS and wgrib2 keep NCEP's.
    from_wrf = entry.name in ("U10", "V10") and ("stagger" in entry.attrs or "west_east" in entry.dims)
    return from_wrf or bool(re.match(r"[uv](-component|grd)", entry.name.lower()))


def _absent_forecasts(entry: Entry, layout: _Layout) -> list[int]:
    """Positions in a table of starts by leads that hold no forecast, if that is cheap to find."""
    dims = layout.axes.samples
    if len(dims) < 2 or entry.dims[: len(dims)] != dims or np.prod([*entry.sizes.values()]) > _MOST_PROBED:
        return []
    raw, packing = entry.raw(), Packing.of(entry)
    fields = raw.reshape(-1, *raw.shape[len(dims) :])
    return [at for at, one in enumerate(fields) if np.isnan(packing.unpack(one, np.empty(one.shape, np.float32))).all()]


def _source(header: Header, entry: Entry, layout: _Layout, static: bool) -> Source:
    source = Source(header.path, layout.placement.grid, {}, x_decreases=layout.placement.x_decreases)
    if layout.when and not static:
        source.times, source.members = layout.when.times, layout.members
        source.has_member_axis = layout.axes.member == "member"
        source.repeats_differ = source.times.start is None and layout.axes.samples == ("sample",)
        absent = np.array(_absent_forecasts(entry, layout), int)
        source.unusable = {"undated": layout.when.undated, "absent forecasts, all NaN": absent}
    return source


def _best_claims(header: Header, options: ReadOptions, contents: Contents) -> dict[str, tuple[Entry, Claim, _Layout]]:
    """For each layer, the variable with the best evidence."""
    layouts: dict[Any, _Layout | None] = {}
    rivals: dict[str, list[tuple[Entry, Claim, _Layout]]] = {}
    for entry in header.entries.values():
        if len(entry.dims) < 2 or entry.dtype.kind not in "iuf":
            continue
        key = entry.dims, entry.text("coordinates"), entry.text("grid_mapping")
        if key not in layouts:
            layouts[key] = _layout(header, entry, options)
        if layout := layouts[key]:
            for claim in claims(header, entry, layout.level_dims, options.names):
                name = wind_layer(claim.layer, grid_relative=False)
                rivals.setdefault(name, []).append((entry, claim, layout))
    if not any(layouts.values()):
        contents.holds.append("no latitude or longitude that is known (see datasets.read.names.lat and .lon)")
    best = {}
    for name, found in rivals.items():
        found.sort(key=lambda rival: (rival[1].evidence, rival[1].layer))  # east wind before x wind
        if len(found) > 1 and replace(found[0][1], fixed={}) == replace(found[1][1], fixed={}):
            contents.problems[name] = (
                f"both {found[0][0].name} and {found[1][0].name} could be {name}. "
                f"Choose with +datasets.read.names.{name}=NAME."
            )
        else:
            best[name] = found[0]
    return best


def scan_cf(header: Header, options: ReadOptions) -> Contents:
    contents = Contents([], [name for name, entry in header.entries.items() if name not in entry.dims], header.attrs)
    contents.attrs.pop("coordinates", None)  # xarray's own bookkeeping
    sources: dict[tuple[_Layout, bool], Source] = {}
    for name, (entry, claim, layout) in _best_claims(header, options, contents).items():
        static = name in STATIC
        layer = wind_layer(name, _is_grid_relative(entry, layout, options))
        if name == "sp" and is_sea_level(entry):
            contents.problems[name] = f"{entry.name} is sea-level pressure, not surface pressure. Leave sp out."
        elif not layout.when and not static:
            contents.problems[name] = (
                f"{entry.name} has no time coordinate. Add one with CF units, such as 'hours since 2020-01-01 00:00'."
            )
        elif units := units_map(entry, layer, options, contents):
            if claim.evidence == Evidence.ASSUMED and not static:
                contents.guesses[layer] = f"{entry.name} states no level, and is taken to be {name}."
            if (layout, static) not in sources:
                sources[layout, static] = _source(header, entry, layout, static)
            sources[layout, static].layers[layer] = Stored.of(header, entry, layout.axes, units, claim.fixed)
    contents.sources = list(sources.values())
    return contents
