"""Scoring sources that are paired in time, and writing the results."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ...core.arrays import Indices
from ...core.config.reading import ReadOptions
from ...core.config.verification import VerifyOptions
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.report.document import Section
from ...core.verification.card import DataCard
from ...core.verification.export import write_scores
from ...core.verification.setting import Setting
from ...core.verification.slab import CLIMATOLOGY, Scores, Source
from ...core.verification.summary import headline, summarise
from ...core.verification.verifier import Verification
from ...data.pairing import pair_samples
from ...data.scoring_inputs import as_fields, climatology_source, describe, on_grid, source_of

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
    folder = None if output_dir is None else output_folder(output_dir)
    sources = {**sources, **_more_sources(samples, options, read, sources, variables)}
    verification = Verification(sources, setting, truth, coarse, stations)
    scores = summarise(verification, card)
    log.info("Scores of %d samples:\n%s", len(setting), headline(scores))
    for warning in scores["warnings"]:
        log.warning("%s", warning)
    if folder:
        write_scores(scores, folder)
        if options.report:
            from ...core.report.sections import write_verification_report  # Matplotlib is slow to import

            write_verification_report(folder / "report.html", verification, scores, sections)
            log.info("The report is %s; the numbers are in scores.json beside it.", folder / "report.html")
        else:
            (folder / "report.html").unlink(missing_ok=True)  # an earlier run's would pass for this one's
            log.info("The scores are in %s.", folder / "scores.json")
    return scores


def output_folder(output_dir: str | Path) -> Path:
    """Made before the scoring, which may take long."""
    folder = Path(output_dir).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KMCastError(f"The folder {folder} cannot be made: {error.strerror}. Choose another output_dir.") from None
    return folder


def partners_of(samples: xr.Dataset, other: xr.Dataset, name: str) -> Indices:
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
        positions = partners_of(samples, other, name)
        sources[str(label)] = source_of(other, positions, options.variables)
    if options.climatology is not None:
        name = f"climatology ({describe(options.climatology)})"
        record = on_grid(as_fields(options.climatology, CLIMATOLOGY, read, like), grid, name)
        sources[CLIMATOLOGY] = climatology_source(record, samples, options.variables, name)
    return sources
