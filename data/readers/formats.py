"""Tells formats apart by their first bytes, since GRIB and wrfout files often have no extension."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from ...core.config.reading import ReadOptions
from ...core.errors import KMCastError
from ..paths import Paths, as_listed, expand_paths, is_zarr
from .grib import scan_grib
from .netcdf import scan_netcdf
from .source import Contents

log = logging.getLogger(__name__)

_NETCDF = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_GRIB = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)  # a bulletin header may come first
_PACKED = (b"PK\x03\x04", b"\x1f\x8b", b"BZh")
_DATA_NAME = re.compile(r"(\.(nc4?|cdf|gri?b[12]?|f\d{3})|^wrfout_d\d\d_[\d_:-]+)$", re.IGNORECASE)


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(256)
    except OSError as error:
        raise KMCastError(f"{path} cannot be read: {error.strerror}. Check the file and its permissions.") from None


def _not_data(path: Path, head: bytes) -> KMCastError:
    if head.startswith(_PACKED):
        return KMCastError(f"{path} is a compressed archive, not NetCDF or GRIB. Unpack it first.")
    cause = "is empty" if not head else "is a web page" if b"<html" in head.lower() else "is not NetCDF or GRIB"
    return KMCastError(f"{path} {cause}. Check the path; if the file was downloaded, download it again.")


def scan_files(paths: Paths, options: ReadOptions) -> Iterator[tuple[Path, Contents]]:
    """The contents of each data file. In folders and globs, notes and index files are passed over."""
    named, files, others = set(as_listed(paths)), expand_paths(paths), []
    for path in files:
        if is_zarr(path) or (head := _first_bytes(path)).startswith(_NETCDF):
            yield path, scan_netcdf(path, options)
        elif _GRIB.search(head):
            yield path, scan_grib(path, options)
        elif path in named or _DATA_NAME.search(path.name):
            raise _not_data(path, head)
        else:
            others.append(path)
    if len(others) == len(files):
        raise _not_data(files[0], _first_bytes(files[0]))
    if unexpected := [path for path in others if path.suffix != ".idx"]:
        log.info("Passed over %d files that are not NetCDF or GRIB, such as %s.", len(unexpected), unexpected[0])
