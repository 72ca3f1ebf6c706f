"""NetCDF files and Zarr stores: CF and its dialects, raw wrfout, and the published KMCast data."""

from pathlib import Path

from ....core.config.reading import ReadOptions
from ..source import Contents
from .cf import scan_cf
from .handles import inspect
from .published import is_published, scan_published
from .wrf import is_wrf, scan_wrf


def scan_netcdf(path: Path, options: ReadOptions) -> Contents:
    with inspect(path) as header:
        scan = scan_published if is_published(header) else scan_wrf if is_wrf(header) else scan_cf
        return scan(header, options)
