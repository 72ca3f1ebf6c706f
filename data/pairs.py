"""Coarse input and fine truth, cropped and matched sample for sample, and read on demand."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..core.arrays import Floats, Indices
from ..core.config.limits import MOST_GRID_POINTS
from ..core.config.reading import ReadOptions
from ..core.errors import KMCastError
from ..core.grid import Box, Grid, wrap_longitude
from ..core.regrid import Bilinear, CellMeans, covering_indices, require_cover
from ..core.times import DAY
from ..core.variables import STATIC, VARIABLES
from ..core.verification.loading import describe_grid
from .daily import daily_means, step_of
from .pairing import START, pair_samples
from .readers import MissingFiles, open_fields
from .readers.memory import in_our_units
from .readers.naming import KNOWN
from .scoring_inputs import as_fields, select_grid

log = logging.getLogger(__name__)

_NO_DATA_ADVICE = (
    "Fetch the published data with `python kmcast.py mode=download`, try the simulated region with `make demo`, or "
    "name your own files with datasets.ds_gfs_path and datasets.ds_wrf_path (datasets.ds_gfs_path=null makes the "
    "coarse input from the fine files)."
)


@dataclass(frozen=True, eq=False)
class Fields:
    """A lazy Dataset, with the name that messages call it by."""

    data: xr.Dataset
    name: str

    @classmethod
    def open(cls, paths: Any, options: ReadOptions, variables: Sequence[str] | None = None) -> "Fields":
        return cls(open_fields(paths, variables, options=options), str(paths))

    @classmethod
    def of(cls, given: Any, options: ReadOptions, variables: Sequence[str] | None = None) -> "Fields":
        """From files, or from a Dataset in KMCast's names and units."""
        if isinstance(given, xr.Dataset):
            return cls(as_fields(given, "input"), "The input")
        return cls.open(given, options, variables)

    @classmethod
    def open_training_data(cls, paths: Any, options: ReadOptions, variables: Sequence[str] | None = None) -> "Fields":
        try:
            return cls.open(paths, options, variables)
        except MissingFiles as error:
            raise KMCastError(f"{error} {_NO_DATA_ADVICE}") from error

    def __len__(self) -> int:
        return self.data.sizes["sample"]

    @property
    def grid(self) -> Grid:
        return Grid.of(self.data)

    def take(self, samples: Indices) -> "Fields":
        return Fields(self.data.isel(sample=samples), self.name)

    @property
    def sub_daily(self) -> bool:
        return 0 < step_of(self.data) < DAY

    def daily(self) -> "Fields":
        """Means of whole days. Fields that are not sub-daily are taken to be such means already."""
        return Fields(daily_means(self.data, f"The samples of {self.name}"), self.name) if self.sub_daily else self

    def crop(self, rows: slice | Indices, columns: slice | Indices) -> "Fields":
        return Fields(self.data.isel(dict(zip(self.grid.dims, (rows, columns), strict=True))), self.name)

    def require(self, variables: Sequence[str]) -> None:
        if unknown := [name for name in variables if name not in KNOWN]:
            raise KMCastError(
                f"{', '.join(unknown)} can only be calibrated or verified. Choose from {', '.join(VARIABLES)}."
            )
        if missing := [name for name in variables if name not in self.data]:
            held = ", ".join(map(str, self.data.data_vars)) or "none that KMCast knows"
            raise KMCastError(
                f"{self.name} lacks {', '.join(missing)}; its variables are {held}. Use files that have them, map "
                "other names with datasets.read.names, or train with datasets.inputs and datasets.targets to suit."
            )
        if "member" in self.data.dims:
            raise KMCastError(f"{self.name} is an ensemble, and a model takes one field a time. Give one member.")

    def values(self, variables: Sequence[str], samples: slice | Indices) -> Floats:
        """(sample, variable, row, column), all finite."""
        part = self.data[list(variables)].isel(sample=samples).transpose("sample", *self.grid.dims).load()
        part = in_our_units(part, self.name)
        values = np.stack([part[name].values for name in variables], axis=1, dtype=np.float32)
        if len(bad := np.argwhere(~np.isfinite(values).all(axis=(2, 3)))):
            sample, variable = bad[0]
            raise KMCastError(
                f"{self.name} has {np.count_nonzero(~np.isfinite(values[sample, variable]))} missing (NaN) values of "
                f"{variables[variable]} at {str(part['time'].values[sample])[:16]}. Fill them, leave that time out, or "
                "choose a region without them."
            )
        return values

    def static(self) -> dict[str, Floats]:
        fields = {name: self.data[name].values.astype(np.float32) for name in STATIC if name in self.data}
        for name, values in fields.items():
            if not np.isfinite(values).all():
                raise KMCastError(
                    f"{self.name} has missing (NaN) values of {name}. Fill them (0 over the sea) or drop it."
                )
        return fields


def crop_to_box(fine: Fields, box: Box | None) -> Fields:
    if box is not None:
        if fine.data.attrs.get("placeholder_grid"):
            raise KMCastError(
                f"{fine.name} has no latitudes and longitudes, so it cannot be cropped. Leave region out."
            )
        if (window := fine.grid.window(box)) is None:
            raise KMCastError(f"The region ({box}) lies outside {fine.name} ({fine.grid.bounds}). Change region.box.")
        fine = fine.crop(*window)
        log.info("The region (%s) meets the fine grid in %d×%d points: %s.", box, *fine.grid.shape, fine.grid.bounds)
    height, width = fine.grid.shape
    if min(height, width) < 4 or height * width > MOST_GRID_POINTS:
        raise KMCastError(
            f"The fine grid from {fine.name} has {height}×{width} points. KMCast takes from 4×4 to "
            f"{MOST_GRID_POINTS:,} points: change region.box."
        )
    return fine


def crop_to_grid(fine: Fields, grid: Grid) -> Fields:
    """The points of a model's grid, in its order, from files that may hold more or run the other way."""
    if (cropped := select_grid(fine.data, grid)) is None:
        raise KMCastError(
            f"{fine.name} ({describe_grid(fine.grid)}) is not on the model's grid ({describe_grid(grid)}). Use files "
            "of that grid, or train a model for this one."
        )
    return Fields(cropped, fine.name)


class CoarseInput:
    """A model's inputs on its coarse grid: the files' own points around the fine grid, unless `grid` is given."""

    def __init__(self, fields: Fields, variables: Sequence[str], fine: Grid, grid: Grid | None = None) -> None:
        fields.require(variables)
        self.variables = variables
        self.fields, self.grid, self.regrid = fields, grid or fields.grid, None
        if not fields.grid.matches(grid or fine):
            require_cover(fields.grid, fine, fields.name)
            self.fields = fields.crop(*covering_indices(fields.grid, grid or fine))
            self.grid = grid or self.fields.grid
            if not self.fields.grid.matches(self.grid):
                self.regrid = Bilinear.between(self.fields.grid, self.grid)

    def __call__(self, samples: slice | Indices) -> Floats:
        values = self.fields.values(self.variables, samples)
        return values if self.regrid is None else self.regrid(values)


class CoarsenedInput:
    """Inputs made from the fine fields, as area-weighted means over regular cells."""

    def __init__(self, fields: Fields, variables: Sequence[str], degrees: float, grid: Grid | None = None) -> None:
        from scipy.ndimage import distance_transform_edt

        fields.require(variables)
        self.fields, self.variables = fields, variables
        self.grid = grid or _cells_over(fields.grid.bounds, degrees)
        self.means = CellMeans(fields.grid, self.grid)
        # A projected grid leaves the corner cells empty; they copy the nearest cell that is not.
        self.nearest = distance_transform_edt(self.means.coverage == 0, return_distances=False, return_indices=True)

    def __call__(self, samples: slice | Indices) -> Floats:
        return self.means(self.fields.values(self.variables, samples))[..., self.nearest[0], self.nearest[1]]


def _cells_over(box: Box, degrees: float) -> Grid:
    def axis(low: float, high: float) -> Floats:
        first = round(low / degrees)
        return np.arange(first, max(round(high / degrees), first + 1) + 1) * degrees

    return Grid(axis(box.south, box.north), wrap_longitude(axis(box.west, box.west + (box.east - box.west) % 360)))


def match_samples(coarse: Fields, fine: Fields) -> tuple[Fields, Fields]:
    """Both with the same samples in the same order, and with the coarse one's forecast starts."""
    if coarse.data.attrs.get("published") or any(each.data.attrs.get("placeholder_times") for each in (coarse, fine)):
        if len(coarse) != len(fine):
            raise KMCastError(
                f"{coarse.name} has {len(coarse)} samples and {fine.name} {len(fine)}, with no times to pair them by."
            )
        return coarse, fine
    try:
        in_coarse, in_fine = pair_samples(coarse.data, fine.data)
    except KMCastError as error:
        raise KMCastError(f"{coarse.name} and {fine.name}: {error}") from error
    coarse, matched = coarse.take(in_coarse), fine.take(in_fine).data.drop_vars(START, errors="ignore")
    starts = {START: coarse.data[START].variable} if START in coarse.data.coords else {}
    return coarse, Fields(matched.assign_coords(starts), fine.name)
