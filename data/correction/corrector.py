"""A correction, computed on whole series, a few points at a time. Each file is read or written in one pass."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import xarray as xr

from ...core.arrays import Floats, Indices
from ...core.climate.statistics import direction_distance, quantile_error, quantiles
from ...core.files import require_room
from ...core.progress import progress_bar
from ...core.times import DAY
from ...core.variables import VARIABLES
from ...core.verification.loading import with_speeds
from ..daily import DAILY_MEANS
from ..pairing import describe_period
from ..pairs import CoarseInput
from ..spool import ITEM_BYTES, Spool
from ..writing.writer import Piece, sample_coords
from .mapping import QuantileMap
from .records import Records, years_of

MARKER = "kmcast_correction"
_TILE_VALUES = 2**22
_FIELD_VALUES = 2**21
_BOUNDS = {"rh2m": (0.0, 100.0), "q850": (0.0, np.inf)}
Series = dict[str, Floats]  # by variable: (point, time)


class Corrector:
    def __init__(self, records: Records) -> None:
        self.records, self.options, self.grid = records, records.options, records.reference.grid
        self.dim, coords = sample_coords(records.input.data)
        self.frame = xr.Dataset(coords=coords | self.grid.coords, attrs=self._attrs())
        self._years = years_of(records.input), years_of(records.historical)
        self._errors: dict[str, Floats] = defaultdict(lambda: np.zeros(3))  # sums before and after, and their count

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

    def pieces(self, folder: Path) -> Iterator[Piece]:
        """The corrected fields. Until the last, `folder` holds a scratch copy of the records."""
        records, names, points = self.records, self.records.variables, int(np.prod(self.grid.shape))
        sources = records.input, records.historical, records.reference
        point_values = sum(map(len, sources)) * len(names)
        needed = ITEM_BYTES * points * (point_values + len(records.input) * len(names))
        require_room(folder, needed, "Give region.box or correct.variables, or put correct.output on a larger disk.")
        with ExitStack() as stack:
            bar, spools = stack.enter_context(progress_bar(4)), []
            for fields in sources:
                shape = len(fields), len(names), points
                scratch = stack.enter_context(TemporaryFile(dir=folder))
                spools.append(Spool(scratch, shape, max(_TILE_VALUES // point_values, 1)))
                read = CoarseInput(fields, names, self.grid, self.grid)
                for times in self._runs_of_times(len(fields), max(points, int(np.prod(read.fields.grid.shape)))):
                    spools[-1].write_times(times.start, read(times).reshape(-1, *shape[1:]))
                bar.update(1 / len(sources))
            for tile in spools[0].tiles:
                series = [
                    dict(zip(names, each.read_tile(tile).transpose(1, 2, 0).copy(), strict=True)) for each in spools
                ]
                self._correct(*series)
                spools[0].write_tile(tile, np.transpose(list(series[0].values()), (2, 0, 1)))
                bar.update(2.5 / len(spools[0].tiles))
            dims = self.dim, *self.grid.dims
            for times in self._runs_of_times(len(records.input), points):
                layers = spools[0].read_times(times).reshape(-1, len(names), *self.grid.shape)
                variables = {
                    key: xr.Variable(dims, layers[:, at], VARIABLES[key].attrs) for at, key in enumerate(names)
                }
                yield Piece({self.dim: times}, variables)
            bar.update(4 - bar.n)

    def _runs_of_times(self, count: int, points: int) -> list[slice]:
        size = max(_FIELD_VALUES // (points * len(self.records.variables)), 1)
        return [slice(first, min(first + size, count)) for first in range(0, count, size)]

    def _mapped(self, name: str, mapping: QuantileMap, values: Floats, years: Indices) -> Floats:
        options = self.options
        if options.method == "eqm":
            mapped = mapping.empirical(values)
        else:
            mapped = mapping.delta(values, years, options.window_years, options.detrend)
        return np.clip(mapped, *_BOUNDS.get(name, VARIABLES[name].valid_range))

    def _correct(self, values: Series, historical: Series, reference: Series) -> None:
        """In place."""
        records, (years, historical_years) = self.records, self._years
        for group in records.groups:
            before = {name: series[:, group.historical] for name, series in historical.items()}
            wanted, after = {name: series[:, group.reference] for name, series in reference.items()}, {}
            for name, series in values.items():
                mapping = QuantileMap.fit(before[name], wanted[name], self.options.quantiles)
                series[:, group.input] = self._mapped(name, mapping, series[:, group.input], years[group.input])
                after[name] = self._mapped(name, mapping, before[name], historical_years[group.historical])
            self._check(*map(with_speeds, (before, after, wanted)))

    def _check(self, before: Series, after: Series, wanted: Series) -> None:
        errors = {}
        for name in wanted:
            true = quantiles(wanted[name])
            errors[name] = [quantile_error(quantiles(each[name]), true) for each in (before, after)]
        if "speed" in wanted:
            errors["direction"] = [direction_distance(each, wanted) for each in (before, after)]
        for name, (first, second) in errors.items():
            self._errors[name] += first.sum(), second.sum(), len(first)

    def errors(self) -> Iterator[tuple[str, float, float]]:
        """The historical run's distance from the reference, before and after, over the points and groups so far."""
        for name, (before, after, count) in self._errors.items():
            yield name, float(before / count), float(after / count)
