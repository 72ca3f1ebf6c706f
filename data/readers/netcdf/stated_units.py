"""A variable's units, as the file or the user states them."""

from ....core.config.reading import ReadOptions
from ...units import Linear, conversion
from ..naming import LAYER_UNITS, wind_layer
from ..source import Contents
from .handles import Entry


def units_map(entry: Entry, name: str, options: ReadOptions, contents: Contents) -> Linear | None:
    """The map to our units. Where there is none, the reason goes into `contents`."""
    target, served = LAYER_UNITS[name], wind_layer(name, grid_relative=False)
    units = options.units.get(entry.name) or options.units.get(served) or entry.text("units")
    remedy = f"State them with +datasets.read.units.{entry.name}=UNITS"
    if units and (linear := conversion(str(units), target)):
        return linear
    if target == "1":  # masks describe their values in many ways, and their range is checked
        return Linear()
    if units:
        contents.problems[served] = f"{entry.name} is in '{units}', which cannot be converted to {target}. {remedy}."
        return None
    if target == "%":
        contents.problems[served] = f"{entry.name} has no units, so it may be a fraction or a percentage. {remedy}."
        return None
    contents.guesses[name] = f"{entry.name} has no units, and is taken to be in {target}. {remedy} if not."
    return Linear()
