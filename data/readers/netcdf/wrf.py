"""Raw WRF output. It follows no convention: times are text, and wind is along the grid's axes."""

import re

import numpy as np

from ....core.arrays import Indices
from ....core.config.reading import ReadOptions
from ....core.errors import KMCastError
from ....core.variables import STATIC
from ...units import Linear
from ..naming import COSINE, LAYER_UNITS, SINE, wind_layer
from ..source import Contents, Source, Times
from .coordinates import checked_grid, plane_of
from .handles import Entry, Header
from .stated_units import units_map
from .stored import Axes, Stored, values_of
from .time_axes import time_axes

_COORDINATES = (("XLAT", "XLONG"), ("XLAT_M", "XLONG_M"))  # the second in geo_em files
_FIELDS = {"U10": "u10", "V10": "v10", "T2": "t2m", "PSFC": "sp", "Q2": "mixing2m"}
_STATIC = {"HGT": "terrain", "HGT_M": "terrain", "LANDMASK": "landmask"}


def _coordinates(header: Header) -> list[Entry]:
    names = next((pair for pair in _COORDINATES if set(pair) <= header.entries.keys()), ())
    return [header.entries[name] for name in names]


def is_wrf(header: Header) -> bool:
    """Post-processed files that keep XLAT but none of WRF's fields are read as CF."""
    placed = bool(coordinates := _coordinates(header)) and len(coordinates[0].dims) > 1
    return placed and any(name in header.entries for name in (*_FIELDS, "HGT_M", "Times"))


def _seconds(header: Header, stamps: list[str]) -> Indices:
    try:
        dates = np.array(
            [re.sub(r"[_ ](\d\d).(\d\d).(\d\d)$", r"T\1:\2:\3", s.strip()) or "?" for s in stamps], "M8[s]"
        )
    except ValueError:
        raise KMCastError(
            f"{header.path}: its times ({stamps[0]!r} to {stamps[-1]!r}) are not all dates. WRF may have stopped "
            "while writing it: leave the file out."
        ) from None
    return dates.astype(np.int64)


def _valid_times(header: Header, field: Entry, options: ReadOptions) -> Indices:
    """From `Times`. XTIME counts from a start that restarts and cropping tools get wrong, so it is the last resort."""
    if (stamps := header.entries.get("Times")) and stamps.dtype.kind in "SU":
        raw = stamps.raw()
        if raw.dtype == "S1":
            raw = np.ascontiguousarray(raw).view(f"S{raw.shape[-1]}")
        return _seconds(header, raw.astype(str).ravel().tolist())
    if when := time_axes(header, field, field.dims[-2:], options.names):
        return when.times.valid
    raise KMCastError(f"{header.path} has no Times variable. Keep it when you extract fields from wrfout files.")


def _timed_source(header: Header, static: Source, field: Entry, options: ReadOptions) -> Source:
    valid = _valid_times(header, field, options)
    source = Source(header.path, static.grid, {}, Times(valid))
    # START_DATE moves with each restart; SIMULATION_START_DATE does not.
    if stamp := header.attrs.get("SIMULATION_START_DATE") or header.attrs.get("START_DATE"):
        start = np.full_like(valid, _seconds(header, [str(stamp)])[0])
        source.times = Times(valid, start if options.wrf_is_forecast else None)
        spinning_up = valid - start < 3600 * options.spin_up_hours
        source.unusable["within the spin-up (datasets.read.spin_up_hours)"] = np.flatnonzero(spinning_up)
        if len(valid) and valid[0] == start[0] and not field.raw((0,) * (len(field.dims) - 2)).any():
            source.unusable["initial states whose surface fields are still zero"] = np.zeros(1, int)
    elif options.spin_up_hours:
        raise KMCastError(
            f"{header.path} has no SIMULATION_START_DATE, so its spin-up is unknown. Keep the global attributes when "
            "you extract fields, or set datasets.read.spin_up_hours=0."
        )
    return source


def _stored_angle(header: Header, axes: Axes) -> dict[str, Stored]:
    """SINALPHA and COSALPHA, unless they were left unset."""
    if not (sine := header.entries.get("SINALPHA")) or not (cosine := header.entries.get("COSALPHA")):
        return {}
    corner = (0,) * len(sine.dims)
    if not abs(np.hypot(values_of(sine, corner), values_of(cosine, corner)) - 1) < 1e-3:
        return {}
    return {SINE: Stored.of(header, sine, axes, Linear()), COSINE: Stored.of(header, cosine, axes, Linear())}


def scan_wrf(header: Header, options: ReadOptions) -> Contents:
    lat, lon = _coordinates(header)
    plane = rows, columns = lat.dims[-2:]
    static = Source(header.path, checked_grid(header, plane_of(header, lat), plane_of(header, lon)), {})
    static.layers.update(_stored_angle(header, Axes(rows, columns)))
    contents, timed = Contents([static], list(header.entries), header.attrs), None
    mapped = {theirs: ours for ours, theirs in options.names.items() if ours in LAYER_UNITS}
    for theirs, ours in (_FIELDS | _STATIC | mapped).items():
        entry = header.entries.get(theirs)
        if not entry or entry.dims[-2:] != plane or len(entry.dims) > 3:
            continue
        name = wind_layer(ours, options.wind_relative_to != "earth" and "ward_wind" not in entry.text("standard_name"))
        if not (units := units_map(entry, name, options, contents)):
            continue
        if name in STATIC:
            static.layers[name] = Stored.of(header, entry, Axes(rows, columns), units)
        else:
            timed = timed or _timed_source(header, static, entry, options)
            timed.layers[name] = Stored.of(header, entry, Axes(rows, columns, entry.dims[:-2]), units)
    contents.sources += [timed] if timed else []
    return contents
