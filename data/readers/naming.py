"""The names of layers: our variables, and the ingredients that files may hold in their place."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ...core.published import SCALED_U
from ...core.variables import STATIC, VARIABLES

SERVED = [*(name for name in VARIABLES if name not in STATIC), SCALED_U]  # the known variables with a time axis
KNOWN = (*SERVED, *STATIC)
SCREEN_LEVEL = ("t", "d", "rh", "q")  # measured at 2 m
WIND_LEVELS = [name[1:] for name in VARIABLES if name.startswith("u")]
SINE, COSINE = "sin_alpha", "cos_alpha"  # of the angle from east to the grid's x axis, anticlockwise

# What files and Datasets call an ensemble's dimensions, by name or standard name.
MEMBER_NAME = re.compile(r"member(_id)?|number|realization|ens(emble)?(_member)?\d*|m", re.IGNORECASE)
START_NAME = re.compile(r"forecast_reference_time|ref_?time\d*|(init|start|base|analysis)\w*|run|s", re.IGNORECASE)
LEAD_NAME = re.compile(r"forecast_period|forecast_hour|lead\w*|step|prediction_timedelta|l", re.IGNORECASE)

# The units of every layer that a reader may report. `x` and `y` are wind along the grid's axes.
LAYER_UNITS = {
    **{name: variable.units for name, variable in VARIABLES.items()},
    **{f"{part}{level}": "m s-1" for part in ("x", "y", "speed") for level in WIND_LEVELS},
    **{f"direction{level}": "degree" for level in WIND_LEVELS},
    "d2m": "K",
    "q2m": "kg kg-1",
    "mixing2m": "kg kg-1",
    **dict.fromkeys((SINE, COSINE, SCALED_U), "1"),
}


def same_name(name: str, among: Collection[str]) -> str | None:
    """The name itself, or else the first that differs from it only in case."""
    return name if name in among else next((other for other in among if other.lower() == name.lower()), None)


class Level(NamedTuple):
    value: float
    unit: str  # m above ground, or hPa


def layer_name(quantity: str, level: Level) -> str | None:
    """Our name for a quantity at a level. Our numbers up to 100 are metres, and those above are hPa."""
    if quantity in SCREEN_LEVEL and level.unit == "m":
        name = f"{quantity}2m" if 1.5 <= level.value <= 2 else ""
    else:
        name = f"{quantity}{level.value:g}" if (level.unit == "m") == (level.value <= 100) else ""
    return name if name in LAYER_UNITS else None


def wind_layer(name: str, grid_relative: bool) -> str:
    """`u10` or `x10`, and so on, by the axes that the wind is along. Other names pass unchanged."""
    if name[1:] not in WIND_LEVELS or name[0] not in "uvxy":
        return name
    return ("xy" if grid_relative else "uv")[name[0] in "vy"] + name[1:]
