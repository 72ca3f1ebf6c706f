"""`open_stations`: from paths to one table of observations."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from ..paths import Paths, expand_paths
from ..units import wind_components
from .headings import STANDARD_HEIGHT
from .layout import open_table, read_lines
from .noaa import is_isd_lite, read_isd_lite
from .plain import read_table
from .positions import PLACE, fill_positions
from .timestamps import DATE_ORDERS

log = logging.getLogger(__name__)

WIND = ["u10", "v10", "speed"]
COLUMNS = ["station", "time", *PLACE, *WIND, "t2m"]


def open_stations(
    paths: Paths, locations: Paths | None = None, *, options: StationOptions | None = None, **settings: Any
) -> pd.DataFrame:
    """Read ISD CSV, ISD-Lite, ASOS or plain tables as `station time lat lon elevation u10 v10 speed t2m`.

    There is one row for each station and time, in the files' order. Times are naive UTC, wind is in m/s at 10 m,
    temperature in K, and unknown values NaN. `locations` is a table of positions for stations that have none.
    Keywords such as `time_zone="Asia/Shanghai"` set the fields of `StationOptions`.
    """
    options = replace(options or StationOptions(), **settings)
    _check(options)
    locations = locations or options.locations
    position_files = {path.resolve() for path in expand_paths(locations)} if locations else set()
    files = expand_paths(paths)
    files = [path for path in files if path.resolve() not in position_files] or files
    frame = _without_repeats(pd.concat([_read_file(path, options) for path in files], ignore_index=True))
    fill_positions(frame, locations, options)
    return frame[COLUMNS].astype({"station": str, "time": "datetime64[ns]"})


def _check(options: StationOptions) -> None:
    for name, allowed in (("date_order", DATE_ORDERS), ("decimal", (".", ","))):
        if getattr(options, name) not in (None, *allowed):
            raise KMCastError(f"stations.{name} is '{getattr(options, name)}'; it must be one of {allowed}.")
    if not 0 < options.roughness < min(STANDARD_HEIGHT if options.height is None else options.height, STANDARD_HEIGHT):
        raise KMCastError("stations.roughness must be above 0, and below both 10 m and stations.height.")


def _read_file(path: Path, options: StationOptions) -> pd.DataFrame:
    if is_isd_lite(read_lines(path, options)):
        frame = read_isd_lite(path, read_lines(path, options))
    else:
        frame = read_table(open_table(path, options), options)
    frame = frame.reindex(columns=["station", "name", "time", *PLACE, "u", "v", "speed", "direction", "t2m", "height"])
    east, north = wind_components(frame["speed"].to_numpy(), frame["direction"].to_numpy())
    has_vector = frame["u"].notna() & frame["v"].notna()
    frame["u10"], frame["v10"] = frame["u"].where(has_vector, east), frame["v"].where(has_vector, north)
    frame["speed"] = frame["speed"].fillna(pd.Series(np.hypot(frame["u"], frame["v"])))
    frame["height"] = frame["height"].fillna(options.height or STANDARD_HEIGHT)
    if (frame["height"] <= options.roughness).any():
        raise KMCastError(f"{path} has wind measured below stations.roughness. Lower that setting.")
    if (frame["height"] != STANDARD_HEIGHT).any():
        log.info("%s: wind is brought to 10 m by a logarithmic profile, roughness %g m.", path, options.roughness)
        factor = np.log(STANDARD_HEIGHT / options.roughness) / np.log(frame["height"] / options.roughness)
        frame[WIND] = frame[WIND].mul(factor, axis=0)
    return frame[[*COLUMNS, "name", "height"]]


def _without_repeats(frame: pd.DataFrame) -> pd.DataFrame:
    """Of several reports for one station and time: the fullest, then that measured nearest 10 m, then the first."""
    rivals = frame[frame.duplicated(["station", "time"], keep=False)]
    if rivals.empty:
        return frame
    gaps, off = rivals[[*WIND, "t2m"]].isna().sum(axis=1), (rivals["height"] - STANDARD_HEIGHT).abs()
    ranked = rivals.iloc[np.lexsort((off, gaps))]
    repeated = ranked.duplicated(["station", "time"])
    differing = ranked[repeated & ~ranked.duplicated(["station", "time", *WIND]) & ranked["speed"].notna()]
    example = f", such as {differing['station'].iloc[0]} at {differing['time'].iloc[0]}" if len(differing) else ""
    log.log(
        logging.WARNING if len(differing) else logging.INFO,
        "Dropped %d reports that repeat a station and time; %d had another wind%s.",
        *(repeated.sum(), len(differing), example),
    )
    return frame.drop(ranked.index[repeated]).reset_index(drop=True)
