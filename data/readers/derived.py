"""Variables that files may hold only as ingredients: grid-relative wind, speed and direction, other humidities."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.grid import Grid
from ..units import wind_components
from .naming import COSINE, SINE, WIND_LEVELS
from .source import Layer, Selection


def _saturation_pressure(kelvin: Floats) -> Floats:
    """Over water, in Pa (Bolton 1980, equation 10)."""
    return np.asarray(611.2 * np.exp(17.67 * (kelvin - 273.15) / (kelvin - 29.65)))


def _humidity_from_dew_point(dew_point: Floats, temperature: Floats) -> tuple[Floats]:
    return (100 * _saturation_pressure(dew_point) / _saturation_pressure(temperature),)


def _humidity_from_mixing_ratio(ratio: Floats, temperature: Floats, pressure: Floats) -> tuple[Floats]:
    # WRF diagnoses its 2 m moisture apart from the temperature, and it can overshoot saturation.
    return (np.clip(100 * pressure * ratio / (0.622 + ratio) / _saturation_pressure(temperature), 0, 100),)


def _humidity_from_specific(specific: Floats, temperature: Floats, pressure: Floats) -> tuple[Floats]:
    return _humidity_from_mixing_ratio(specific / (1 - specific), temperature, pressure)


def _rotate(x: Floats, y: Floats, sine: Floats, cosine: Floats) -> tuple[Floats, Floats]:
    return x * cosine - y * sine, y * cosine + x * sine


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
    """Radians from east to the grid's x axis, from the bearing along each row."""
    width = grid.shape[1]
    if grid.rectilinear or width < 2:
        return np.zeros(grid.shape)
    # The slope of a parabola through nine points: between neighbours alone, float32 coordinates are too noisy.
    count, columns = min(9, width), np.arange(width)
    neighbours = np.clip(columns - count // 2, 0, width - count)[:, None] + np.arange(count)
    weights = np.linalg.pinv((neighbours - columns[:, None])[..., None] ** np.arange(min(3, count)))[:, 1]
    lat, lon = np.radians(grid.lat), np.radians(grid.lon)
    east, north = np.zeros(grid.shape), np.zeros(grid.shape)
    for at, weight in zip(neighbours.T, weights.T, strict=True):  # on the plane that touches the globe at each point
        turn = lon[:, at] - lon
        east += weight * np.cos(lat[:, at]) * np.sin(turn)
        north += weight * (np.sin(lat[:, at]) * np.cos(lat) - np.cos(lat[:, at]) * np.sin(lat) * np.cos(turn))
    return np.arctan2(north, east) + np.pi * x_decreases


class Cooking:
    """Runs a recipe. Reading u leaves v behind for the read that usually follows, and the other way round."""

    def __init__(self, recipe: Recipe, layers: list[Layer], wanted: Collection[str]) -> None:
        self.recipe, self.layers, self.wanted = recipe, layers, wanted
        self.left_over: dict[tuple[str, tuple[bytes, ...]], Floats] = {}

    def serve(self, name: str, selection: Selection) -> Floats:
        key = tuple(np.asarray(indices, np.int64).tobytes() for indices in selection)
        if (ready := self.left_over.pop((name, key), None)) is not None:
            return ready
        results = self.recipe.formula(*(layer.read(selection) for layer in self.layers))
        made = dict(zip(self.recipe.makes, results, strict=True))
        self.left_over = {(other, key): made[other] for other in made if other != name and other in self.wanted}
        return made[name]


@dataclass(frozen=True)
class Derived:
    name: str
    cooking: Cooking

    def read(self, selection: Selection) -> Floats:
        return self.cooking.serve(self.name, selection)
