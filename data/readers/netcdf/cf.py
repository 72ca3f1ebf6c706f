"""CF files and their dialects: THREDDS, NOMADS, ERA5, CMIP, CORDEX, and KMCast's own predictions."""

import re
from dataclasses import replace

import numpy as np

from ....core.config.reading import ReadOptions
from ....core.variables import STATIC
from ...units import Linear
from ..naming import KNOWN, LAYER_UNITS, wind_layer
from ..source import Contents, Source
from .handles import Entry, Header
from .layouts import Layout, layouts, long_level_dims
from .names import Claim, Evidence, claims, is_sea_level
from .stated_units import units_map
from .stored import Packing, Stored

_MOST_PROBED = 2**26  # values; looking for absent forecasts may decompress them all


def _is_grid_relative(entry: Entry, layout: Layout, options: ReadOptions) -> bool:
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


def _absent_forecasts(entry: Entry, layout: Layout) -> list[int]:
    """Positions in a table of starts by leads that hold no forecast, if that is cheap to find."""
    dims = layout.axes.samples
    if len(dims) < 2 or entry.dims[: len(dims)] != dims or np.prod([*entry.sizes.values()]) > _MOST_PROBED:
        return []
    raw, packing = entry.raw(), Packing.of(entry)
    fields = raw.reshape(-1, *raw.shape[len(dims) :])
    return [at for at, one in enumerate(fields) if np.isnan(packing.unpack(one, np.empty(one.shape, np.float32))).all()]


def _source(header: Header, entry: Entry, layout: Layout, static: bool) -> Source:
    source = Source(header.path, layout.placement.grid, {}, x_decreases=layout.placement.x_decreases)
    if layout.when and not static:
        source.times, source.members = layout.when.times, layout.members or (0,)
        source.labelled = bool(layout.members)
        if len(set(source.members)) < len(source.members):
            source.members, source.renumbered = tuple(range(len(source.members))), True
        source.has_member_axis = layout.axes.member == "member"
        source.repeats_differ = source.times.start is None and layout.axes.samples == ("sample",)
        absent = np.array(_absent_forecasts(entry, layout), int)
        source.unusable = {"undated": layout.when.undated, "absent forecasts, all NaN": absent}
    return source


def _own_name(entry: Entry, options: ReadOptions) -> str:
    mapped = (ours for ours, theirs in options.names.items() if theirs == entry.name and ours not in LAYER_UNITS)
    return next(mapped, entry.name)


def _own_attrs(entry: Entry, name: str, options: ReadOptions) -> dict[str, str]:
    """Not the standard name: without the variable's level, that could make it pass for one of ours."""
    units = LAYER_UNITS.get(name) or options.units.get(entry.name) or options.units.get(name) or entry.text("units")
    attrs = {"long_name": entry.text("long_name"), "units": str(units), "cell_methods": entry.text("cell_methods")}
    return {key: text for key, text in attrs.items() if text}


def _best_claims(
    header: Header, laid_out: dict[Entry, Layout], options: ReadOptions, contents: Contents
) -> dict[str, tuple[Entry, Claim, Layout]]:
    """For each layer, the variable with the best evidence. Those that are none of ours go to `contents.others`."""
    rivals: dict[str, list[tuple[Entry, Claim, Layout]]] = {}
    for entry, layout in laid_out.items():
        named = {
            wind_layer(claim.layer, grid_relative=False): claim
            for claim in claims(header, entry, layout.level_dims, options.names)
        }
        for name, claim in named.items():
            rivals.setdefault(name, []).append((entry, claim, layout))
        if layout.when and named.keys().isdisjoint(KNOWN) and not long_level_dims(entry, layout):
            name = _own_name(entry, options)
            if name.lower() not in KNOWN and (name in named or name not in LAYER_UNITS):  # never a look-alike of ours
                contents.others[name] = _own_attrs(entry, name, options)
                if name in options.names and name not in named:
                    rivals.setdefault(name, []).append((entry, Claim(name, Evidence.MAPPED, {}), layout))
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
    laid_out = layouts(header, options.names)
    nowhere = all(layout.placement.grid.is_nowhere for layout in laid_out.values())
    sources: dict[tuple[Layout, bool], Source] = {}
    for name, (entry, claim, layout) in _best_claims(header, laid_out, options, contents).items():
        static = name in STATIC
        layer = wind_layer(name, _is_grid_relative(entry, layout, options))
        if name == "sp" and is_sea_level(entry):
            contents.problems[name] = f"{entry.name} is sea-level pressure, not surface pressure. Leave sp out."
        elif not layout.when and not static:
            contents.problems[name] = (
                f"{entry.name} has no time coordinate. Add one with CF units, such as 'hours since 2020-01-01 00:00'."
            )
        elif units := units_map(entry, layer, options, contents) if layer in LAYER_UNITS else Linear():
            if claim.evidence == Evidence.ASSUMED and not static:
                contents.guesses[layer] = f"{entry.name} states no level, and is taken to be {name}."
            if (layout, static) not in sources:
                sources[layout, static] = _source(header, entry, layout, static)
            sources[layout, static].layers[layer] = Stored.of(header, entry, layout.axes, units, claim.fixed)
    contents.sources = list(sources.values())
    if nowhere and (sources or contents.others):
        contents.attrs["placeholder_grid"] = 1
    elif nowhere:
        contents.holds.append("no latitude or longitude that is known (see datasets.read.names.lat and .lon)")
    return contents
