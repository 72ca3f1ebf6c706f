"""A record's wind at the sites: gathered time after time, and given back site after site."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np

from ...core.arrays import Floats
from ...core.energy.air import profile_factor
from ...core.energy.site import Output, Site
from ...core.errors import KMCastError
from ..chunks import Chunk
from ..spool import Spool
from .winds import Wind

_TILE_VALUES = 2**20


class SiteWinds:
    def __init__(self, wind: Wind, sites: Sequence[Site], keys: Sequence[str], scratch: IO[bytes]) -> None:
        self.wind, self.sites, self.keys = wind, sites, keys
        self._sampler = wind.sampler(
            [site.name for site in sites], *np.array([(site.lat, site.lon) for site in sites]).T
        )
        self._variances = None if (variance := wind.variance()) is None else self._sampler.gather(variance)
        times, layers = wind.fields.sizes["sample"], len(keys) * wind.fields.sizes.get("member", 1)
        self._spool = Spool(scratch, (times, layers, len(sites)), max(_TILE_VALUES // (times * layers), 1))

    def watch(self, parts: Iterable[Chunk]) -> Iterator[Chunk]:
        for positions, values in parts:
            found = np.array([self._sampler.gather(values[key]) for key in self.keys])  # (key, member, sample, site)
            if len(gaps := np.argwhere(np.isnan(found))):
                key, _, sample, site = gaps[0]
                raise KMCastError(
                    f"{self.wind.name} has no {self.keys[key]} at the site '{self.sites[site].name}' at "
                    f"{self.wind.dates()['time'][positions[sample]]}. Drop that site or time."
                )
            self._spool.write_times(positions[0], found.reshape(-1, *found.shape[2:]).swapaxes(0, 1))
            yield positions, values

    def series(self) -> Iterator[dict[str, Floats]]:
        """For each site, once every time has been watched: its variables, as (member, sample)."""
        for tile in self._spool.tiles:
            for layers in self._spool.read_tile(tile).T:
                yield dict(zip(self.keys, np.split(layers.copy(), len(self.keys)), strict=True))

    def output(self, at: int, series: dict[str, Floats], like: Output | None = None) -> Output:
        """`like` lends its mean air, and its variance within a day if this record has none."""
        wind, site = self.wind, self.sites[at]
        factor = float(profile_factor(wind.options, wind.level, site.hub_height, np.array(site.roughness)))
        scatter = None if self._variances is None else factor**2 * float(self._variances[at])
        if wind.daily and scatter is None and (scatter := like.variance if like else None) is None:
            wind.require_variance()
        density = like.density.mean() if like else wind.density(np.array(site.elevation), site.hub_height, series)
        u, v = (factor * series[key] for key in wind.components)
        return Output(site, wind.period, u, v, np.asarray(density), scatter)
