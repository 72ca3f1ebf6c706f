"""`mode=predict`: downscale files, streaming to NetCDF and to CSV."""

import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.files import remove_partial
from ..core.progress import progress_bar
from ..core.tables import write_csv
from ..data.paths import expand_paths
from ..data.products import SiteSeries
from ..data.writer import Piece, read_attribute, write
from .downscaler import Downscaler
from .support.outputs import check_output
from .support.prediction import Prediction

log = logging.getLogger(__name__)

_YEAR = "{year}"
_NETCDF_MARKER, _CSV_MARKER = b"kmcast_method", b"station,lat,lon,time,"


def _with_progress(pieces: Iterator[Piece], fields: int) -> Iterator[Piece]:
    with progress_bar(fields) as bar:
        for piece in pieces:
            members, samples = next(iter(piece.variables.values())).shape[:2]
            bar.update(members * samples)
            yield piece


def _write(prediction: Prediction, output: Path, inputs: list[Path], config: Config) -> None:
    options, samples = prediction.options, len(prediction.positions)
    table = output if output.suffix.lower() == ".csv" else output.with_name(f"{output.stem}_sites.csv")
    log.info(
        "%d samples × %d members, %d evaluations each.", samples, options.members, prediction.predictor.evaluations
    )
    pieces, series = _with_progress(prediction.pieces(), samples * options.members), None
    if options.sites:
        from ..data.stations import open_sites

        check_output(table, inputs, _CSV_MARKER)
        series = SiteSeries(open_sites(options.sites, options=config.stations), prediction.frame)

    def watched() -> Iterator[Piece]:
        yield from series.watch(pieces) if series else pieces
        if series:  # before the NetCDF file appears, which says that all is done
            write_csv(series.table(), table)

    if table == output:
        deque(watched(), maxlen=0)
    else:
        write(output, *prediction.as_requested(watched()))
        log.info("The prediction is in %s", output)
    if series:
        log.info("The series at the sites are in %s", table)


def _write_years(prediction: Prediction, pattern: str, inputs: list[Path], config: Config) -> None:
    """One file a year. Those that the same model, input and options made before are kept."""
    years = prediction.source.fields.data["time"].dt.year.values
    outputs = {year: Path(pattern.replace(_YEAR, f"{year:04d}")) for year in np.unique(years)}
    for output in outputs.values():
        check_output(output, inputs, _NETCDF_MARKER)
    for year, output in outputs.items():
        prediction.select(np.flatnonzero(years == year))
        identity = prediction.frame.attrs["kmcast_identity"] = prediction.identity()
        if read_attribute(output, "kmcast_identity") == identity:
            log.info("%s is done already.", output)
        else:
            remove_partial(output)
            _write(prediction, output, inputs, config)


def run(config: Config) -> None:
    options = config.predict
    if options.input is None:
        raise KMCastError("mode=predict needs predict.input=FILES: a file, a glob or a list of coarse fields.")
    output = Path(options.output or Path(config.output_dir) / "prediction.nc").expanduser()
    inputs = [
        path for given in (options.input, options.analysis, options.sites) if given for path in expand_paths(given)
    ]
    as_table, by_year = output.suffix.lower() == ".csv", _YEAR in str(output)
    if as_table and (by_year or not options.sites):
        raise KMCastError("A CSV output is one table of series at predict.sites=TABLE. Give that, or an output in .nc.")
    check_output(output, inputs, _CSV_MARKER if as_table else _NETCDF_MARKER)
    prediction = Downscaler(config).prepare(options.input, options, config.seed)
    if by_year:
        _write_years(prediction, str(output), inputs, config)
    else:
        _write(prediction, output, inputs, config)
