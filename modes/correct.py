"""`mode=correct`: quantile-map climate-model output onto a reference climate."""

import logging
from collections.abc import Iterator
from pathlib import Path

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.files import remove_partial
from ..core.grid import Box
from ..data.correction.corrector import MARKER, Corrector
from ..data.correction.records import Records
from ..data.paths import expand_paths
from ..data.writing.writer import Piece, write
from .support.outputs import check_output

log = logging.getLogger(__name__)


def _pieces(corrector: Corrector, folder: Path) -> Iterator[Piece]:
    yield from corrector.pieces(folder)
    errors = list(corrector.errors())
    lines = [f"{name}: {before:.3f} to {after:.3f}" for name, before, after in errors]
    corrector.frame.attrs["kmcast_calibration_errors"] = "; ".join(lines)
    log.info(
        "Quantile error of the historical run, before and after, on the years that were fitted (for direction, the "
        "share of time in the wrong sector):\n  %s",
        "\n  ".join(lines),
    )
    if worse := [name for name, before, after in errors if after > 1.05 * before + 0.005]:
        log.warning(
            "The correction makes %s worse: u and v are mapped apart. Check with mode=verify.", ", ".join(worse)
        )


def run(config: Config) -> None:
    options = config.correct
    if options.input is None or options.reference is None:
        raise KMCastError(
            "mode=correct needs correct.input=FILES (the climate model), correct.reference=FILES (GFS) and "
            "correct.historical=FILES (that model in the reference's years), or correct.historical_years of the input."
        )
    if options.historical is None and options.historical_years is None:
        raise KMCastError(
            "Say which of the model's years stand for the reference's climate: give correct.historical=FILES, or "
            "correct.historical_years=[first,last] of the input."
        )
    output = Path(options.output or Path(config.output_dir) / "corrected.nc").expanduser()
    given = options.input, options.historical or options.input, options.reference
    check_output(output, [path for paths in given for path in expand_paths(paths)], MARKER.encode())
    records = Records(options, config.datasets.read, Box(*config.region.box) if config.region.box else None)
    corrector = Corrector(records)
    remove_partial(output)
    write(output, corrector.frame, _pieces(corrector, output.parent))
    log.info("The corrected %s are in %s", ", ".join(records.variables), output)
