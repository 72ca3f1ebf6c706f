"""The sites' results as tables, with a row for each site and source."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..arrays import Array
from ..config.energy import EnergyOptions
from ..metrics.wind import SECTORS
from .site import ROSE_EDGES, Output

Outputs = Mapping[str, list[Output]]  # by source, in the order of the sites
TABLES = ("sites", "series", "ramps", "roses")
MOST_SITES_DRAWN = 4


class SiteTables:
    """Takes a site at a time, and keeps only what is small. `times` holds each source's columns of dates."""

    def __init__(self, times: Mapping[str, Mapping[str, Array]], options: EnergyOptions) -> None:
        self._times, self._options = times, options
        self._rows: dict[str, list[dict[str, object]]] = {"sites": [], "ramps": []}
        self._roses: list[pd.DataFrame] = []
        self.drawn: dict[str, list[Output]] = {source: [] for source in times}

    def add(self, outputs: Mapping[str, Output]) -> pd.DataFrame:
        """Gives back the site's rows of the table of series."""
        options, series = self._options, []
        sectors, lowest = np.meshgrid(np.arange(SECTORS) * 360 / SECTORS, (0, *ROSE_EDGES), indexing="ij")
        for source, output in outputs.items():
            site, hours = output.site, output.period.step / 3600
            labels = {"site": site.name, "source": source}
            facts = {key: getattr(site, key) for key in ("lat", "lon", "elevation", "hub_height", "roughness", "count")}
            turbines = {"turbine": site.turbine.name, "rated_kw": site.rated_kw}
            self._rows["sites"].append({**labels, **facts, **turbines, **output.summary()})
            for size in options.ramp_sizes:
                chances = {f"probability_{way}": chance for way, chance in output.ramp_probabilities(size).items()}
                self._rows["ramps"].append({**labels, "step_hours": hours, "share_of_rated": size, **chances})
            rose = {"from_degrees": sectors.ravel(), "lowest_speed": lowest.ravel(), "share": output.rose().ravel()}
            self._roses.append(pd.DataFrame({**labels, **rose}))
            columns = output.series(options.quantiles, options.ramp_sizes)
            series.append(pd.DataFrame({**labels, **self._times[source], **columns}).round(3))
            if len(self.drawn[source]) < MOST_SITES_DRAWN:
                self.drawn[source].append(output)
        return pd.concat(series)

    def frames(self) -> dict[str, pd.DataFrame]:
        """All the tables but that of series."""
        return {key: pd.DataFrame(rows) for key, rows in self._rows.items()} | {"roses": pd.concat(self._roses)}
