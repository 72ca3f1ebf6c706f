"""Simulated fields as CF NetCDF files, each with the recipe that it was written from."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from tqdm import tqdm

from ...core.arrays import Array, Floats
from ...core.config.simulation import SimulationOptions
from ...core.grid import Grid
from ...core.variables import VARIABLES
from ..readers.samples import to_dates
from ..readers.source import GREGORIAN
from ..writing.writer import Piece, read_attribute, time_variable, write
from .climate import ClimateRun, model_run, reference_run
from .region import Region

SOURCE = "Simulated by KMCast: a fictitious region, neither observations nor a weather model's output"
_RECIPE_ATTRIBUTE = "kmcast_simulation"
_VERSION = 1  # raise it when the same options give other values
_BLOCK_POINTS = 2**19  # values of each variable that are held between writes


def region_paths(folder: Path) -> tuple[Path, Path]:
    return folder / "coarse.nc", folder / "fine.nc"


def climate_paths(folder: Path) -> tuple[Path, Path]:
    return folder / "climate_model.nc", folder / "climate_reference.nc"


def recipe(options: SimulationOptions) -> dict[str, object]:
    """Everything that decides the files' values."""
    return {"version": _VERSION, **asdict(options)}


def recipe_of(path: Path) -> dict[str, object] | None:
    """The recipe that a file was written from; None if the simulation did not write it."""
    try:
        return dict(json.loads(str(read_attribute(path, _RECIPE_ATTRIBUTE))))
    except (TypeError, ValueError):
        return None


def _pieces(count: int, block: int, fields_at: Callable[[range], dict[str, Floats]]) -> Iterator[Piece]:
    for first in tqdm(range(0, count, block), desc="Simulating", disable=None, leave=False):
        fields = fields_at(range(first, min(first + block, count)))
        yield Piece(
            {"time": slice(first, min(first + block, count))},
            {name: _variable(name, each) for name, each in fields.items()},
        )


def _variable(name: str, values: Floats) -> xr.Variable:
    return xr.Variable(("time", "lat", "lon")[-values.ndim :], values, VARIABLES[name].attrs)


def file_attrs(recipe: dict[str, object]) -> dict[str, str]:
    return {"Conventions": "CF-1.11", "source": SOURCE, _RECIPE_ATTRIBUTE: json.dumps(recipe)}


def write_series(
    path: Path,
    grid: Grid,
    times: Array,
    recipe: dict[str, object],
    fields_at: Callable[[range], dict[str, Floats]],
    static: dict[str, Floats] | None = None,
) -> None:
    """Write a block of times at once. `fields_at` gives the variables at those positions."""
    variables = {name: _variable(name, values) for name, values in (static or {}).items()}
    frame = xr.Dataset(variables, {"time": time_variable("time", times, "time"), **grid.coords}, file_attrs(recipe))
    write(path, frame, _pieces(len(times), min(max(_BLOCK_POINTS // math.prod(grid.shape), 1), 256), fields_at))


def _stacked(sample: Callable[[int], dict[str, Floats]], positions: range) -> dict[str, Floats]:
    samples = [sample(at) for at in positions]
    return {name: np.stack([fields[name] for fields in samples]) for name in samples[0]}


def write_region(options: SimulationOptions, folder: Path) -> tuple[Path, Path]:
    """Write `coarse.nc` and `fine.nc`, and return their paths in that order."""
    region, (coarse_path, fine_path) = Region(options), region_paths(folder)
    times = to_dates(np.array(region.seconds), GREGORIAN)
    static = {"terrain": region.landscape.terrain, "landmask": region.landscape.land}
    fine = partial(_stacked, lambda at: region.sample(at)[1])
    coarse = partial(_stacked, lambda at: region.atmosphere.at(region.seconds[at])[1])
    write_series(fine_path, region.fine_grid, times, recipe(options), fine, static)
    write_series(coarse_path, region.coarse_grid, times, recipe(options), coarse)
    return coarse_path, fine_path


def _winds(run: ClimateRun, positions: range) -> dict[str, Floats]:
    wind = run.wind(np.array(run.seconds[positions.start : positions.stop]))
    return {"u10": wind.real, "v10": wind.imag}


def write_climate(options: SimulationOptions, folder: Path) -> None:
    """Write `climate_model.nc` and `climate_reference.nc`."""
    region = Region(options)
    for path, make in zip(climate_paths(folder), (model_run, reference_run), strict=True):
        run = make(region, options.climate_years)
        write_series(
            path, run.grid, to_dates(np.array(run.seconds), run.calendar), recipe(options), partial(_winds, run)
        )
