"""`mode=energy`: maps of the wind resource, and power at sites."""

import logging
from pathlib import Path

import numpy as np
import xarray as xr

from ..core.arrays import Floats
from ..core.config.energy import EnergyOptions
from ..core.config.schema import Config
from ..core.energy.report import resource_section, write_energy_report
from ..core.energy.resource import MAPS
from ..core.energy.tables import TABLES, site_tables
from ..core.errors import KMCastError
from ..core.tables import write_csv
from ..core.times import calendar_of
from ..core.verification.slab import MODEL, TRUTH
from ..data.daily import in_years, step_of
from ..data.energy.sites import read_sites
from ..data.energy.turbines import open_turbine
from ..data.energy.winds import Wind
from ..data.pairing import describe_period, pair_samples
from ..data.paths import expand_paths
from ..data.scoring_inputs import as_fields, describe, is_simulated
from ..data.writer import write
from .support.outputs import check_output

log = logging.getLogger(__name__)

_MARKER = "kmcast_energy"
_USUAL_HUB_HEIGHT = 100.0
_LONG_TERM_DAYS = 3600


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


def _method(winds: dict[str, Wind], options: EnergyOptions) -> dict[str, str]:
    wind = winds[MODEL]
    facts = {source.capitalize(): each.describe() for source, each in winds.items()}
    held = (
        " and ".join(wind.air) + ", with the standard atmosphere for the rest"
        if wind.air
        else "the standard atmosphere"
    )
    density = f"{options.air_density} kg/m³" if options.air_density else f"Of dry air at the hub, from {held}"
    facts["Air density"] = f"{density}. The other sources take each site's mean, so that only their wind differs."
    if wind.daily:
        origin = "the training data's map" if options.within_day_std is None else f"{options.within_day_std:g} m/s"
        facts["Within a day"] = (
            f"The wind scatters about its daily mean as a Gaussian ({origin}). Speed and power are means over that "
            "scatter; roses and ramps are those of the daily means."
        )
    return facts


def _warnings(winds: dict[str, Wind], options: EnergyOptions) -> list[str]:
    wind = winds[MODEL]
    days = wind.period.hours / 24
    uneven = ", ".join(source for source, each in winds.items() if abs(each.period.hours / 24 - days) > 0.05 * days)
    found = []
    if any(is_simulated(each.fields) for each in winds.values()):
        found.append("The data are simulated: the figures say nothing about a real place.")
    if not wind.period.annual:
        found.append(f"The record holds {days:,.1f} days and does not cover every month, so it gives no annual energy.")
    elif days < _LONG_TERM_DAYS:
        found.append(f"Annual energy rests on {days / 365.25:.1f} years, and years differ: it is no long-term mean.")
    if low := ", ".join(source for source, each in winds.items() if each.level == 10):
        found.append(f"Hub wind is extrapolated from 10 m ({low}), which ignores stability and may be far off.")
    if "terrain" not in wind.fields and options.air_density is None and "sp" not in wind.air:
        found.append("The wind has no terrain, so the air is that of sea level, except at sites with an elevation.")
    if "landmask" not in wind.fields and options.profile == "log":
        found.append("The wind has no land mask, so the sea is as rough as the land.")
    if uneven:
        found.append(f"The period of {uneven} differs in length from the model's: these are not the same days.")
    return found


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


def run(config: Config) -> None:
    options, folder = config.energy, Path(config.output_dir).expanduser()
    if options.input is None:
        raise KMCastError("mode=energy needs energy.input=FILES, a prediction; and energy.sites=TABLE for power.")
    if options.sites is None and (options.coarse or options.truth):
        raise KMCastError("energy.coarse and energy.truth are compared at sites. Give energy.sites=TABLE too.")
    inputs = [
        path
        for paths in (options.input, options.coarse, options.truth, options.sites)
        if paths
        for path in expand_paths(paths)
    ]
    map_path, table_paths = folder / "energy.nc", {key: folder / f"energy_{key}.csv" for key in TABLES}
    check_output(map_path, inputs, _MARKER.encode())
    for path in table_paths.values():
        check_output(path, inputs, b"site,source,")

    winds = _open_winds(config)
    wind = winds[MODEL]
    sites = read_sites(options, config.stations, wind) if options.sites else []
    usual = sites[0].hub_height if sites else open_turbine(options.turbine, options, config.stations).hub_height
    height = options.hub_height or usual or _USUAL_HUB_HEIGHT
    maps, series = wind.read(sites, height)
    outputs = {MODEL: wind.outputs(sites, series)} if sites else {}
    for source, other in list(winds.items())[1:]:
        outputs[source] = other.outputs(sites, other.read(sites)[1], like=outputs[MODEL])
    tables = site_tables(outputs, {source: each.dates() for source, each in winds.items()}, options) if sites else {}

    facts, warnings = _method(winds, options), _warnings(winds, options)
    write(map_path, _map_file(maps, wind, height, [wind.describe(), *warnings]), [])
    for key, path in table_paths.items():
        if key in tables and len(tables[key]):
            write_csv(tables[key], path)
        else:
            path.unlink(missing_ok=True)  # an earlier run's would pass for this one's
    resource = resource_section(maps, wind.grid, wind.static("landmask", 1.0), height)
    write_energy_report(
        folder / "report.html", resource, outputs, tables, describe_period(wind.fields), facts, warnings
    )
    if tables:
        shown = tables["sites"][
            ["site", "source", "mean_speed", "capacity_factor", "record_energy_mwh", "annual_energy_mwh"]
        ]
        log.info(
            "%s", shown.dropna(axis=1, how="all").to_string(index=False, float_format="{:.3f}".format, max_rows=30)
        )
    for warning in warnings:
        log.warning("%s", warning)
    log.info("The report is %s; the maps%s are beside it.", folder / "report.html", " and tables" * bool(tables))
