"""Station observations, and tables of named positions."""

from .observations import open_stations
from .positions import open_sites

__all__ = ["open_sites", "open_stations"]
