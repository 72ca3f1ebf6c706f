"""The simulated region as a pair of CF NetCDF files."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import netCDF4
import numpy as np
from tqdm import tqdm

from ...core.arrays import Floats
from ...core.config.simulation import SimulationOptions
from ...core.files import atomic
from ...core.grid import Grid
from ...core.times import EPOCH_UNITS
from ...core.variables import VARIABLES
from ..writer import read_attribute
from .climate import model_run, reference_run
from .region import Region

SOURCE = "Simulated by KMCast: a fictitious region, neither observations nor a weather model's output"
RECIPE_ATTRIBUTE = "kmcast_simulation"
_VERSION = 1  # raise it when the same options give other values
_BLOCK_POINTS = 2**19  # fine-grid values of each variable that are held between writes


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
        return dict(json.loads(str(read_attribute(path, RECIPE_ATTRIBUTE))))
    except (TypeError, ValueError):
        return None


@contextmanager
def _create(
    path: Path, grid: Grid, seconds: Sequence[int], options: SimulationOptions, calendar: str = "proleptic_gregorian"
) -> Iterator[netCDF4.Dataset]:
    time_attrs = {"standard_name": "time", "units": EPOCH_UNITS, "calendar": calendar}
    with atomic(path) as scratch, netCDF4.Dataset(scratch, "w") as file:
        file.set_fill_off()
        file.setncatts({"Conventions": "CF-1.11", "source": SOURCE, RECIPE_ATTRIBUTE: json.dumps(recipe(options))})
        for name, (_, values, attrs) in {"time": ("time", np.array(seconds), time_attrs), **grid.coords}.items():
            file.createDimension(name, len(values))
            axis = file.createVariable(name, values.dtype, (name,))
            axis.setncatts(attrs)
            axis[:] = values
        yield file


def _write(file: netCDF4.Dataset, name: str, values: Floats, where: slice = slice(None)) -> None:
    if name not in file.variables:
        file.createVariable(name, "f4", ("time", "lat", "lon")[-values.ndim :]).setncatts(VARIABLES[name].attrs)
    file[name][where] = values


def write_region(options: SimulationOptions, folder: Path) -> tuple[Path, Path]:
    """Write `coarse.nc` and `fine.nc`, a block of times at once, and return their paths in that order."""
    region = Region(options)
    coarse_path, fine_path = region_paths(folder)
    block = min(256, max(1, _BLOCK_POINTS // (options.shape[0] * options.shape[1])))
    with (
        _create(coarse_path, region.coarse_grid, region.seconds, options) as coarse_file,
        _create(fine_path, region.fine_grid, region.seconds, options) as fine_file,
        tqdm(total=options.samples, desc="Simulating", unit="sample", disable=None, leave=False) as progress,
    ):
        for first in range(0, options.samples, block):
            stop = min(first + block, options.samples)
            coarse, fine = zip(*map(region.sample, range(first, stop)), strict=True)
            for file, samples in ((coarse_file, coarse), (fine_file, fine)):
                for name in samples[0]:
                    _write(file, name, np.stack([fields[name] for fields in samples]), slice(first, stop))
            progress.update(stop - first)
        _write(fine_file, "terrain", region.landscape.terrain)
        _write(fine_file, "landmask", region.landscape.land)
    return coarse_path, fine_path


def write_climate(options: SimulationOptions, folder: Path) -> None:
    """Write `climate_model.nc` and `climate_reference.nc`."""
    region = Region(options)
    for path, make in zip(climate_paths(folder), (model_run, reference_run), strict=True):
        run = make(region, options.climate_years)
        block = max(1, _BLOCK_POINTS // (8 * run.grid.shape[0] * run.grid.shape[1]))
        with _create(path, run.grid, run.seconds, options, run.calendar) as file:
            for first in range(0, len(run.seconds), block):
                where = slice(first, first + block)
                wind = run.wind(np.array(run.seconds[where]))
                _write(file, "u10", wind.real, where)
                _write(file, "v10", wind.imag, where)
