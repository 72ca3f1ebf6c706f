"""Tables with a header: a user's own, the Iowa Mesonet's ASOS files, and ISD CSV."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.arrays import Array, Floats
from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from ..units import Linear, conversion
from .headings import compact, fold
from .noaa import isd_values
from .numbers import marked_calm, measurements
from .positions import coordinates, station_names
from .table import Table
from .timestamps import utc_times

log = logging.getLogger(__name__)

_CALM_SPEED = 0.5  # m/s; a vane may report calm while the cups still turn
_PASSED = {"", "ok", "good", "pass", "passed", "valid", "正确"}
_FAILED = {"bad", "fail", "failed", "suspect", "invalid", "error", "erroneous", "rejected", "missing", "可疑", "错误"}


def _failed_rows(table: Table, options: StationOptions) -> Array:
    """Providers disagree on what 0 and 1 mean, so a mix of codes needs `good_flags`."""
    if "quality" not in table:
        return np.zeros(len(table), bool)
    column = table["quality"]
    flags = [fold(cell).removesuffix(".0") for cell in column.distinct]
    if options.good_flags:
        good = {"", *(fold(str(flag)) for flag in options.good_flags)}
    else:
        good = set(flags) - _FAILED
        if (codes := good - _PASSED) and len(good) > 1:
            raise column.refusal_of(
                column.distinct[flags.index(max(codes))],
                "is a quality code whose meaning is unknown. List those that pass in stations.good_flags.",
            )
    return np.array([flag not in good for flag in flags])[column.codes]


def _wind_roles(table: Table, options: StationOptions) -> list[str]:
    """Speed and direction come first: the u and v beside them are derived, often in units that they do not state."""
    if ("u" in table) != ("v" in table) and "speed" not in table:
        raise table.lacks("the other component of the wind", "v" if "u" in table else "u")
    polar = [role for role in ("speed", "direction") if role in table]
    if "u" not in table or "v" not in table:
        return polar
    if "speed" in table and table.height_error(table["u"].heading) < table.height_error(table["speed"].heading):
        return ["u", "v"]
    if len(polar) == 2 and (table["speed"].heading.note or not table["u"].heading.note):
        return polar
    if "speed" not in table:
        return ["u", "v"]
    unlabelled, labelled = sorted((table["u"], table["speed"]), key=lambda column: bool(column.heading.note))
    if not (
        unlabelled.heading.note
        or options.speed_units
        or conversion(labelled.heading.note or "m/s", "m s-1") == Linear()
    ):
        raise KMCastError(
            f"{table.path}: '{labelled.title}' states its units and '{unlabelled.title}' does not. "
            "Set stations.speed_units."
        )
    return ["u", "v", "speed"]


def _values(table: Table, options: StationOptions) -> dict[str, Floats]:
    roles = _wind_roles(table, options)
    if not {"u", "speed"} & set(roles) and (roles or "t2m" not in table):
        raise table.lacks("the wind: speed and direction, or u and v", "speed")
    if "u" not in roles and roles != ["speed", "direction"]:
        log.warning("%s has no %s.", table.path, "wind direction, so it gives speed alone" if roles else "wind")
    values = {role: measurements(table, role, options) for role in (*roles, "t2m")}
    if "direction" in values:
        values["speed"][marked_calm(table["direction"]) & ~(values["speed"] > _CALM_SPEED)] = 0
    failed = _failed_rows(table, options)
    values = {role: np.where(failed, np.nan, column) for role, column in values.items()}
    stated = next(filter(None, (table[role].heading.height for role in roles)), np.nan)
    heights = measurements(table, "height", options)
    if "height" not in table and not options.height and {"height", "heightm", "高度"} & set(map(compact, table.titles)):
        log.warning(
            "%s: its height column may be the ground's or the anemometer's, and is ignored. Say which with "
            "+stations.columns.elevation=HEADING or +stations.columns.height=HEADING.",
            table.path,
        )
    return values | {"height": np.where(np.isnan(heights), stated, heights)}


def read_table(table: Table, options: StationOptions) -> pd.DataFrame:
    position = coordinates(table, options)
    values = isd_values(table) if "wnd" in table else _values(table, options)
    names = station_names(table)
    if names is None:
        names = np.full(len(table), table.path.name.partition(".")[0], object)
        if len(pd.DataFrame(position)[["lat", "lon"]].dropna().drop_duplicates()) > 1:
            names = np.array([f"{lat:g} {lon:g}" for lat, lon in zip(position["lat"], position["lon"], strict=True)])
    # ISD is in UTC whatever the option, which may be meant for other files of the same call.
    times = utc_times(table, names, replace(options, time_zone="UTC") if "wnd" in table else options)
    other_name = table["name"].cells if "name" in table else ""
    return pd.DataFrame({"station": names, "name": other_name, "time": times, **position, **values})
