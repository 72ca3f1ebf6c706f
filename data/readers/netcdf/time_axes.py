"""When a variable's fields are valid: one time axis, a list of samples, or forecast starts by leads."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import cftime
import numpy as np

from ....core.arrays import Floats, Indices
from ....core.errors import KMCastError
from ....core.times import EPOCH_UNITS
from ...units import unit_seconds
from ..naming import LEAD_NAME, START_NAME
from ..source import GREGORIAN, Times
from .handles import Entry, Header
from .stored import values_of

_CALENDARS = {"": GREGORIAN, "standard": GREGORIAN, "gregorian": GREGORIAN, "365_day": "noleap", "366_day": "all_leap"}


@dataclass(frozen=True)
class TimeAxes:
    dims: tuple[str, ...]
    times: Times
    undated: Indices  # samples whose time is a fill value


def _unit_seconds(header: Header, entry: Entry, unit: str) -> float:
    if (seconds := unit_seconds(unit)) is None:
        raise KMCastError(
            f"{header.path}: {entry.name} is in units of '{unit}', which have no fixed length. Give it a units "
            "attribute in days, hours, minutes or seconds."
        )
    return seconds


def _is_date(entry: Entry) -> bool:
    return " since " in entry.text("units").lower()


def _date_seconds(header: Header, entry: Entry) -> Floats:
    unit, origin = re.split(r"\s+since\s+", entry.text("units"), maxsplit=1, flags=re.IGNORECASE)
    calendar = entry.text("calendar").lower() or "standard"
    try:
        zero = cftime.date2num(cftime.num2date(0, f"seconds since {origin}", calendar), EPOCH_UNITS, calendar)
    except (ValueError, TypeError):
        raise KMCastError(
            f"{header.path}: {entry.name} has the units '{entry.text('units')}' in the calendar '{calendar}', which "
            "give no dates. Use CF units, such as 'hours since 2020-01-01 00:00'."
        ) from None
    values = values_of(entry)
    values[values < -9e18] = np.nan  # xarray's mark for a missing time
    return np.asarray(zero + values * _unit_seconds(header, entry, unit))


def _lead_seconds(header: Header, entry: Entry) -> Floats:
    described = re.search(r"hour|minute|day", f"{entry.name} {entry.text('long_name')}".lower())
    return values_of(entry) * _unit_seconds(header, entry, entry.text("units") or (described[0] if described else ""))


def _first(entries: Iterable[Entry]) -> Entry | None:
    return next(iter(entries), None)


def _plays(entry: Entry, part: re.Pattern[str]) -> bool:
    return bool(part.fullmatch(entry.text("standard_name")) or part.fullmatch(entry.name))


def is_time(entry: Entry) -> bool:
    """Whether it holds dates or leads."""
    return _is_date(entry) or _plays(entry, LEAD_NAME)


def _preference(entry: Entry, listed: list[str], names: dict[str, str]) -> tuple[int, ...]:
    is_declared = entry.name in (*listed, *entry.dims) or entry.text("standard_name") == "time"
    return entry.name == names.get("time"), entry.name == "valid_time", len(entry.dims), is_declared


def time_axes(
    header: Header, variable: Entry, other_dims: Iterable[str | None], names: dict[str, str]
) -> TimeAxes | None:
    """The times along the variable's dimensions, `other_dims` apart; None if it has none."""
    dims, listed = set(variable.dims) - set(other_dims), variable.text("coordinates").split()
    nearby = [entry for entry in header.entries.values() if set(entry.dims) <= dims and entry.dtype.kind in "iuf"]
    nearby.sort(key=lambda entry: _preference(entry, listed, names), reverse=True)
    dates = [entry for entry in nearby if _is_date(entry)]
    valid = _first(entry for entry in dates if not _plays(entry, START_NAME))
    start = _first(entry for entry in dates if _plays(entry, START_NAME))
    lead = _first(entry for entry in nearby if _plays(entry, LEAD_NAME) and not _is_date(entry))
    if valid and lead and not set(lead.dims) <= set(valid.dims):
        valid, start = None, start or valid  # (time, step): the "time" is the start
    elif valid and lead and not lead.text("units"):
        lead = None  # perhaps a mere counter, and the times are known without it
    if valid and not start and valid.name == "valid_time":
        start = _first(entry for entry in dates if entry.name == "time")
    if not (dated := valid or start):
        return None

    used = [entry for entry in (valid, start, None if valid and start else lead) if entry]
    sample_dims = tuple(dim for dim in variable.dims if any(dim in entry.dims for entry in used))

    def flat(entry: Entry, seconds: Floats) -> Floats:
        ordered = seconds.transpose([entry.dims.index(dim) for dim in sample_dims if dim in entry.dims])
        spread = ordered.reshape([entry.sizes.get(dim, 1) for dim in sample_dims])
        return np.broadcast_to(spread, [variable.sizes[dim] for dim in sample_dims]).ravel()

    ends = flat(dated, _date_seconds(header, dated))
    begins = flat(start, _date_seconds(header, start)) if start else None
    if lead in used and lead:
        leads = flat(lead, _lead_seconds(header, lead))
        ends, begins = (ends, ends - leads) if valid else (ends + leads, ends)
    undated = np.isnan(ends) if begins is None else np.isnan(ends + begins)
    valid_seconds = np.rint(np.where(undated, 0, ends)).astype(np.int64)
    start_seconds = None if begins is None else np.rint(np.where(undated, 0, begins)).astype(np.int64)
    calendar = dated.text("calendar").lower()
    times = Times(valid_seconds, start_seconds, _CALENDARS.get(calendar, calendar))
    return TimeAxes(sample_dims, times, np.flatnonzero(undated))
