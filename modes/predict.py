"""`mode=predict`: downscale files, streaming to NetCDF and to CSV."""

import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.progress import progress_bar
from ..core.tables import write_csv
from ..data.paths import expand_paths
from ..data.products import SiteSeries
from ..data.writer import Piece, write
from .downscaler import Downscaler
from .support.outputs import check_output

log = logging.getLogger(__name__)


def _with_progress(pieces: Iterator[Piece], fields: int) -> Iterator[Piece]:
    with progress_bar(fields) as bar:
        for piece in pieces:
            members, samples = next(iter(piece.variables.values())).shape[:2]
            bar.update(members * samples)
            yield piece


def run(config: Config) -> None:
    options = config.predict
    if options.input is None:
        raise KMCastError("mode=predict needs predict.input=FILES: a file, a glob or a list of coarse fields.")
    output = Path(options.output or Path(config.output_dir) / "prediction.nc").expanduser()
    inputs = expand_paths(options.input) + (expand_paths(options.sites) if options.sites else [])
    table = output if output.suffix.lower() == ".csv" else output.with_name(f"{output.stem}_sites.csv")
    if table == output and not options.sites:
        raise KMCastError("A CSV output holds series at sites: give predict.sites=TABLE, or an output ending in .nc.")
    check_output(output, inputs, marker=b"station,lat,lon,time," if table == output else b"kmcast_method")

    prediction = Downscaler(config).prepare(options.input, options, config.seed)
    samples = len(prediction.moments.seconds)
    log.info("%d samples × %d members, %d evaluations each.", samples, options.members, prediction.predictor.evaluations)
    pieces, series = _with_progress(prediction.pieces(), samples * options.members), None
    if options.sites:
        from ..data.stations import open_sites

        check_output(table, inputs, marker=b"station,lat,lon,time,")
        series = SiteSeries(open_sites(options.sites, options=config.stations), prediction.frame)
        pieces = series.watch(pieces)
    if table == output:
        deque(pieces, maxlen=0)
    else:
        write(output, *prediction.as_requested(pieces))
        log.info("The prediction is in %s", output)
    if series:
        write_csv(series.table(), table)
        log.info("The series at the sites are in %s", table)
