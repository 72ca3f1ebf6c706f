"""From the sources' Datasets to plain arrays, refusing whatever would make a score wrong."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr

from ..arrays import Floats, Indices
from ..errors import KMCastError
from ..grid import Grid
from ..regrid import Bilinear, CellMeans, covering_indices, require_cover
from .quantities import SPEEDS, WIND_UNITS, known_units
from .slab import BILINEAR, MODEL, TRUTH, Source

Fields = dict[str, Floats]  # by variable: (member, sample, row, column)
COARSE = "coarse input"
_SPELLINGS = dict.fromkeys(("m/s", "m s**-1", "m s^-1", "m.s-1", "ms-1"), WIND_UNITS) | {"kelvin": "K", "degK": "K"}
_SPELLINGS |= dict.fromkeys(("unitless", "dimensionless", "none", "-"), "1")


def same_units(first: str, second: str) -> bool:
    """Units that are not stated may be any."""
    return not (first and second) or _SPELLINGS.get(first, first) == _SPELLINGS.get(second, second)


def with_speeds(fields: Fields) -> Fields:
    speeds = {
        speed: np.sqrt(np.square(fields[u]) + np.square(fields[v]))
        for speed, (u, v) in SPEEDS.items()
        if speed not in fields and u in fields and v in fields
    }
    return fields | speeds


def sampled_variables(dataset: xr.Dataset, wanted: Collection[str] | None = None) -> list[str]:
    """The variables that change from sample to sample; of those, the wanted ones. A speed brings its components."""
    dims = {"sample", *Grid.of(dataset).dims} if "lat" in dataset.coords else {"sample"}
    names = [str(name) for name, variable in dataset.data_vars.items() if dims <= set(variable.dims)]
    if wanted is None:
        return names
    parts = {part for name in wanted for part in (name, *SPEEDS.get(name, ()))}
    return [name for name in names if name in parts]


def describe_grid(grid: Grid) -> str:
    if grid.is_nowhere:
        return "a point without a position"
    return f"{grid.shape[0]} × {grid.shape[1]} points over {grid.bounds}"


class Loader:
    """Calls each source once for a chunk. The model, which comes first, decides the variables and their units."""

    def __init__(
        self, sources: Mapping[str, Source], coarse: Source | None, grid: Grid, variables: Collection[str] | None
    ) -> None:
        self.sources, self.coarse, self.grid, self.variables = sources, coarse, grid, variables
        self.units: dict[str, str] = {}
        self.sizes: dict[tuple[str, str], int] = {}
        self.coarse_grid: Grid | None = None

    def __call__(self, positions: Indices) -> dict[str, Fields]:
        """The fields by source. A coarse source gives two: itself, and its interpolation."""
        loaded = {}
        for name, source in self.sources.items():
            dataset = source(positions)
            if name == MODEL and not self.units:
                self._choose_variables(dataset)
            if "lat" in dataset.coords and not self.grid.matches(Grid.of(dataset)):
                raise KMCastError(
                    f"The grid of '{name}' ({describe_grid(Grid.of(dataset))}) is not the one being scored "
                    f"({describe_grid(self.grid)}). Regrid it first."
                )
            loaded[name] = with_speeds(self._arrays(name, dataset, self.grid, len(positions)))
        if self.coarse is not None:
            dataset = self.coarse(positions)
            if self.coarse_grid is None:
                self._fit_coarse(Grid.of(dataset))
            assert self.coarse_grid is not None
            fields = self._arrays(COARSE, dataset.isel(self.coarse_window), self.coarse_grid, len(positions))
            loaded[BILINEAR] = with_speeds({name: self.interpolate(values) for name, values in fields.items()})
            loaded[COARSE] = with_speeds(fields)
        return loaded

    def _choose_variables(self, dataset: xr.Dataset) -> None:
        for name in sampled_variables(dataset, self.variables):
            self.units[name] = known_units(name) or str(dataset[name].attrs.get("units", ""))
        self.units |= {speed: WIND_UNITS for speed, parts in SPEEDS.items() if set(parts) <= set(self.units)}
        absent = [name for name in self.variables or () if name not in self.units]
        if absent or not self.units:
            raise KMCastError(
                f"The forecast has no {', '.join(absent) or 'fields'} to score: it holds "
                f"{', '.join(sampled_variables(dataset)) or 'nothing over time'}. Check it, and verify.variables."
            )

    def _fit_coarse(self, whole: Grid) -> None:
        require_cover(whole, self.grid, "The coarse input")
        rows, columns = covering_indices(whole, self.grid)
        self.coarse_window = dict(zip(whole.dims, (rows, columns), strict=True))
        self.coarse_grid = whole.take(rows, columns)
        self.interpolate = Bilinear.between(self.coarse_grid, self.grid)
        self.scale_factor = float(np.sqrt(np.prod(self.coarse_grid.spacing_km) / np.prod(self.grid.spacing_km)))

    def cell_means(self) -> CellMeans | None:
        """The map to the coarse cells; None where the input is absent or is no coarser than the fine grid."""
        return CellMeans(self.grid, self.coarse_grid) if self.coarse_grid and self.scale_factor > 1.5 else None

    def _arrays(self, source: str, dataset: xr.Dataset, grid: Grid, samples: int) -> Fields:
        fields = {}
        for name in sampled_variables(dataset, self.units):
            variable, wanted = (
                dataset[name].variable,
                {"sample": samples, **dict(zip(grid.dims, grid.shape, strict=True))},
            )
            if not same_units(units := str(variable.attrs.get("units", "")), self.units[name]):
                raise KMCastError(
                    f"{name} of '{source}' is in {units}, but is scored in {self.units[name]}. Convert it, or read "
                    "it with kmcast.open_fields, which does."
                )
            if {dim: size for dim, size in variable.sizes.items() if dim != "member"} != wanted:
                raise KMCastError(f"{name} of '{source}' has the sizes {dict(variable.sizes)}. It must have {wanted}.")
            values = variable.transpose(..., *wanted).values.astype(np.float32, order="C", copy=False)
            fields[name] = values.reshape(-1, samples, *grid.shape)
            size = len(fields[name])
            if source == TRUTH and size > 1:
                raise KMCastError(f"The truth has {size} members. Choose one; and check that it is not the forecast.")
            if self.sizes.setdefault((source, name), size) != size:
                raise KMCastError(
                    f"The number of members of '{source}' changes between samples. Score each part alone."
                )
        if not fields:
            raise KMCastError(
                f"'{source}' holds {', '.join(sampled_variables(dataset)) or 'no fields'}, and none of the forecast's "
                f"{', '.join(self.units)}. Give files with the same variables."
            )
        return fields
