"""Units as files spell them, and the linear maps to the units that KMCast uses."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.times import DAY

GRAVITY = 9.80665


class Linear(NamedTuple):
    scale: float = 1.0
    offset: float = 0.0

    def then(self, other: "Linear") -> "Linear":
        return Linear(self.scale * other.scale, self.offset * other.scale + other.offset)


def _spelled(*groups: tuple[str, Linear]) -> dict[str, Linear]:
    return {spelling: linear for spellings, linear in groups for spelling in spellings.split()}


# By the units that we want. Spellings are as `_simplify` leaves them.
_CONVERSIONS = {
    "m s-1": _spelled(
        ("m/s ms-1 ms msec-1 m/sec mps meter/second metersecond-1 米/秒 米每秒", Linear()),
        ("kt kts kn knot nudo 节", Linear(1852 / 3600)),
        ("km/h kmh-1 kmh kph kmph km/hr kilometer/hour 千米/小时 公里/小时", Linear(1 / 3.6)),
        ("mph mi/h mile/hour", Linear(0.44704)),
        ("cm/s cms-1", Linear(0.01)),
        ("ft/s fts-1", Linear(0.3048)),
    ),
    "K": _spelled(
        ("k degk kelvin degkelvin", Linear()),
        ("c degc celsius degcelsius 摄氏度", Linear(1.0, 273.15)),
        ("f degf fahrenheit degfahrenheit", Linear(5 / 9, 273.15 - 32 * 5 / 9)),
    ),
    "Pa": _spelled(("pa pascal nm-2", Linear()), ("hpa mb mbar millibar", Linear(100.0)), ("kpa", Linear(1000.0))),
    "m": _spelled(
        ("m meter gpm mamsl masl 米", Linear()),
        ("dam", Linear(10.0)),
        ("km kilometer", Linear(1000.0)),
        ("ft feet", Linear(0.3048)),
        ("m2s-2 m2/s2 m+2s-2 j/kg jkg-1", Linear(1 / GRAVITY)),  # geopotential
    ),
    "%": _spelled(("% percent", Linear()), ("1 0-1 fraction", Linear(100.0))),
    "1": _spelled(("1 0-1 - fraction proportion none dimensionless", Linear()), ("% percent", Linear(0.01))),
    "kg kg-1": _spelled(("kgkg-1 kg/kg 1 gg-1 g/g", Linear()), ("gkg-1 g/kg", Linear(0.001))),
    "m2 s-2": _spelled(("m2s-2 m2/s2", Linear())),
    "degree": _spelled(("deg degtrue 度", Linear()), ("rad radian", Linear(57.29577951308232))),
}
_SECONDS = {
    **{"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1, "sec": 1, "": 1},
    **{"minute": 60, "min": 60, "hour": 3600, "hr": 3600, "h": 3600, "day": DAY, "d": DAY, "week": 7 * DAY},
}


def unit_seconds(unit: str) -> float | None:
    """The length of a unit of time; None for months, years and anything else."""
    return _SECONDS.get(unit.lower().removesuffix("s")) if unit else None


def _simplify(units: str) -> str:
    text = unicodedata.normalize("NFKC", units.replace("º", "°")).lower().replace("−", "-").replace("metre", "meter")
    text = re.sub(r"degrees?|°", "deg", re.sub(r"[\s_]per[\s_]", "/", text))
    text = re.sub(r"(meter|knot|nudo|mile|pascal|bar|radian|second)s", r"\1", text)
    return re.sub(r"[\s_*^.·(){}]", "", text)


def conversion(units: str, target: str) -> Linear | None:
    """The map from `units`, which may start with a factor (`0.1 m/s`), to `target`; None if they do not convert."""
    factor = re.match(r"\s*(0\.0*1)\s*(?=\D)", units)
    linear = _CONVERSIONS[target].get(_simplify(units[factor.end() :] if factor else units))
    return Linear(float(factor[1])).then(linear) if factor and linear else linear


def wind_components(speed: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """East and north wind from the direction it blows from, in degrees. A calm needs no direction."""
    angle = np.radians(direction)
    return np.where(speed == 0, 0, -speed * np.sin(angle)), np.where(speed == 0, 0, -speed * np.cos(angle))
