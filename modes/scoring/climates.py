"""`mode=verify verify.paired=false`: comparing climates rather than days."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ...core.climate.scores import compare, spectral_scores
from ...core.config.reading import ReadOptions
from ...core.config.verification import VerifyOptions
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.metrics.extremes import FEWEST_YEARS
from ...core.times import DAY, calendar_of, describe_step
from ...core.verification.export import write_scores
from ...core.verification.loading import sampled_variables
from ...core.verification.quantities import SPEEDS, WIND_UNITS
from ...core.verification.setting import Setting
from ...core.verification.slab import BILINEAR, MODEL, TRUTH, Scores
from ...core.verification.summary import plain
from ...data.climates import observed_series, on_one_footing, read_climate, scored_points
from ...data.daily import in_years
from ...data.pairing import describe_period
from ...data.scoring_inputs import Given, as_fields, describe, is_simulated, on_grid

log = logging.getLogger(__name__)

OBSERVED = "observed"
_UNEVEN_SEASONS = 0.1  # the share of a record that would have to change month


def _open(
    given: Mapping[str, Given], names: Mapping[str, str], options: VerifyOptions, read: ReadOptions | None
) -> dict[str, xr.Dataset]:
    records = {}
    for source, value in given.items():
        own_years = source == TRUTH and options.truth_years
        years = options.truth_years if own_years else options.years
        option = "verify.truth_years" if source == TRUTH else "verify.years"
        records[source] = in_years(as_fields(value, source, read), years, option, f"The {names[source]}")
    if TRUTH in records:
        records[TRUTH] = on_grid(records[TRUTH], Grid.of(records[MODEL]), names[TRUTH])
    return records


def _warnings(records: Mapping[str, xr.Dataset], step: int) -> list[str]:
    shares = [
        np.bincount(each["time"].dt.month.values, minlength=13) / each.sizes["sample"] for each in records.values()
    ]
    years = {source: len(np.unique(each["time"].dt.year.values)) for source, each in records.items()}
    short = ", ".join(source for source, count in years.items() if count < FEWEST_YEARS)
    found = []
    if any(map(is_simulated, records.values())):
        found.append("The data are simulated: the scores say nothing about a real place.")
    if (months := np.count_nonzero(shares[0])) < 12:
        found.append(f"Only {months} calendar months are in every record, and only those are compared.")
    if max(np.abs(share - shares[0]).sum() / 2 for share in shares) > _UNEVEN_SEASONS:
        found.append("The records weigh the months differently, which counts as an error. Use whole years.")
    if short:
        found.append(f"Records under {FEWEST_YEARS} years ({short}) give no trend or return level, and vary by chance.")
    if step >= DAY:
        found.append("Speed is that of the mean wind of each period, which is less than the mean of the speeds.")
    return found


def verify_climates(
    forecast: Given,
    truth: Given | None,
    coarse: Given | None,
    stations: pd.DataFrame | None,
    options: VerifyOptions,
    read: ReadOptions | None,
    folder: Path | None,
) -> Scores:
    if truth is None and stations is None:
        raise KMCastError("There is nothing to compare the climate with. Give verify.truth or verify.stations.")
    others = options.compare or {}
    if not isinstance(others, Mapping) or others.keys() & {MODEL, TRUTH, BILINEAR, OBSERVED}:
        raise KMCastError("verify.compare gives each record a new name, as in verify.compare='{raw: raw.nc}'.")
    listed = {MODEL: forecast, BILINEAR: coarse, **{str(key): value for key, value in others.items()}, TRUTH: truth}
    given = {source: value for source, value in listed.items() if value is not None}
    roles = {MODEL: "forecast", BILINEAR: "coarse input", TRUTH: "truth"}
    names = {source: f"{roles.get(source, f'record {source}')} ({describe(value)})" for source, value in given.items()}
    records, step = on_one_footing(_open(given, names, options, read), names)
    setting = Setting(records[MODEL], options)
    grid, variables = setting.grid, sampled_variables(records[MODEL], options.variables)
    matched, observed = (None, None) if stations is None else observed_series(stations, records[MODEL], step, options)
    points = scored_points(records, grid)
    tallies, at_points, at_stations = {}, {}, {}
    for source, fields in records.items():
        found = read_climate(fields, grid, points, matched, variables, names[source])
        tallies[source], at_points[source], at_stations[source] = found

    scores: Scores = {}
    facts = {
        name[0].upper() + name[1:]: f"{describe_period(fields)}; {fields.sizes['sample']:,} samples; "
        f"{calendar_of(fields['time'].values)} calendar"
        for name, fields in zip(names.values(), records.values(), strict=True)
    } | {"Time step": describe_step(step)}
    if truth is not None:
        scores["grid"] = compare(at_points, TRUTH, options.return_periods)
        for source, own in scores["grid"].items():
            for name, entry in own.items():
                entry |= spectral_scores(tallies[source], tallies[TRUTH], name, grid)
        scores["reference"] = scores["grid"].pop(TRUTH)
        facts["Points scored"] = "{}×{} of {}×{}".format(*grid.take(*points).shape, *grid.shape)
    if matched and observed:
        scores["stations"] = compare({**at_stations, OBSERVED: observed}, OBSERVED, options.return_periods)
        facts["Stations"] = (
            f"{len(matched.names)}, {observed.years.min()} to {observed.years.max()}; {matched.matching}"
        )
    units = {
        name: WIND_UNITS if name in SPEEDS else records[MODEL][name].attrs.get("units", "")
        for name in tallies[MODEL].sums
    }
    scores["data"] = {"paired": False, "units": units, "facts": facts}
    scores["warnings"] = _warnings(records, step) + (matched.warnings() if matched else [])
    scores = dict(plain(scores))
    _log(scores)
    if folder:
        write_scores(scores, folder)
        (folder / "report.html").unlink(missing_ok=True)  # an earlier run's would pass for this one's
        if options.report:
            from ...core.climate.report import write_climate_report  # Matplotlib is slow to import

            write_climate_report(folder / "report.html", scores, tallies, setting)
        log.info("The results are in %s.", folder)
    return scores


def _log(scores: Scores) -> None:
    rows = [
        {"place": place, "source": source, "variable": name}
        | {key: own.get(key) for key in ("mean", "bias", "quantile_error", "p99_error", "trend")}
        for place in ("grid", "stations")
        for source, variables in scores.get(place, {}).items()
        for name, own in variables.items()
    ]
    if not rows:
        raise KMCastError("The forecast shares no variable with the truth or the stations. Check verify.variables.")
    log.info(
        "%s",
        pd.DataFrame(rows).dropna(axis=1, how="all").to_string(index=False, float_format="{:.3f}".format, na_rep=""),
    )
    for warning in scores["warnings"]:
        log.warning("%s", warning)
