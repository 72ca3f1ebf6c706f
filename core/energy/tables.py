"""The sites' results as tables, with a row for each site and source."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ..arrays import Array
from ..config.energy import EnergyOptions
from ..metrics.wind import SECTORS
from .site import ROSE_EDGES, Output

Outputs = Mapping[str, list[Output]]  # by source, in the order of the sites
TABLES = ("sites", "series", "ramps", "roses")


def _by_site(outputs: Outputs) -> Iterator[tuple[dict[str, str], Output]]:
    for found in zip(*outputs.values(), strict=True):
        for source, output in zip(outputs, found, strict=True):
            yield {"site": output.site.name, "source": source}, output


def site_tables(
    outputs: Outputs, times: Mapping[str, Mapping[str, Array]], options: EnergyOptions
) -> dict[str, pd.DataFrame]:
    """`times` holds each source's columns of dates."""
    ramps: list[dict[str, object]] = []
    sites, series, roses = [], [], []
    sectors, lowest = np.meshgrid(np.arange(SECTORS) * 360 / SECTORS, (0, *ROSE_EDGES), indexing="ij")
    for labels, output in _by_site(outputs):
        site, hours = output.site, output.period.step / 3600
        facts = {key: getattr(site, key) for key in ("lat", "lon", "elevation", "hub_height", "roughness", "count")}
        sites.append({**labels, **facts, "turbine": site.turbine.name, "rated_kw": site.rated_kw, **output.summary()})
        columns = output.series(options.quantiles, options.ramp_sizes)
        series.append(pd.DataFrame({**labels, **times[labels["source"]], **columns}).round(3))
        for size in options.ramp_sizes:
            chances = {f"probability_{way}": chance for way, chance in output.ramp_probabilities(size).items()}
            ramps.append({**labels, "step_hours": hours, "share_of_rated": size, **chances})
        rose = {"from_degrees": sectors.ravel(), "lowest_speed": lowest.ravel(), "share": output.rose().ravel()}
        roses.append(pd.DataFrame({**labels, **rose}))
    frames = pd.DataFrame(sites), pd.concat(series), pd.DataFrame(ramps), pd.concat(roses)
    return dict(zip(TABLES, frames, strict=True))
