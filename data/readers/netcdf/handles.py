"""Open files: their headers, and raw reads through a bounded pool that every thread shares."""

import math
import os
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from ....core.arrays import Array
from ....core.errors import KMCastError
from .classic import expected_size

MOST_OPEN = 32
CACHE_BYTES = 2**30  # decompressed chunks, over all open files
SMALL_VARIABLE_BYTES = 2**25

Key = tuple[int | slice, ...]


class Identity(NamedTuple):
    """Tells a file from a later one of the same name."""

    path: Path
    modified: int
    size: int

    @classmethod
    def of(cls, path: Path) -> "Identity":
        status = path.stat()
        return cls(path.absolute(), status.st_mtime_ns, status.st_size)


class Entry:
    """A variable's description. Attributes load on first use: wrfout has hundreds of variables."""

    def __init__(self, name: str, variable: Any) -> None:
        self.name, self._variable = name, variable
        self.dtype = np.dtype(variable.dtype)

    @cached_property
    def dims(self) -> tuple[str, ...]:
        from_zarr = isinstance(self._variable, xr.Variable)
        return tuple(self._variable.dims if from_zarr else self._variable.dimensions)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self._variable.shape, strict=True))

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return dict(self._variable.attrs if isinstance(self._variable, xr.Variable) else self._variable.__dict__)

    def text(self, attribute: str) -> str:
        return str(self.attrs.get(attribute, "")).strip()

    def raw(self, key: Key = ()) -> Array:
        return np.asarray(self._variable[(*key, ...)])


@dataclass
class Header:
    path: Path
    file: Identity
    attrs: dict[str, Any]
    entries: dict[str, Entry]


@dataclass
class _Handle:
    dataset: Any
    cache_bytes: dict[str, int] = field(default_factory=dict)

    def variable(self, name: str, field_axes: Collection[int]) -> Any:
        variable = self.dataset.variables[name]
        if name not in self.cache_bytes:
            self.cache_bytes[name] = 0 if isinstance(variable, xr.Variable) else _size_cache(variable, field_axes)
        return variable


_open: OrderedDict[Identity, _Handle] = OrderedDict()
if hasattr(os, "register_at_fork"):  # a handle must not cross a fork
    os.register_at_fork(after_in_child=_open.clear)


def _size_cache(variable: Any, field_axes: Collection[int]) -> int:
    """Keep the chunks that one field touches, or all of a small variable, so none is decompressed for each read."""
    chunks = variable.chunking()
    if not isinstance(chunks, list):
        return 0
    counts = [-(-size // chunk) for size, chunk in zip(variable.shape, chunks, strict=True)]
    chunk_bytes = math.prod(chunks) * variable.dtype.itemsize
    kept = math.prod(counts[axis] for axis in field_axes)
    if any(chunk > 1 for axis, chunk in enumerate(chunks) if axis not in field_axes):  # chunks hold several samples
        kept = max(kept, min(math.prod(counts), SMALL_VARIABLE_BYTES // chunk_bytes))
    size = min(kept * chunk_bytes, max(CACHE_BYTES, chunk_bytes))
    variable.set_var_chunk_cache(size + 1, 10 * kept + 1009, 0.0)
    return int(size)


def _open_dataset(path: Path) -> Any:
    if path.is_dir():
        if "zarr" not in xr.backends.list_engines():
            raise KMCastError(f"{path} is a Zarr store. To read it, run: pip install zarr")
        return xr.open_dataset(path, engine="zarr", decode_cf=False, cache=False)
    dataset = netCDF4.Dataset(path)
    dataset.set_auto_maskandscale(False)
    dataset.set_auto_chartostring(False)
    return dataset


@contextmanager
def _guarded(path: Path) -> Iterator[None]:
    """The NetCDF and HDF5 libraries are not thread-safe, so share xarray's lock on them."""
    try:
        with NETCDF4_PYTHON_LOCK:
            yield
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise KMCastError(
            f"{path} cannot be read ({cause}): it is truncated, damaged or still being written. "
            "Copy or download it again."
        ) from None


@contextmanager
def inspect(path: Path) -> Iterator[Header]:
    """The header of a file, valid within the block. It leaves no handle open."""
    with _guarded(path):
        file = Identity.of(path)
        dataset = _open[file].dataset if file in _open else _open_dataset(path)
        try:
            if not path.is_dir() and dataset.disk_format == "NETCDF3" and file.size < (size := expected_size(path)):
                raise KMCastError(
                    f"{path} is truncated: it has {file.size:,} of {size:,} bytes. Copy or download it again."
                )
            attrs = dataset.attrs if path.is_dir() else dataset.__dict__
            yield Header(path, file, dict(attrs), {name: Entry(name, item) for name, item in dataset.variables.items()})
        finally:
            if file not in _open:
                dataset.close()


def read_raw(file: Identity, name: str, key: Key, field_axes: Collection[int]) -> Array:
    """Values as stored. `field_axes` are the variable's axes that a single sample spans."""
    with _guarded(file.path):
        if file not in _open:
            if Identity.of(file.path) != file:
                raise KMCastError(f"{file.path} changed while it was in use. Run again once it is complete.")
            _open[file] = _Handle(_open_dataset(file.path))
        _open.move_to_end(file)
        variable = _open[file].variable(name, field_axes)
        while len(_open) > MOST_OPEN or (len(_open) > 1 and _cached_bytes() > CACHE_BYTES):
            _open.popitem(last=False)[1].dataset.close()
        return np.asarray(variable[key])


def _cached_bytes() -> int:
    return sum(sum(handle.cache_bytes.values()) for handle in _open.values())


def close_files(paths: Collection[Path]) -> None:
    """Close these files. A later read opens them again."""
    absolute = {path.absolute() for path in paths}
    with NETCDF4_PYTHON_LOCK:
        for file in [file for file in _open if file.path in absolute]:
            _open.pop(file).dataset.close()
