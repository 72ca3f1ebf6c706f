"""`mode=energy`: maps of the wind resource, and power at sites."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arrays import Floats
from ..core.config.schema import Config
from ..core.energy.report import resource_section, write_energy_report
from ..core.energy.resource import MAPS
from ..core.energy.site import Site
from ..core.energy.tables import TABLES, SiteTables
from ..core.errors import KMCastError
from ..core.files import remove_partial, require_room
from ..core.tables import write_csv, write_csv_parts
from ..core.times import calendar_of
from ..core.verification.slab import MODEL, TRUTH
from ..data.chunks import chunks
from ..data.daily import in_years, step_of
from ..data.energy.notes import describe_method, list_warnings
from ..data.energy.site_winds import SiteWinds
from ..data.energy.sites import read_sites
from ..data.energy.turbines import open_turbine
from ..data.energy.winds import Wind
from ..data.pairing import describe_period, pair_samples
from ..data.paths import expand_paths
from ..data.scoring_inputs import as_fields, describe
from ..data.writing.writer import write
from .support.outputs import check_output

log = logging.getLogger(__name__)

_MARKER = "kmcast_energy"
_OUTPUTS = {  # each with what an earlier one is known by
    "energy.nc": _MARKER.encode(),
    **{f"energy_{key}.csv": b"site,source," for key in TABLES},
    "report.html": b"KMCast",
}
_USUAL_HUB_HEIGHT = 100.0
_SERIES_ROW_BYTES = 50  # at the least


def _same_period(other: xr.Dataset, own: xr.Dataset, name: str) -> xr.Dataset:
    """The same samples if the record has them all; else, as for another calendar or step, those within their dates."""
    if len({calendar_of(each["time"].values) for each in (other, own)}) == 1 and step_of(other) == step_of(own):
        try:
            paired, partners = pair_samples(own, other)
        except KMCastError as error:
            raise KMCastError(f"{name} does not match energy.input. {error}") from None
        if len(paired) == own.sizes["sample"]:
            return other.isel(sample=np.unique(partners))
    dates, wanted = (each["time"].dt.strftime("%Y%m%d").values.astype(int) for each in (other, own))
    if not (inside := (dates >= wanted.min()) & (dates <= wanted.max())).any():
        raise KMCastError(
            f"{name} covers {describe_period(other)}, and energy.input {describe_period(own)}. Use one period."
        )
    return other.isel(sample=np.flatnonzero(inside))


def _open_winds(config: Config) -> dict[str, Wind]:
    options, winds = config.energy, dict[str, Wind]()
    for source, paths in ((MODEL, options.input), ("coarse", options.coarse), (TRUTH, options.truth)):
        if paths is not None:
            fields, name = as_fields(paths, source, config.datasets.read), describe(paths)
            fields = (
                _same_period(fields, winds[MODEL].fields, name)
                if winds
                else in_years(fields, options.years, "energy.years", name)
            )
            winds[source] = Wind(fields, name, options)
    winds[MODEL].require_variance()
    return winds


def _map_file(maps: dict[str, Floats], wind: Wind, height: float, notes: list[str]) -> xr.Dataset:
    variables = {
        key: (
            wind.grid.dims,
            maps[key].astype(np.float32),
            {"long_name": f"{meaning}, at {height:g} m", "units": units},
        )
        for key, (meaning, units) in MAPS.items()
    }
    coords = wind.grid.coords | {"height": ((), height, {"standard_name": "height", "units": "m", "positive": "up"})}
    source = str(wind.fields.attrs.get("source", "unknown"))
    return xr.Dataset(
        variables,
        coords,
        {"Conventions": "CF-1.11", "title": "Wind resource", "source": source, _MARKER: " ".join(notes)},
    )


def _site_series(records: dict[str, SiteWinds], tables: SiteTables) -> Iterator[pd.DataFrame]:
    for at, (own, *others) in enumerate(zip(*(record.series() for record in records.values()), strict=True)):
        outputs = {MODEL: records[MODEL].output(at, own)}
        for source, series in zip(list(records)[1:], others, strict=True):
            outputs[source] = records[source].output(at, series, like=outputs[MODEL])
        yield tables.add(outputs)


def _read(
    winds: dict[str, Wind], sites: list[Site], height: float, tables: SiteTables, folder: Path
) -> dict[str, Floats]:
    """One pass over each record gives the maps, which are returned, and the sites' series, which are written."""
    records = {}
    with ExitStack() as stack:
        for source, wind in winds.items():
            keys = [*wind.components, *wind.air * (source == MODEL)]
            parts = chunks(wind.fields, keys, area=4 * len(sites))
            if sites:
                records[source] = SiteWinds(wind, sites, keys, stack.enter_context(TemporaryFile(dir=folder)))
                parts = records[source].watch(parts)
            if source == MODEL:
                maps = wind.resource_maps(height, parts)
            else:
                deque(parts, maxlen=0)
        if sites:
            ascii_only = all(site.name.isascii() for site in sites)
            write_csv_parts(_site_series(records, tables), folder / "energy_series.csv", ascii_only)
    return maps


def _write_results(config: Config, winds: dict[str, Wind], sites: list[Site], folder: Path) -> None:
    options, wind = config.energy, winds[MODEL]
    usual = sites[0].hub_height if sites else open_turbine(options.turbine, options, config.stations).hub_height
    height = options.hub_height or usual or _USUAL_HUB_HEIGHT
    collected = SiteTables({source: each.dates() for source, each in winds.items() if sites}, options)
    maps = _read(winds, sites, height, collected, folder)
    tables, warnings = collected.frames() if sites else {}, list_warnings(winds, options)
    write(folder / "energy.nc", _map_file(maps, wind, height, [wind.describe(), *warnings]), [])
    for key, table in tables.items():
        if len(table):
            write_csv(table, folder / f"energy_{key}.csv")
    resource = resource_section(maps, wind.grid, wind.static("landmask", 1.0), height)
    period, facts = describe_period(wind.fields), describe_method(winds, options)
    write_energy_report(folder / "report.html", resource, collected.drawn, tables, period, facts, warnings)
    if tables:
        columns = ["site", "source", "mean_speed", "capacity_factor", "record_energy_mwh", "annual_energy_mwh"]
        shown = tables["sites"][columns].dropna(axis=1, how="all")
        log.info("%s", shown.to_string(index=False, float_format="{:.3f}".format, max_rows=30))
    for warning in warnings:
        log.warning("%s", warning)


def run(config: Config) -> None:
    options, folder = config.energy, Path(config.output_dir).expanduser()
    if options.input is None:
        raise KMCastError("mode=energy needs energy.input=FILES, a prediction; and energy.sites=TABLE for power.")
    if options.sites is None and (options.coarse or options.truth):
        raise KMCastError("energy.coarse and energy.truth are compared at sites. Give energy.sites=TABLE too.")
    given = options.input, options.coarse, options.truth, options.sites
    inputs = [path for paths in given if paths for path in expand_paths(paths)]
    for name, marker in _OUTPUTS.items():
        check_output(folder / name, inputs, marker)
    winds = _open_winds(config)
    sites = read_sites(options, config.stations, winds[MODEL]) if options.sites else []
    remove_partial(folder / "energy")
    rows = len(sites) * sum(wind.fields.sizes["sample"] for wind in winds.values())
    require_room(folder, rows * _SERIES_ROW_BYTES, "Give fewer sites or energy.years, or output_dir on a larger disk.")
    try:
        # The files take their places only when all are written, so that a failure leaves an earlier run's whole.
        with TemporaryDirectory(".partial", ".energy.", folder) as scratch:
            _write_results(config, winds, sites, Path(scratch))
            for name in _OUTPUTS:
                if Path(scratch, name).exists():
                    Path(scratch, name).replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)  # an earlier run's would pass for this one's
    except OSError as error:
        raise KMCastError(
            f"The results could not be written in {folder} ({error}). Check that the disk has room."
        ) from error
    log.info("The report is %s; the maps%s are beside it.", folder / "report.html", " and tables" * bool(sites))
