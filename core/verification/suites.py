"""Which tallies score each variable, on the grid and at stations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np

from ..arrays import Floats, Indices
from .loading import COARSE, Fields, Loader
from .quantities import SPEEDS, Quantity
from .setting import Groups, Setting
from .slab import CLIMATOLOGY, TRUTH, Scores, Slab, Tally
from .stations import Stations
from .tallies.changes import ChangeTally
from .tallies.distribution import DistributionTally
from .tallies.errors import ErrorTally
from .tallies.probability import EventTally, RankTally
from .tallies.series import SeriesTally
from .tallies.space import ConsistencyTally, SimilarityTally, SpectrumTally, VariogramTally
from .tallies.wind import KinematicsTally, VectorTally

_STATIONS_DRAWN = 6


class Suite:
    """The tallies that suit any set of points."""

    def __init__(
        self, quantities: Iterable[Quantity], setting: Setting, shape: tuple[int, ...], groups: Groups
    ) -> None:
        self.errors: dict[str, ErrorTally] = {}
        self.tallies: dict[str, list[Tally]] = defaultdict(list)
        points, on_grid = int(np.prod(shape)), len(shape) == 2
        widest = min(shape) if on_grid and points > 1 else 0
        widths = [width for width in dict.fromkeys(setting.options.neighbourhoods) if width <= widest]
        for quantity in quantities:
            errors = self.errors[quantity.name] = ErrorTally(quantity, setting, points, groups)
            self.tallies[quantity.name] = [errors, RankTally(), EventTally(quantity, widths)]
            self.tallies[quantity.name] += [
                ChangeTally(quantity, setting, points),
                DistributionTally(describes_truth=on_grid),
            ]
            if quantity.name in SPEEDS:
                self.tallies[quantity.name].append(VectorTally())

    def _feed(self, positions: Indices, forecasts: Mapping[str, Fields], truth: Fields, coarse: Fields) -> None:
        slabs = {}
        for name in self.tallies:
            members = {source: fields[name] for source, fields in forecasts.items() if name in fields}
            slabs[name] = Slab(positions, members, truth[name][0])
            slabs[name].coarse = coarse[name].mean(axis=0) if name in coarse else None
        for name, slab in slabs.items():
            if name in SPEEDS and set(SPEEDS[name]) <= set(slabs):
                slab.components = [slabs[part] for part in SPEEDS[name]]
            for tally in self.tallies[name]:
                tally.add(slab)

    def scores(self) -> dict[str, Scores]:
        """By source, then by variable."""
        scores: dict[str, Scores] = defaultdict(lambda: defaultdict(dict))
        for name, tallies in self.tallies.items():
            for tally in tallies:
                for source, found in tally.scores().items():
                    scores[source][name] |= found
        return scores


class GridSuite(Suite):
    """Without a truth, only coarse consistency can be scored."""

    def __init__(self, quantities: list[Quantity], setting: Setting, loader: Loader, first: dict[str, Fields]) -> None:
        scored = [quantity for quantity in quantities if quantity.name in first.get(TRUTH, ())]
        super().__init__(scored, setting, setting.grid.shape, setting.grid_groups)
        self.series = {quantity.name: SeriesTally(quantity, setting) for quantity in scored}
        for name, tallies in self.tallies.items():
            tallies.append(self.series[name])
            if setting.spatial:
                tallies += [SimilarityTally(), SpectrumTally(setting), VariogramTally(setting)]
            if name in SPEEDS and setting.spatial and setting.real_grid:
                tallies.append(KinematicsTally(setting.grid))
        if (cell_means := loader.cell_means()) and loader.coarse_grid:
            # The mean of a speed is not the speed of the mean wind, so speed is not expected to be kept.
            for name in first[COARSE]:
                if name not in SPEEDS and (name in self.tallies or TRUTH not in first):
                    self.tallies[name].append(ConsistencyTally(cell_means, loader.coarse_grid))

    def add(self, positions: Indices, loaded: dict[str, Fields]) -> None:
        forecasts = {name: fields for name, fields in loaded.items() if name not in (TRUTH, COARSE)}
        stand_in = next(iter(forecasts.values()))  # lends its mask where there is no truth
        self._feed(positions, forecasts, loaded.get(TRUTH, stand_in), loaded.get(COARSE, {}))

    def scores(self) -> dict[str, Scores]:
        scores = super().scores()
        for first, second in combinations(self.series, 2):
            if first not in SPEEDS.get(second, ()):
                for source, found in self.series[first].jointly(self.series[second]).items():
                    scores[source][first].setdefault("joint_exceedance", {})[second] = found
        if not self.errors:
            scores.pop(TRUTH, None)
        return scores


class StationSuite(Suite):
    """At stations the gridded truth is one more forecast."""

    def __init__(self, quantities: list[Quantity], setting: Setting, stations: Stations) -> None:
        scored = [quantity for quantity in quantities if quantity.name in stations.observed]
        super().__init__(scored, setting, (len(stations.names),), stations.groups)
        self.stations = stations
        # For the report: at the stations with the most reports, each source's lowest member, mean and highest.
        self.drawn = next((quantity for quantity in scored if quantity.leading), scored[0])
        reports = np.isfinite(stations.observed[self.drawn.name]).sum(axis=0)
        self.columns = np.argsort(-reports, kind="stable")[: min(_STATIONS_DRAWN, np.count_nonzero(reports))]
        self.series: dict[str, Floats] = defaultdict(lambda: np.empty((3, len(setting), len(self.columns)), np.float32))

    def add(self, positions: Indices, loaded: dict[str, Fields]) -> None:
        forecasts = {name: self.stations.sample(fields) for name, fields in loaded.items() if name != COARSE}
        observed = {name: matrix[None, positions] for name, matrix in self.stations.observed.items()}
        self._feed(positions, forecasts, observed, {})
        for name, fields in forecasts.items():
            if self.drawn.name in fields and name != CLIMATOLOGY:
                members = fields[self.drawn.name][..., self.columns]
                self.series[name][:, positions] = members.min(axis=0), members.mean(axis=0), members.max(axis=0)
