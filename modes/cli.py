"""The command line: compose the settings, run the mode, and turn bad input into one message."""

import importlib
import logging
import re
import sys
from typing import cast

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..core.config.limits import check_config
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..model.machine import restart_clock, tune_process

_PATH_OPTION = re.compile(
    r"(.*_path|.*_dir|.*\.(input|output|sites|forecast|truth|stations|coarse|locations|historical|reference|turbine))"
)

ConfigStore.instance().store(name="schema", node=Config)


def _quote_paths(argument: str) -> str:
    """Hydra's grammar refuses accents, Chinese, brackets and `=` in a bare value, and real paths have them."""
    name, _, value = argument.partition("=")
    if not _PATH_OPTION.fullmatch(name) or value in ("", "null") or re.search(r"""['"]|\$\{""", value):
        return argument
    listed = value.startswith("[") and value.endswith("]")
    if not listed and {"-m", "--multirun"} & set(sys.argv):
        return argument
    items = [item.strip() for item in value[1:-1].split(",")] if listed else [value]
    quoted = ",".join(f"'{item}'" for item in items)
    return f"{name}=[{quoted}]" if listed else f"{name}={quoted}"


@hydra.main(config_path="pkg://kmcast.conf", config_name="kmcast", version_base="1.3")
def _run(settings: DictConfig) -> None:
    try:
        config = cast(Config, OmegaConf.to_object(settings))
        check_config(config)
        tune_process()
        importlib.import_module(f"kmcast.modes.{config.mode}").run(config)
        restart_clock()  # each job of a multirun has its own budget
    except (KMCastError, OmegaConfBaseException, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted.")


def main() -> None:
    log = logging.getLogger("kmcast")
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(logging.INFO)
    log.propagate = False
    # xarray imports these wherever they are installed, which takes a second, and no mode uses them.
    sys.modules.update(dict.fromkeys(("dask", "pint")))  # type: ignore[arg-type]
    sys.argv[1:] = map(_quote_paths, sys.argv[1:])
    _run()
