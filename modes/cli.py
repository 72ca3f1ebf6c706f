"""The command line: compose the settings, run the mode, and turn bad input into one message."""

import importlib
import logging
import os
import re
import signal
import sys
from pathlib import Path
from typing import cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..core.config.limits import check_config
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..model.machine import restart_clock, tune_process
from ..model.team import Team
from .support.launch import SHARED_MODES, join_team, launch, launcher_options

_PATH_OPTION = re.compile(
    r"(predict.analysis|.*_path|.*_dir|.*\.(input|output|sites|forecast|truth|stations|coarse|locations|historical|reference|turbine))"
)
_ENVIRONMENT = dict(os.environ)  # before this process tunes it for itself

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


def _job_folder(output_dir: str) -> str:
    """In a multirun, a subfolder named after the swept options, unless `output_dir` already varies with them."""
    if HydraConfig.get().mode != RunMode.MULTIRUN:
        return output_dir
    arguments = [argument for argument in sys.argv[1:] if "=" in argument and not argument.startswith("-")]
    swept = {
        each.key_or_group for each in OverridesParser.create().parse_overrides(arguments) if each.is_sweep_override()
    }
    if "output_dir" in swept or any(argument.startswith("output_dir=") and "${" in argument for argument in arguments):
        return output_dir
    chosen = [
        each for each in HydraConfig.get().overrides.task if each.partition("=")[0].lstrip("+") in swept - {"mode"}
    ]
    return str(Path(output_dir, re.sub(r"[^\w.+-]+", "_", "+".join(chosen))))


@hydra.main(config_path="pkg://kmcast.conf", config_name="kmcast", version_base="1.3")
def _run(settings: DictConfig) -> None:
    try:
        config = cast(Config, OmegaConf.to_object(settings))
        check_config(config)
        config.output_dir = _job_folder(os.path.expanduser(config.output_dir))
        if options := launcher_options(config):
            launch(options, [*HydraConfig.get().overrides.task, f"output_dir='{config.output_dir}'"], _ENVIRONMENT)
        elif config.mode in SHARED_MODES or Team.launched().leads:
            tune_process()
            if config.mode in SHARED_MODES:
                join_team(config)
            importlib.import_module(f"kmcast.modes.{config.mode}").run(config)
            if config.mode in SHARED_MODES:
                Team.launched().gathered(None)  # the leader holds Paddle's store, and must not leave first
        restart_clock()  # each job of a multirun has its own budget
    except (KMCastError, OmegaConfBaseException, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: out of memory. Use a smaller batch, patch or tile. {str(error).strip()[-300:]}")
    except KeyboardInterrupt:
        sys.exit("Interrupted.")


def _interrupt(*_: object) -> None:
    """As Ctrl-C does, so that work is saved. A launcher repeats its signal, which must not cut that short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    log = logging.getLogger("kmcast")
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(logging.INFO)
    log.propagate = False
    # xarray imports these wherever they are installed, which takes a second, and no mode uses them.
    sys.modules.update(dict.fromkeys(("dask", "pint")))  # type: ignore[arg-type]
    sys.argv[1:] = map(_quote_paths, sys.argv[1:])
    signal.signal(signal.SIGTERM, _interrupt)
    _run()
