"""The scored quantities: their units, and the tolerance and events that apply to each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..config.verification import VerifyOptions
from ..errors import KMCastError
from ..metrics.events import Event
from ..variables import VARIABLES

SPEEDS = {"speed": ("u10", "v10"), "speed100": ("u100", "v100")}
WIND_UNITS = "m s-1"
_WIND_THRESHOLDS = [5.0, 10.0, 15.0]
_TOLERANCES = {WIND_UNITS: 2.0, "K": 2.0}


@dataclass(frozen=True)
class Quantity:
    name: str
    units: str
    tolerance: float | None
    events: tuple[Event, ...]
    leading: bool  # false for the components of a wind whose speed is scored: the report draws the speed


def known_units(name: str) -> str | None:
    return WIND_UNITS if name in SPEEDS else VARIABLES[name].units if name in VARIABLES else None


def _numbers(option: str, given: Any, names: Collection[str]) -> dict[str, list[float]]:
    """A per-variable option, as lists of numbers."""
    example = f"verify.{option}='{{{next(iter(names))}: {1.5 if option == 'tolerance' else [8, 12]}}}'"
    if not isinstance(given, Mapping | None):
        raise KMCastError(f"verify.{option} is given by variable, as in {example}.")
    if unknown := [name for name in given or {} if name not in names]:
        raise KMCastError(f"verify.{option} names {unknown[0]}, which is not scored. Choose from {', '.join(names)}.")
    lists = {
        name: list(values) if isinstance(values, Sequence) and not isinstance(values, str) else [values]
        for name, values in (given or {}).items()
    }
    for name, values in lists.items():
        numbers = all(isinstance(value, int | float | np.number) and np.isfinite(value) for value in values)
        if not numbers or (option == "tolerance" and (len(values) != 1 or values[0] < 0)):
            raise KMCastError(f"verify.{option} of {name} cannot be {values}. Give it as in {example}.")
        if name == "t2m" and option != "tolerance" and min(values, default=np.inf) < VARIABLES[name].valid_range[0]:
            raise KMCastError(f"verify.{option} of t2m is in kelvin, and {min(values)} is too cold. Add 273.15 to °C.")
    return {name: [float(value) for value in values] for name, values in lists.items()}


def _default_thresholds(name: str, units: str, leading: bool) -> tuple[list[float], list[float]]:
    """Upper and lower thresholds: heat and frost, or strong wind, either way for a lone component."""
    if name == "t2m":
        return [308.15], [273.15]
    if units == WIND_UNITS and leading:
        return _WIND_THRESHOLDS, [] if name in SPEEDS else [-threshold for threshold in _WIND_THRESHOLDS]
    return [], []


def describe_quantities(units: Mapping[str, str], options: VerifyOptions) -> list[Quantity]:
    """The quantities of these names and units, with the user's tolerances and thresholds or else the defaults."""
    tolerances, upper, lower = (
        _numbers(option, getattr(options, option), units) for option in ("tolerance", "thresholds", "thresholds_below")
    )
    components = {part for speed, parts in SPEEDS.items() if speed in units for part in parts}
    quantities = []
    for name, unit in units.items():
        above, below = _default_thresholds(name, unit, name not in components)
        events = [Event(value) for value in upper.get(name, above)]
        events += [Event(value, above=False) for value in lower.get(name, below)]
        tolerance = tolerances[name][0] if name in tolerances else _TOLERANCES.get(unit)
        quantities.append(Quantity(name, unit, tolerance, tuple(dict.fromkeys(events)), name not in components))
    return quantities
