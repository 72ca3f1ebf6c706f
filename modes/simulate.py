"""`mode=simulate`: write the built-in simulated region."""

import logging
from pathlib import Path

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..data.simulation.output import climate_paths, recipe, recipe_of, region_paths, write_climate, write_region

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    folder = Path(config.output_dir) / "data"
    coarse, fine = region_paths(folder)
    climate = climate_paths(folder) if config.simulate.climate_years else ()
    present = {path: recipe_of(path) for path in (coarse, fine, *climate) if path.exists()}
    for path, written_from in present.items():
        if written_from is None:
            raise KMCastError(
                f"{path} exists, and mode=simulate did not write it. Move it, or choose another output_dir."
            )
    if all(present.get(path) == recipe(config.simulate) for path in (coarse, fine, *climate)):
        log.info("The simulated region is already in %s and %s", coarse, fine)
        return
    try:
        write_region(config.simulate, folder)
        if climate:
            write_climate(config.simulate, folder)
            log.info("Wrote the simulated climate model to %s, and its reference to %s", *climate)
    except (OSError, RuntimeError) as error:  # netCDF4 reports a full disk as the second
        raise KMCastError(f"Cannot write to {folder}: {error}. Choose another output_dir.") from error
    log.info("Wrote the simulated region to %s and %s", coarse, fine)
