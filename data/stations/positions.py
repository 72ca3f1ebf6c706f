"""Where stations are: from their own table, a second table, or the config."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, Floats
from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from ...core.grid import wrap_longitude
from ..paths import Paths, expand_paths
from .headings import compact, fold
from .layout import open_table
from .numbers import measurements, plain_numbers
from .table import Column, Table

log = logging.getLogger(__name__)

PLACE = ["lat", "lon", "elevation"]
SAME_PLACE_DEGREES = 0.05
_FORMATTED_NUMBER = re.compile(r"(\d{1,3}(?:[,.\s]\d{3})+|\d+)(?:[.,]00?)?")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
Place = tuple[float, float, float]


def coordinates(table: Table, options: StationOptions) -> dict[str, Floats]:
    if ("lat" in table) != ("lon" in table):
        raise table.lacks(*(("the longitude", "lon") if "lat" in table else ("the latitude", "lat")))
    values = {role: measurements(table, role, options) for role in PLACE}
    for role, side in (("lat", "s"), ("lon", "w")):  # a heading such as "Longitude (°W)"
        if role in table and fold(table[role].heading.note).strip("°deg ") in (side, "south", "west"):
            values[role] = -np.abs(values[role])
    return values | {"lon": wrap_longitude(values["lon"])}


def _counts_rows(column: Column) -> bool:
    counted = (map(str, range(first, first + len(column.codes))) for first in (0, 1))
    return len(column.distinct) == len(column.codes) and column.distinct in map(list, counted)


def _naming_columns(table: Table) -> list[Column]:
    """Those that could name the stations, best first. An `id` that counts the rows comes last."""
    return sorted((table[role] for role in ("station", "name", "icao") if role in table), key=_counts_rows)


def _tidy(name: str) -> str:
    """A spreadsheet may write the station 58362 as 58362.0 or 58,362."""
    name = " ".join(unicodedata.normalize("NFC", name).replace("\0", " ").split())
    number = _FORMATTED_NUMBER.fullmatch(name)
    return re.sub(r"\D", "", number[1]) if number else name


def station_names(table: Table) -> Array | None:
    if "usaf" in table and "wban" in table:  # neither is unique alone; spreadsheets drop their leading zeros
        pairs = zip(table["usaf"].cells, table["wban"].cells, strict=True)
        return np.array([f"{usaf:0>6}-{wban:0>5}" for usaf, wban in pairs], object)
    if not (columns := _naming_columns(table)):
        return None
    if "" in columns[0].distinct:
        raise columns[0].refusal_of("", "leaves the row without a station. Fill it in.")
    if rounded := next(filter(_ROUNDED_NUMBER.fullmatch, columns[0].distinct), None):
        raise columns[0].refusal_of(rounded, "has lost digits in a spreadsheet. Fetch the original again.")
    spellings: dict[str, str] = {}  # "Riohacha", "RIOHACHA" and "Riohacha." are one station, spelled the commonest way
    names = np.array([_tidy(cell) for cell in columns[0].distinct], object)
    for at in np.argsort(-np.bincount(columns[0].codes), kind="stable"):
        names[at] = spellings.setdefault(fold(names[at]).rstrip("."), names[at])
    return np.asarray(names[columns[0].codes])


def _position_table(path: Path, options: StationOptions) -> Table:
    table = open_table(path, options, every_column=True)
    if "lat" not in table:
        raise table.lacks("the latitude", "lat")
    return table


def open_sites(path: Paths, *, options: StationOptions | None = None) -> pd.DataFrame:
    """A table of named positions, as `station`, `lat`, `lon` and its other columns, numeric where they can be."""
    options, parts = options or StationOptions(), []
    for file in expand_paths(path):
        table = _position_table(file, options)
        position, names = coordinates(table, options), station_names(table)
        for role in ("lat", "lon"):
            if np.isnan(position[role]).any():
                raise table[role].refusal(int(np.isnan(position[role]).argmax()), "gives no position. Fill it in.")
        if names is None:
            names = np.array([f"{file.stem} {number + 1}" for number in range(len(table))])
        sites = {"station": names, "lat": position["lat"], "lon": position["lon"]}
        used = [column.title for column in (*_naming_columns(table)[:1], table["lat"], table["lon"])]
        for column in table.columns.values():
            if column.title and column.title not in (*sites, *used):
                sites[column.title] = column.cells
                with suppress(KMCastError):  # text stays text
                    sites[column.title] = plain_numbers(column, table, options)
        parts.append(pd.DataFrame(sites))
    frame = pd.concat(parts, ignore_index=True).drop_duplicates(ignore_index=True)
    if len(repeated := frame["station"][frame["station"].duplicated()]):
        raise KMCastError(f"{path}: the site '{repeated.iloc[0]}' is listed twice. Give each its own name.")
    return frame


def _key(name: object) -> str:
    return compact(str(name)).lstrip("0") or str(name)


def _listed_places(paths: Paths, options: StationOptions) -> Iterator[tuple[object, Place]]:
    for path in expand_paths(paths):
        table = _position_table(path, options)
        if (names := station_names(table)) is None:
            raise table.lacks("the station", "station")
        places = np.column_stack(list(coordinates(table, options).values()))
        known = ~np.isnan(places[:, :2]).any(axis=1) & places[:, :2].any(axis=1)  # NOAA writes 0, 0 for unknown
        for labels in [names, *(column.cells for column in _naming_columns(table))]:
            yield from zip(labels[known], map(tuple, places[known]), strict=True)


def _configured_places(positions: Mapping[str, Any]) -> Iterator[tuple[object, Place]]:
    for name, entry in positions.items():
        try:
            place = float(entry["lat"]), float(entry["lon"]), float(entry.get("elevation", np.nan))
            if abs(place[0]) > 90 or set(entry) - {*PLACE, "aliases"}:
                raise ValueError(entry)
        except (KeyError, TypeError, ValueError):
            raise KMCastError(
                f"stations.positions.{name} is {entry}. Give lat and lon in degrees, and optionally elevation and "
                "aliases: {lat: 11.526, lon: -72.926, aliases: [SKRH]}."
            ) from None
        aliases = entry.get("aliases") or []
        for label in [name, *([aliases] if isinstance(aliases, str | int) else aliases)]:
            yield label, (place[0], float(wrap_longitude(np.array(place[1]))), place[2])


def fill_positions(frame: pd.DataFrame, locations: Paths | None, options: StationOptions) -> None:
    """Fill the gaps in `lat`, `lon` and `elevation`: from the station's other rows, the second table, the config."""
    frame[PLACE] = frame[PLACE].fillna(frame.groupby("station")[PLACE].transform("first"))
    for origin, labelled in (
        (locations, _listed_places(locations, options) if locations else ()),
        ("stations.positions", _configured_places(options.positions)),
    ):
        known: dict[str, list[Place]] = {}
        for label, place in labelled:
            known.setdefault(_key(label), []).append(place)
        known.pop("", None)
        found = {}
        for station, name in frame.loc[frame["lat"].isna(), ["station", "name"]].drop_duplicates().itertuples(False):
            # The Iowa Mesonet drops the K from the ICAO codes of the United States.
            labels = [station, name, *([f"K{station}"] if len(station) == 3 else [])]
            if places := next((known[_key(label)] for label in labels if _key(label) in known), None):
                if np.ptp(np.array(places)[:, :2], axis=0).max() > SAME_PLACE_DEGREES:
                    raise KMCastError(f"{origin} gives {station} more than one position. Keep the right one.")
                found[station] = places[0]
        if found:
            rows = frame["station"].isin(found) & frame["lat"].isna()
            by_row = pd.DataFrame(found, PLACE).T.loc[frame.loc[rows, "station"]].set_axis(frame.index[rows])
            frame[PLACE] = frame[PLACE].fillna(by_row)
    if len(unplaced := frame.loc[frame["lat"].isna() | frame["lon"].isna(), "station"].unique()):
        listing = ", ".join(unplaced[:10])
        log.warning("%d stations have no position (%s). List them in stations.locations.", len(unplaced), listing)
