"""`mode=verify`, `kmcast.verify`, and the scoring that `mode=eval` shares with them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.arrays import Indices
from ..core.config.reading import ReadOptions, StationOptions
from ..core.config.verification import VerifyOptions
from ..core.errors import KMCastError
from ..core.grid import Grid
from ..core.report.document import Section
from ..core.variables import STATIC
from ..core.verification.card import DataCard
from ..core.verification.export import write_scores
from ..core.verification.loading import COARSE, sampled_variables
from ..core.verification.setting import Setting
from ..core.verification.slab import CLIMATOLOGY, MODEL, TRUTH, Scores, Source
from ..core.verification.summary import headline, summarise
from ..core.verification.verifier import Verification
from ..data.pairing import pair_samples
from ..data.paths import Paths
from ..data.scoring_inputs import Given, as_fields, climatology_source, describe, is_simulated, on_grid, source_of
from ..data.stations import open_stations
from .support.climates import verify_climates

if TYPE_CHECKING:
    from ..core.config.schema import Config

__all__ = ["DataCard", "Source", "run", "score", "verify"]

log = logging.getLogger(__name__)


def score(
    sources: Mapping[str, Source],
    *,
    samples: xr.Dataset,
    truth: Source | None,
    coarse: Source | None = None,
    stations: pd.DataFrame | None = None,
    options: VerifyOptions,
    card: DataCard,
    output_dir: str | Path | None = None,
    read: ReadOptions | None = None,
    sections: Iterable[Section] = (),
    variables: Sequence[str] = (),
) -> Scores:
    """Score `sources`, of which the first is "model", and return the content of scores.json.

    Each source is called once for each chunk of sample positions. `samples` holds the coordinates and static fields.
    The files of `options.compare` and `options.climatology` join the sources; the other paths there are the caller's
    to open. With `output_dir`, scores.json, the CSV tables and report.html, with any more `sections`, are written.
    `variables` are the names to look for in those files, where KMCast does not know them.
    """
    setting = Setting(samples, options)
    folder = None if output_dir is None else _output_folder(output_dir)
    sources = {**sources, **_more_sources(samples, options, read, sources, variables)}
    verification = Verification(sources, setting, truth, coarse, stations)
    scores = summarise(verification, card)
    log.info("Scores of %d samples:\n%s", len(setting), headline(scores))
    for warning in scores["warnings"]:
        log.warning("%s", warning)
    if folder:
        write_scores(scores, folder)
        if options.report:
            from ..core.report.sections import write_verification_report  # Matplotlib is slow to import

            write_verification_report(folder / "report.html", verification, scores, sections)
            log.info("The report is %s; the numbers are in scores.json beside it.", folder / "report.html")
        else:
            (folder / "report.html").unlink(missing_ok=True)  # an earlier run's would pass for this one's
            log.info("The scores are in %s.", folder / "scores.json")
    return scores


def verify(
    forecast: Given,
    truth: Given | None = None,
    *,
    stations: pd.DataFrame | Paths | None = None,
    coarse: Given | None = None,
    output_dir: str | Path | None = None,
    options: VerifyOptions | None = None,
    read: ReadOptions | None = None,
    station_options: StationOptions | None = None,
    **settings: Any,
) -> Scores:
    """Score a forecast against a gridded truth, stations or both. Each is a Dataset or table, or the path of files.

    `settings` are any of the `verify.*` options, such as `thresholds={"speed": [8]}`, `climatology=...` or
    `compare={"name": ...}`. Nothing is written without `output_dir`.
    """
    if unknown := settings.keys() - {field.name for field in fields(VerifyOptions)}:
        raise KMCastError(f"verify has no option {min(unknown)}. docs/verification.md lists the options.")
    options = replace(options or VerifyOptions(), **settings)
    if not (stations is None or isinstance(stations, pd.DataFrame)):
        stations = open_stations(stations, options=station_options)
    if not options.paired:
        folder = None if output_dir is None else _output_folder(output_dir)
        return verify_climates(forecast, truth, coarse, stations, options, read, folder)
    if options.years or options.truth_years:
        raise KMCastError("verify.years and verify.truth_years choose the years of climates. Add verify.paired=false.")
    given = {role: value for role, value in ((MODEL, forecast), (TRUTH, truth), (COARSE, coarse)) if value is not None}
    opened = {MODEL: as_fields(forecast, "forecast", read, options.variables or ())}
    variables = sampled_variables(opened[MODEL], options.variables)
    opened |= {role: as_fields(value, role, read, variables) for role, value in given.items() if role != MODEL}
    if truth is not None:
        opened[TRUTH] = on_grid(opened[TRUTH], Grid.of(opened[MODEL]), f"truth ({describe(truth)})")
    partners = {
        role: _partners(opened[MODEL], opened[role], f"{role} ({describe(given[role])})")
        for role in given
        if role != MODEL
    }
    partners[MODEL] = np.arange(opened[MODEL].sizes["sample"])
    kept = np.flatnonzero(np.min(list(partners.values()), axis=0) >= 0)
    if not len(kept):
        raise KMCastError("No forecast time is in both the truth and the coarse input. Give files of one period.")
    sources = {role: source_of(opened[role], partners[role][kept], variables) for role in given}
    return score(
        {MODEL: sources[MODEL]},
        samples=_samples(opened, kept),
        truth=sources.get(TRUTH),
        coarse=sources.get(COARSE),
        stations=stations,
        options=options,
        card=_card(given, opened, unpaired=len(partners[MODEL]) - len(kept)),
        output_dir=output_dir,
        read=read,
        variables=variables,
    )


def run(config: "Config") -> None:
    options = config.verify
    if options.forecast is None:
        raise KMCastError("mode=verify needs verify.forecast=FILES, and verify.truth=FILES or verify.stations=FILES.")
    verify(
        options.forecast,
        options.truth,
        stations=options.stations,
        coarse=options.coarse,
        output_dir=config.output_dir,
        options=options,
        read=config.datasets.read,
        station_options=config.stations,
    )


def _output_folder(output_dir: str | Path) -> Path:
    """Made before the scoring, which may take long."""
    folder = Path(output_dir).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KMCastError(f"The folder {folder} cannot be made: {error.strerror}. Choose another output_dir.") from None
    return folder


def _partners(samples: xr.Dataset, other: xr.Dataset, name: str) -> Indices:
    """For each sample, the position of its partner in `other`, or -1."""
    try:
        in_samples, in_other = pair_samples(samples, other)
    except KMCastError as error:
        raise KMCastError(
            f"The {name} does not match the forecast. {error} To compare climates, set verify.paired=false."
        ) from None
    positions = np.full(samples.sizes["sample"], -1)
    positions[in_samples] = in_other
    return positions


def _more_sources(
    samples: xr.Dataset, options: VerifyOptions, read: ReadOptions | None, taken: Iterable[str], like: Sequence[str]
) -> dict[str, Source]:
    """The forecasts to compare with, and the climatology."""
    if not isinstance(options.compare, Mapping | None):
        raise KMCastError("verify.compare names each forecast, as in verify.compare='{older: older.nc}'.")
    sources, grid = {}, Grid.of(samples)
    for label, given in (options.compare or {}).items():
        name = f"forecast '{label}' ({describe(given)})"
        if label in (*taken, CLIMATOLOGY):
            raise KMCastError(f"The name '{label}' in verify.compare is taken. Choose another.")
        other = on_grid(as_fields(given, f"forecast '{label}'", read, like), grid, name)
        positions = _partners(samples, other, name)
        sources[str(label)] = source_of(other, positions, options.variables)
    if options.climatology is not None:
        name = f"climatology ({describe(options.climatology)})"
        record = on_grid(as_fields(options.climatology, CLIMATOLOGY, read, like), grid, name)
        sources[CLIMATOLOGY] = climatology_source(record, samples, options.variables, name)
    return sources


def _samples(opened: Mapping[str, xr.Dataset], kept: Indices) -> xr.Dataset:
    """The forecast's coordinates, with terrain and land mask from it or from the truth."""
    forecast = opened[MODEL]
    samples = forecast.drop_vars(forecast.data_vars).isel(sample=kept)
    for holder in (opened.get(TRUTH, forecast), forecast):
        for name in STATIC:
            if name in holder:
                samples[name] = holder[name].variable.isel(sample=0, member=0, missing_dims="ignore").compute()
    return samples


def _card(given: Mapping[str, Given], opened: Mapping[str, xr.Dataset], unpaired: int) -> DataCard:
    attrs = opened[MODEL].attrs
    period = str(attrs.get("kmcast_training_start", "")), str(attrs.get("kmcast_training_end", ""))
    card = DataCard(
        simulated=any(map(is_simulated, opened.values())),
        coarsened_input=bool(attrs.get("kmcast_coarsened_input")),
        training_period=period if all(period) else None,
    )
    for role, value in given.items():
        origin = opened[role].attrs.get("source")
        card.facts["Forecast" if role == MODEL else role.capitalize()] = describe(value) + (
            f": {origin}" if origin else ""
        )
    if unpaired:
        card.notes.append(f"{unpaired:,} forecast samples have no partner in time, and are not scored.")
    return card
