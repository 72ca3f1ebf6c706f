"""`mode=verify` and `kmcast.verify`: score any forecast."""

from collections.abc import Mapping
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
from ..core.variables import STATIC
from ..core.verification.card import DataCard
from ..core.verification.loading import COARSE, sampled_variables
from ..core.verification.slab import MODEL, TRUTH, Scores
from ..data.paths import Paths
from ..data.scoring_inputs import Given, as_fields, describe, is_simulated, on_grid, source_of
from ..data.stations import open_stations
from .scoring.climates import verify_climates
from .scoring.paired import output_folder, partners_of, score

if TYPE_CHECKING:
    from ..core.config.schema import Config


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
        folder = None if output_dir is None else output_folder(output_dir)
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
        role: partners_of(opened[MODEL], opened[role], f"{role} ({describe(given[role])})")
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
