"""`mode=predict`: downscale files, streaming to NetCDF and to CSV."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.files import require_room
from ..core.progress import progress_bar
from ..core.tables import write_csv
from ..data.paths import expand_paths
from ..data.writing.products import SiteSeries
from ..data.writing.writer import Piece, read_attribute
from ..model.team import Team
from .downscaler import Downscaler
from .downscaling.prediction import Downscaling
from .support.outputs import check_output
from .support.prediction import Prediction
from .support.unfinished import Unfinished

log = logging.getLogger(__name__)

_YEAR = "{year}"
_NETCDF_MARKER, _CSV_MARKER = b"kmcast_method", b"station,lat,lon,time,"


def _with_progress(pieces: Iterator[Piece], prediction: Prediction, first: int) -> Iterator[Piece]:
    with progress_bar((prediction.frame.sizes[prediction.dim] - first) * prediction.options.members) as bar:
        for piece in pieces:
            members, samples = next(iter(piece.variables.values())).shape[:2]
            bar.update(members * samples)
            yield piece


def _write(prediction: Prediction, output: Path, inputs: list[Path], config: Config) -> None:
    options, team, series = prediction.options, prediction.team, None
    if not team.leads:
        deque(prediction.pieces(team.gathered(0)[0]), maxlen=0)
        return
    table = output if output.suffix.lower() == ".csv" else output.with_name(f"{output.stem}_sites.csv")
    sizes = prediction.frame.sizes[prediction.dim], options.members, prediction.predictor.evaluations
    log.info("Samples: %d. Members: %d. Evaluations for each: %d.", *sizes)
    if options.sites:
        from ..data.stations import open_sites

        check_output(table, inputs, _CSV_MARKER)
        series = SiteSeries(open_sites(options.sites, options=config.stations), prediction.frame)
    with Unfinished(output, prediction, series) as unfinished:
        if table != output and not unfinished.done:
            require_room(output.parent, prediction.size, "Ask for fewer members, predict.box or predict.summary=true.")
        first = team.gathered(unfinished.done)[0]
        pieces = _with_progress(prediction.pieces(first), prediction, first)
        frame, pieces = prediction.as_requested(series.watch(pieces) if series else pieces)
        unfinished.fill(pieces, None if table == output else frame)
        if series:  # before the NetCDF file appears, which says that all is done
            write_csv(series.table(), table)
            log.info("The series at the sites are in %s", table)
        unfinished.finish(frame)
    if table != output:
        log.info("The prediction is in %s", output)


def _write_years(prediction: Prediction, pattern: str, inputs: list[Path], config: Config) -> None:
    """One file a year. Those that the same model, input and options made before are kept."""
    if not isinstance(prediction, Downscaling):
        raise KMCastError("A calibrated ensemble goes into one file. Leave {year} out of predict.output.")
    years = prediction.source.fields.data["time"].dt.year.values
    outputs = {year: Path(pattern.replace(_YEAR, f"{year:04d}")) for year in np.unique(years)}
    for output in outputs.values():
        check_output(output, inputs, _NETCDF_MARKER)
    for year, output in outputs.items():
        prediction.select(np.flatnonzero(years == year))
        identity = prediction.frame.attrs["kmcast_identity"] = prediction.identity()
        if prediction.team.gathered(read_attribute(output, "kmcast_identity") == identity)[0]:
            log.info("%s is done already.", output)
        else:
            _write(prediction, output, inputs, config)


def run(config: Config) -> None:
    options = config.predict
    if options.input is None:
        raise KMCastError("mode=predict needs predict.input=FILES: a file, a glob or a list of coarse fields.")
    output = Path(os.path.expanduser(options.output or Path(config.output_dir) / "prediction.nc"))
    inputs = [
        path for given in (options.input, options.analysis, options.sites) if given for path in expand_paths(given)
    ]
    as_table, by_year = output.suffix.lower() == ".csv", _YEAR in str(output)
    if as_table and (by_year or not options.sites):
        raise KMCastError("A CSV output is one table of series at predict.sites=TABLE. Give that, or an output in .nc.")
    check_output(output, inputs, _CSV_MARKER if as_table else _NETCDF_MARKER)
    prediction = Downscaler(config, Team.launched()).prepare(options.input, options, config.seed)
    if by_year:
        _write_years(prediction, str(output), inputs, config)
    else:
        _write(prediction, output, inputs, config)
