"""Variables that files may hold only as ingredients: grid-relative wind, speed and direction, other humidities."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.grid import Grid, wrap_longitude
from ...core.variables import VARIABLES
from .source import Layer, Selection

WIND_LEVELS = [name[1:] for name in VARIABLES if name.startswith("u")]
SINE, COSINE = "sin_alpha", "cos_alpha"  # of the angle from east to the grid's x axis, anticlockwise
SCALED_U = "u10_scaled"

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


def _saturation_pressure(kelvin: Floats) -> Floats:
    """Over water, in Pa (Bolton 1980, equation 10)."""
    return 611.2 * np.exp(17.67 * (kelvin - 273.15) / (kelvin - 29.65))


def _humidity_from_dew_point(dew_point: Floats, temperature: Floats) -> tuple[Floats]:
    return (100 * _saturation_pressure(dew_point) / _saturation_pressure(temperature),)


def _humidity_from_mixing_ratio(ratio: Floats, temperature: Floats, pressure: Floats) -> tuple[Floats]:
    # WRF diagnoses its 2 m moisture apart from the temperature, and it can overshoot saturation.
    return (np.clip(100 * pressure * ratio / (0.622 + ratio) / _saturation_pressure(temperature), 0, 100),)


def _humidity_from_specific(specific: Floats, temperature: Floats, pressure: Floats) -> tuple[Floats]:
    return _humidity_from_mixing_ratio(specific / (1 - specific), temperature, pressure)


def _rotate(x: Floats, y: Floats, sine: Floats, cosine: Floats) -> tuple[Floats, Floats]:
    return x * cosine - y * sine, y * cosine + x * sine


def wind_components(speed: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """East and north wind from the direction it blows from, in degrees. A calm needs no direction."""
    angle = np.radians(direction)
    return np.where(speed == 0, 0, -speed * np.sin(angle)), np.where(speed == 0, 0, -speed * np.cos(angle))


@dataclass(frozen=True)
class Recipe:
    makes: tuple[str, ...]
    needs: tuple[str, ...]
    formula: Callable[..., tuple[Floats, ...]]


RECIPES = [
    *(Recipe((f"u{at}", f"v{at}"), (f"x{at}", f"y{at}", SINE, COSINE), _rotate) for at in WIND_LEVELS),
    *(Recipe((f"u{at}", f"v{at}"), (f"speed{at}", f"direction{at}"), wind_components) for at in WIND_LEVELS),
    Recipe(("rh2m",), ("d2m", "t2m"), _humidity_from_dew_point),
    Recipe(("rh2m",), ("q2m", "t2m", "sp"), _humidity_from_specific),
    Recipe(("rh2m",), ("mixing2m", "t2m", "sp"), _humidity_from_mixing_ratio),
]


def recipe_for(name: str, held: Collection[str]) -> Recipe | None:
    """How to make `name`, where it is not held itself. The grid can always give its own angle."""
    usable = (recipe for recipe in RECIPES if name in recipe.makes and set(recipe.needs) <= {*held, SINE, COSINE})
    return None if name in held else next(usable, None)


def ingredients(name: str, held: Collection[str]) -> set[str]:
    """The layers with a time axis that `name` is read from."""
    recipe = recipe_for(name, held)
    return set(recipe.needs) - {SINE, COSINE} if recipe else {name}


def grid_angle(grid: Grid, x_decreases: bool) -> Floats:
    """Radians from east to the grid's x axis, from the bearing between neighbouring columns."""
    if grid.rectilinear or grid.shape[1] < 2:
        return np.zeros(grid.shape)
    order = 2 if grid.shape[1] > 2 else 1
    lon = np.unwrap(wrap_longitude(grid.lon), period=360, axis=1)
    north, east = (np.gradient(degrees, axis=1, edge_order=order) for degrees in (grid.lat, lon))  # type: ignore[arg-type]
    return np.asarray(np.arctan2(north, east * np.cos(np.radians(grid.lat))) + np.pi * x_decreases)


class Cooking:
    """Runs a recipe. Reading u leaves v behind for the read that usually follows, and the other way round."""

    def __init__(self, recipe: Recipe, layers: list[Layer], wanted: Collection[str]) -> None:
        self.recipe, self.layers, self.wanted = recipe, layers, wanted
        self.left_over: dict[tuple[str | bytes, ...], Floats] = {}

    def serve(self, name: str, selection: Selection) -> Floats:
        key = [np.asarray(indices, np.int64).tobytes() for indices in selection]
        if (ready := self.left_over.pop((name, *key), None)) is not None:
            return ready
        results = self.recipe.formula(*(layer.read(selection) for layer in self.layers))
        made = {(n, *key): values for n, values in zip(self.recipe.makes, results, strict=True) if n in self.wanted}
        served, self.left_over = made.pop((name, *key)), made
        return served


@dataclass(frozen=True)
class Derived:
    name: str
    cooking: Cooking

    def read(self, selection: Selection) -> Floats:
        return self.cooking.serve(self.name, selection)
