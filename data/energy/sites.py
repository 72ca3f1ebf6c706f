"""The table of sites, with each one's turbines and ground."""

import re
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...core.config.energy import EnergyOptions
from ...core.config.reading import StationOptions
from ...core.energy.site import Site
from ...core.errors import KMCastError
from ..paths import expand_paths
from ..stations import open_sites
from ..stations.headings import compact
from .turbines import open_turbine
from .winds import Wind

MOST_SITES = 10_000
_HEADINGS = {
    "turbine": r"turbine(model|type|name)?|model|powercurve",
    "hub_height": r"(hub(height)?)m?",
    "count": r"count|(n|num|numberof)?turbines|turbinecount",
    "roughness": r"(roughness(length)?|z0)m?",
    "elevation": r"(elevation|elev|altitude)m?",
}
_RANGES = {"hub_height": (5, 300), "count": (1, 10_000), "roughness": (1e-5, 3), "elevation": (-500, 9000)}


def _stated(row: dict[Any, Any], where: str) -> dict[str, Any]:
    """What the row says of its own; a blank cell says nothing."""
    stated = {}
    for title, cell in row.items():
        key = next((key for key, words in _HEADINGS.items() if re.fullmatch(words, compact(title))), None)
        if key is None and re.match(r"hub|rough|turbine(?!id)", compact(title)):
            raise KMCastError(f"{where}: the column '{title}' is not known. Use {', '.join(_HEADINGS)}, in metres.")
        if key is None or pd.isna(cell) or cell == "":
            continue
        if key in _RANGES:
            low, high = _RANGES[key]
            if isinstance(cell, str) or not low <= cell <= high or (key == "count" and cell % 1):
                wanted = "whole numbers" if key == "count" else "metres"
                raise KMCastError(f"{where}: '{title}' is '{cell}'. That column takes {wanted}, from {low} to {high}.")
        stated[key] = cell
    return stated


def read_sites(options: EnergyOptions, reading: StationOptions, wind: Wind) -> list[Site]:
    """The ground comes from the wind's terrain and land mask where the table does not give it."""
    table, folder = open_sites(options.sites, options=reading), expand_paths(options.sites)[0].parent
    if len(table) > MOST_SITES:
        raise KMCastError(
            f"{options.sites} lists {len(table):,} sites, and mode=energy takes {MOST_SITES:,}. Split it."
        )
    at_sites = wind.sampler(table["station"].tolist(), table["lat"].to_numpy(), table["lon"].to_numpy())
    nearest = np.take_along_axis(at_sites.corners, at_sites.weights.argmax(axis=1)[:, None], axis=1)[:, 0]
    elevations, roughnesses = at_sites(wind.elevation), wind.roughness.ravel()[nearest]
    turbines, sites = cache(lambda name: open_turbine(name, options, reading, folder)), []
    for row, elevation, roughness in zip(table.to_dict("records"), elevations, roughnesses, strict=True):
        where = f"{options.sites}, site '{row['station']}'"
        usual = {"turbine": options.turbine, "count": 1, "roughness": roughness, "elevation": elevation}
        own = usual | _stated(row, where)
        turbine = turbines(str(own["turbine"]))
        if not (height := own.get("hub_height") or options.hub_height or turbine.hub_height):
            raise KMCastError(
                f"{where}: {turbine.name} has no one hub height. Give a column hub_height, or energy.hub_height."
            )
        ground = float(own["roughness"]), float(own["elevation"])
        sites.append(
            Site(str(row["station"]), row["lat"], row["lon"], turbine, int(own["count"]), float(height), *ground)
        )
    return sites
