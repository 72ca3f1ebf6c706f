"""KMCast: calibrated kilometre-scale wind ensembles from coarse forecasts and climate models."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# This file is the package: `kmcast.core` is the folder `core` beside it.
__path__ = [os.path.dirname(os.path.abspath(__file__))]
__version__ = "0.1.0"
__all__ = ["Downscaler", "KMCastError", "open_fields", "open_stations", "verify"]

if TYPE_CHECKING:
    from .core.errors import KMCastError
    from .data.readers import open_fields
    from .data.stations import open_stations
    from .modes.downscaler import Downscaler
    from .modes.verify import verify

_HOMES = {
    "Downscaler": "modes.downscaler",
    "KMCastError": "core.errors",
    "open_fields": "data.readers",
    "open_stations": "data.stations",
    "verify": "modes.verify",
}


def __getattr__(name: str) -> Any:
    """Import the public names on first use, which keeps `import kmcast` instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kmcast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kmcast.{_HOMES[name]}"), name)


if __name__ == "__main__":
    importlib.import_module("kmcast.modes.cli").main()
