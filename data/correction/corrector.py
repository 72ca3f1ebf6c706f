"""A correction, computed a tile of the grid at a time: a tile holds whole series, and shrinks as they lengthen."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import xarray as xr

from ...core.arrays import Floats, Indices, Window
from ...core.climate.statistics import direction_distance, quantile_error, quantiles
from ...core.times import DAY
from ...core.variables import VARIABLES
from ...core.verification.loading import with_speeds
from ..daily import DAILY_MEANS
from ..pairing import describe_period
from ..pairs import CoarseInput, Fields
from ..writer import Piece, sample_coords
from .mapping import QuantileMap
from .records import Records, years_of

MARKER = "kmcast_correction"
_TILE_VALUES = 2**24
_BOUNDS = {"rh2m": (0.0, 100.0), "q850": (0.0, np.inf)}
Series = dict[str, Floats]  # by variable: (point, time)


class Corrector:
    def __init__(self, records: Records) -> None:
        self.records, self.options, self.grid = records, records.options, records.reference.grid
        self.dim, coords = sample_coords(records.input.data)
        self.frame = xr.Dataset(coords=coords | self.grid.coords, attrs=self._attrs())
        self._errors: dict[str, list[Floats]] = defaultdict(list)

    def _attrs(self) -> dict[str, str | int]:
        records = self.records
        origins = dict.fromkeys(each.data.attrs.get("source") for each in (records.input, records.reference))
        return {
            "Conventions": "CF-1.11",
            "title": "Climate-model output, bias-corrected by KMCast",
            "source": "; ".join(str(origin) for origin in origins if origin) or "unknown",
            MARKER: f"{self.options.method} by {self.options.group}, {self.options.quantiles} quantiles",
            "kmcast_historical_period": describe_period(records.historical.data),
            "kmcast_reference_period": describe_period(records.reference.data),
            **({DAILY_MEANS: 1} if records.step == DAY else {}),
        }

    def tiles(self) -> list[Window]:
        records, (height, width) = self.records, self.grid.shape
        times = len(records.input) + len(records.historical) + len(records.reference)
        points = max(_TILE_VALUES // (times * len(records.variables)), 1)
        rows, columns = max(points // width, 1), min(points, width)
        corners = product(range(0, height, rows), range(0, width, columns))
        return [(slice(top, top + rows), slice(left, left + columns)) for top, left in corners]

    def _series(self, fields: Fields, tile: Window) -> Series:
        names, part = self.records.variables, self.grid.take(*tile)
        if fields.grid.matches(self.grid):
            values = fields.crop(*tile).values(names, slice(None))
        else:
            values = CoarseInput(fields, names, part, part)(slice(None))
        return {name: np.ascontiguousarray(values[:, at].reshape(len(values), -1).T) for at, name in enumerate(names)}

    def _mapped(self, name: str, mapping: QuantileMap, values: Floats, years: Indices) -> Floats:
        options = self.options
        if options.method == "eqm":
            mapped = mapping.empirical(values)
        else:
            mapped = mapping.delta(values, years, options.window_years, options.detrend)
        return np.clip(mapped, *_BOUNDS.get(name, VARIABLES[name].valid_range))

    def piece(self, tile: Window) -> Piece:
        records = self.records
        values, historical, reference = (
            self._series(fields, tile) for fields in (records.input, records.historical, records.reference)
        )
        years, historical_years = years_of(records.input), years_of(records.historical)
        for group in records.groups:
            before = {name: series[:, group.historical] for name, series in historical.items()}
            wanted, after = {name: series[:, group.reference] for name, series in reference.items()}, {}
            for name, series in values.items():
                mapping = QuantileMap.fit(before[name], wanted[name], self.options.quantiles)
                series[:, group.input] = self._mapped(name, mapping, series[:, group.input], years[group.input])
                after[name] = self._mapped(name, mapping, before[name], historical_years[group.historical])
            self._check(*map(with_speeds, (before, after, wanted)))
        dims, shape = (self.dim, *self.grid.dims), (len(years), *self.grid.take(*tile).shape)
        return Piece(
            dict(zip(self.grid.dims, tile, strict=True)),
            {name: xr.Variable(dims, own.T.reshape(shape), VARIABLES[name].attrs) for name, own in values.items()},
        )

    def _check(self, before: Series, after: Series, wanted: Series) -> None:
        for name in wanted:
            true = quantiles(wanted[name])
            self._errors[name].append(
                np.array([quantile_error(quantiles(each[name]), true) for each in (before, after)])
            )
        if "speed" in wanted:
            self._errors["direction"].append(np.array([direction_distance(each, wanted) for each in (before, after)]))

    def errors(self) -> Iterator[tuple[str, float, float]]:
        """The historical run's distance from the reference, before and after, over the points and groups so far."""
        for name, parts in self._errors.items():
            before, after = np.concatenate(parts, axis=1).mean(axis=1)
            yield name, float(before), float(after)
