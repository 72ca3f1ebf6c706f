"""GRIB files. Messages are chosen by parameter and level, and decoded only when read; no index file is written."""

from .scan import scan_grib

__all__ = ["scan_grib"]
