"""`open_fields`: from paths to the one kind of Dataset that the rest of KMCast knows."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...core.arrays import Floats
from ...core.config.reading import ReadOptions
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.published import SCALED_U
from ...core.variables import STATIC, VARIABLES
from ..paths import Paths, as_listed
from .catalogue import Catalogue
from .derived import Cooking, Derived, Recipe, grid_angle, ingredients, recipe_for
from .formats import scan_files
from .lazy import Constant, Joined, lazy_array, read_layer
from .naming import COSINE, SINE, same_name
from .netcdf.handles import close_files
from .samples import Samples, to_dates
from .source import Layer, Selection, Source

log = logging.getLogger(__name__)

_SCALED_ATTRS = {"long_name": "eastward wind at 10 m, scaled to 0..1 by an unpublished range", "units": "1"}


def open_fields(
    paths: Paths,
    variables: Iterable[str] | None = None,
    *,
    options: ReadOptions | None = None,
    also: Iterable[str] = (),
    ensemble: bool = False,
) -> xr.Dataset:
    """Open NetCDF, wrfout or GRIB files as one Dataset, in SI units and with earth-relative wind.

    `paths` is a file, a folder, a glob or a list of these. `variables` defaults to all the known ones that the files
    hold; `terrain` and `landmask` come whenever they are there. Variables are float32 over (`member`, for ensembles;
    `sample`; the two grid dimensions). Values are read, and their ranges checked, when they are used.

    Other variables keep their own names and units. They come when named, in any case, in `variables` or in `also`
    (which need not be there), or when the files hold no known one. A series at a point is on a 1×1 grid. With
    `ensemble`, a single labelled member has a `member` dimension too, and labels must be unique.
    """
    options = options or ReadOptions()
    requested = (
        None if variables is None else list(dict.fromkeys([variables] if isinstance(variables, str) else variables))
    )
    if options.wind_relative_to not in (None, "earth", "grid"):
        raise KMCastError(f"datasets.read.wind_relative_to is {options.wind_relative_to}; it must be earth or grid.")
    catalogue = _catalogue(as_listed(paths), requested, also, options)
    names, held, attrs = catalogue.variables(), catalogue.held, catalogue.attrs or {}
    needed = {layer for name in names for layer in ingredients(name, held)}
    timed = [source for source in catalogue.sources if needed & set(source.layers)]
    grid = _common_grid(timed or catalogue.sources)
    checked = not any(key.startswith("kmcast_") for key in attrs)  # a poor model's output must still be scored
    static = _static_layers(catalogue.sources, grid, checked)
    data: dict[str, Any] = {
        name: (grid.dims, lazy_array(static[name], grid.shape), VARIABLES[name].attrs)
        for name in STATIC
        if name in static
    }
    coords = grid.coords

    if names:
        samples = Samples.of(timed)
        if requested is None and not samples.split_by_variable(needed):
            names = _held_throughout(names, held, samples)
        samples.keep_complete({layer for name in names for layer in ingredients(name, held)})
        samples.report_gaps()
        layers = static | {name: Joined(name, timed, places, checked) for name, places in samples.places.items()}
        coords |= _sample_coords(samples, ensemble)
        dims = ("member", "sample", *grid.dims)["member" not in coords :]
        shape = (len(samples.members), len(samples.times.valid), *grid.shape)[-len(dims) :]
        described = catalogue.others | {SCALED_U: _SCALED_ATTRS}
        data = {
            name: (dims, lazy_array(layer, shape), VARIABLES[name].attrs if name in VARIABLES else described[name])
            for name, layer in _served_layers(names, layers).items()
        } | data
    catalogue.report([*needed, *STATIC])
    fields = xr.Dataset(data, coords, attrs)
    fields.set_close(partial(close_files, {source.path for source in catalogue.sources}))
    return fields


def _scan(paths: list[Path], catalogue: Catalogue, options: ReadOptions) -> Catalogue:
    for path, contents in scan_files(paths, options):
        catalogue.add(path, contents)
    return catalogue


def _catalogue(paths: list[Path], requested: list[str] | None, also: Iterable[str], options: ReadOptions) -> Catalogue:
    """Which unknown variables to serve depends on all the files, so those take a second scan."""
    first = _scan(paths, Catalogue(requested), options)
    asked = [*(options.names if requested is None else requested), *also]
    found = {name: held for name in asked if (held := same_name(name, first.others))}
    own = list(dict.fromkeys(found.values() if found or requested is not None or first.has_known else first.others))
    if not own:
        return first
    if requested is not None:
        requested = list(dict.fromkeys([*(found.get(name, name) for name in requested), *own]))
    return _scan(
        paths, Catalogue(requested, own), replace(options, names={name: name for name in own} | dict(options.names))
    )


def _common_grid(sources: list[Source]) -> Grid:
    first = sources[0]
    for other in sources:
        if other.grid is not first.grid:
            one, another = (
                f"{source.path} ({source.grid.shape[0]}×{source.grid.shape[1]} points, {source.grid.bounds})"
                for source in (first, other)
            )
            raise KMCastError(
                f"{one} and {another} are on different grids. Select the files of one grid with a glob, such as "
                "'wrfout_d02_*'. A moving nest cannot be used."
            )
    return first.grid


def _read_static(source: Source, name: str, checked: bool) -> Floats:
    everywhere = Selection(*(np.arange(size) for size in (1, 1, *source.grid.shape)))
    return np.asarray(read_layer(source, name, everywhere, checked)[0, 0])


def _from_angle(function: np.ufunc, angle: Constant) -> Floats:
    return np.asarray(function(angle.values))


def _static_layers(sources: list[Source], grid: Grid, checked: bool) -> dict[str, Layer]:
    """Each static field from the first file that has it on this grid. The grid's angle defaults to its bearings."""
    on_grid = [source for source in sources if source.grid is grid]
    angle = Constant(partial(grid_angle, grid, on_grid[0].x_decreases))
    layers: dict[str, Layer] = {
        SINE: Constant(partial(_from_angle, np.sin, angle)),
        COSINE: Constant(partial(_from_angle, np.cos, angle)),
    }
    holders = {name: source for source in reversed(on_grid) if source.times is None for name in source.layers}
    layers |= {name: Constant(partial(_read_static, source, name, checked)) for name, source in holders.items()}
    if unused := [source.path for source in sources if source.times is None and source.layers.keys() - layers]:
        log.warning("The terrain or land mask of %s is on another grid, and is not used.", unused[0])
    return layers


def _held_throughout(names: list[str], held: set[str], samples: Samples) -> list[str]:
    throughout = [name for name in names if samples.complete(ingredients(name, held)).all()]
    if throughout and throughout != names:
        log.warning("Left out %s, which only some files hold.", ", ".join(n for n in names if n not in throughout))
    return throughout or names


def _sample_coords(samples: Samples, ensemble: bool) -> dict[str, Any]:
    if ensemble and (path := next((source.path for source in samples.sources if source.renumbered), None)):
        raise KMCastError(f"{path} has duplicate member labels. Give each member a label of its own.")
    times = samples.times
    coords: dict[str, Any] = {
        name: ("sample", to_dates(seconds, times.calendar), {"standard_name": name})
        for name, seconds in (("time", times.valid), ("forecast_reference_time", times.start))
        if seconds is not None
    }
    if len(samples.members) > 1 or any(one.has_member_axis or (ensemble and one.labelled) for one in samples.sources):
        coords["member"] = ("member", np.array(samples.members), {"standard_name": "realization"})
    return coords


def _served_layers(names: list[str], layers: dict[str, Layer]) -> dict[str, Layer]:
    served: dict[str, Layer] = {}
    cooking: dict[Recipe, Cooking] = {}
    for name in names:
        if recipe := recipe_for(name, layers):
            cooking.setdefault(recipe, Cooking(recipe, [layers[need] for need in recipe.needs], names))
        served[name] = Derived(name, cooking[recipe]) if recipe else layers[name]
    return served
