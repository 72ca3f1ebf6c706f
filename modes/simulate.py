"""`mode=simulate`: write the built-in simulated region, or a simulated ensemble."""

import logging
from collections.abc import Callable
from pathlib import Path

from ..core.config.schema import Config
from ..core.config.simulation import SimulationOptions
from ..core.errors import KMCastError
from ..data.simulation.ensemble import EnsembleFiles, ensemble_paths
from ..data.simulation.output import climate_paths, recipe, recipe_of, region_paths, write_climate, write_region

log = logging.getLogger(__name__)

_Plan = tuple[tuple[Path, ...], dict[str, object], Callable[[], object]]  # the files, their recipe, how to write them


def _region(options: SimulationOptions, folder: Path) -> _Plan:
    def write() -> None:
        write_region(options, folder)
        if options.climate_years:
            write_climate(options, folder)

    return (*region_paths(folder), *(climate_paths(folder) if options.climate_years else ())), recipe(options), write


def _ensemble(options: SimulationOptions, folder: Path) -> _Plan:
    sizes = *options.shape, options.starts, options.leads, options.members
    files = EnsembleFiles(*sizes, options.seed, options.first_start)
    return ensemble_paths(folder), files.recipe, lambda: files.write(folder)


def run(config: Config) -> None:
    folder, kind, plans = (
        Path(config.output_dir) / "data",
        config.simulate.kind,
        {"region": _region, "ensemble": _ensemble},
    )
    if kind not in plans:
        raise KMCastError(f"simulate.kind={kind} is not known. Choose one of: {', '.join(plans)}.")
    paths, wanted, write = plans[kind](config.simulate, folder)
    present = {path: recipe_of(path) for path in paths if path.exists()}
    for path, written_from in present.items():
        if written_from is None:
            raise KMCastError(
                f"{path} exists, and mode=simulate did not write it. Move it, or choose another output_dir."
            )
    listing = " and ".join(map(str, paths))
    if all(present.get(path) == wanted for path in paths):
        log.info("The simulated %s is already in %s", kind, listing)
        return
    try:
        write()
    except OSError as error:
        raise KMCastError(f"Cannot write to {folder}: {error}. Choose another output_dir.") from error
    log.info("Wrote the simulated %s to %s", kind, listing)
