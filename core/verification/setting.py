"""When and where the samples lie, and the groups that scores are broken down by."""

from functools import cached_property

import numpy as np
import xarray as xr

from ..arrays import Array, Indices
from ..config.verification import VerifyOptions
from ..errors import KMCastError
from ..grid import Grid
from ..metrics.bootstrap import BlockBootstrap, default_block_length
from ..times import DAY, time_step, to_seconds

Groups = dict[str, dict[str, Indices]]  # kind of breakdown -> label -> positions
_SMALLEST_FIELD, _FEWEST_POINTS = 4, 128


def _check(options: VerifyOptions) -> None:
    rules = {
        "neighbourhoods": (all(width >= 1 for width in options.neighbourhoods), "widths of at least one cell"),
        "elevation_bands": (all(np.diff(list(options.elevation_bands)) > 0), "rising heights"),
        "lag_hours": (all(hours > 0 for hours in options.lag_hours), "positive hours"),
        "return_periods": (all(years > 1 for years in options.return_periods), "periods of more than one year"),
        "block_length": (options.block_length is None or options.block_length >= 1, "at least 1"),
        "chunk_samples": (options.chunk_samples is None or options.chunk_samples >= 1, "at least 1"),
        "station_interpolation": (options.station_interpolation in ("nearest", "bilinear"), "nearest or bilinear"),
        "station_tolerance_minutes": (options.station_tolerance_minutes >= 0, "zero or more"),
    }
    for name, (holds, wanted) in rules.items():
        if not holds:
            raise KMCastError(f"verify.{name} cannot be {getattr(options, name)}. Give {wanted}.")


def _by_value(values: Array) -> dict[str, Indices]:
    return {f"{value:g}": np.flatnonzero(values == value) for value in np.unique(values)}


def some_points(points: int, wanted: int) -> Indices:
    """A fixed random choice, for scores that must hold many samples at once; at least 128, or all."""
    return np.sort(np.random.default_rng(0).choice(points, min(points, max(wanted, _FEWEST_POINTS)), replace=False))


class Setting:
    def __init__(self, samples: xr.Dataset, options: VerifyOptions) -> None:
        _check(options)
        self.samples, self.options = samples, options
        self.grid = Grid.of(samples)
        self.times: Array = samples["time"].values
        if not len(self.times):
            raise KMCastError("There are no samples to score. Give files that hold at least one time.")
        self.seconds = to_seconds(self.times)
        starts = samples.coords.get("forecast_reference_time")
        self.starts = None if starts is None else np.broadcast_to(to_seconds(starts.values), self.seconds.shape)
        if self.starts is not None and (self.starts == self.seconds).all():
            self.starts = None  # analyses form one series
        self.step = time_step(self.seconds, self.starts)
        self.real_times = not samples.attrs.get("placeholder_times")
        self.spatial = min(self.grid.shape) >= _SMALLEST_FIELD
        self.real_grid = min(self.grid.shape) > 1 and not samples.attrs.get("placeholder_grid")
        self.spacing = self.grid.spacing_km if self.real_grid else (1.0, 1.0)
        self.distance_unit = "km" if self.real_grid else "cells"
        self.valid_times, self.time_of_sample = np.unique(self.seconds, return_inverse=True)

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def period(self) -> list[str]:
        return [self.time_label(int(find(self.seconds))) for find in (np.argmin, np.argmax)]

    def time_label(self, position: int) -> str:
        return str(self.times[position])[:16].replace("T", " ") if self.real_times else f"sample {position}"

    def static(self, name: str) -> Array | None:
        return self.samples[name].transpose(*self.grid.dims).values if name in self.samples else None

    @cached_property
    def bootstrap(self) -> BlockBootstrap:
        step = time_step(self.valid_times) if self.real_times else 0
        length = default_block_length(len(self.valid_times), DAY / step if step else 0)
        return BlockBootstrap(len(self.valid_times), self.options.block_length or length)

    @cached_property
    def sample_groups(self) -> Groups:
        if not self.real_times:
            return {}
        groups = {} if self.starts is None else {"lead_hours": _by_value((self.seconds - self.starts) / 3600)}
        return groups | {part: _by_value(getattr(self.samples["time"].dt, part).values) for part in ("month", "hour")}

    @cached_property
    def grid_groups(self) -> Groups:
        groups: Groups = {}
        landmask, terrain = self.static("landmask"), self.static("terrain")
        if landmask is not None:
            groups["surface"] = {"land": np.flatnonzero(landmask >= 0.5), "sea": np.flatnonzero(landmask < 0.5)}
        if terrain is not None:
            land = terrain if landmask is None else np.where(landmask >= 0.5, terrain, np.nan)
            groups["elevation"] = self.elevation_bands(land)
        return groups

    def elevation_bands(self, heights: Array) -> dict[str, Indices]:
        edges = [-np.inf, *self.options.elevation_bands, np.inf]
        bands: dict[str, Indices] = {}
        for low, high in zip(edges, edges[1:], strict=False):
            label = f"under {high:g}" if low == -np.inf else f"from {low:g}" if high == np.inf else f"{low:g}-{high:g}"
            bands[f"{label} m"] = np.flatnonzero((heights >= low) & (heights < high))
        return bands

    def lagged(self, seconds: int) -> tuple[Indices, Indices]:
        """Positions of the pairs of samples that lie this far apart in one forecast run."""
        runs = np.zeros_like(self.seconds) if self.starts is None else self.starts
        position_of = {key: at for at, key in enumerate(zip(runs.tolist(), self.seconds.tolist(), strict=True))}
        pairs = [
            (at, position_of[run, t + seconds])
            for (run, t), at in position_of.items()
            if (run, t + seconds) in position_of
        ]
        earlier, later = np.array(pairs, np.intp).reshape(-1, 2).T
        return earlier, later

    @cached_property
    def complete_years(self) -> list[Indices]:
        """The samples of each year that has at least 330 days of data."""
        if not self.real_times:
            return []
        years = _by_value(self.samples["time"].dt.year.values).values()
        return [year for year in years if len(np.unique(self.seconds[year] // DAY)) >= 330]
