"""Writing fields to CF NetCDF a piece at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from ...core.arrays import Array, Indices
from ...core.errors import KMCastError
from ...core.files import atomic, sync
from ...core.times import EPOCH_UNITS, calendar_of
from ..pairing import START
from ..readers.samples import to_dates

_TIME_NAMES = {"time": "valid time", START: "start of the forecast"}


@dataclass(frozen=True)
class Piece:
    """Variables, and where they go along the dimensions that they do not fill."""

    region: Mapping[str, slice]
    variables: Mapping[str, xr.Variable]


def time_variable(dims: str | tuple[str, ...], times: Array, standard_name: str) -> xr.Variable:
    """Valid times (`standard_name="time"`) or forecast starts, as CF has them."""
    attrs = {"standard_name": standard_name, "long_name": _TIME_NAMES[standard_name]}
    return xr.Variable(dims, times, attrs, {"units": EPOCH_UNITS, "calendar": calendar_of(times), "dtype": "float64"})


def sample_coords(fields: xr.Dataset) -> tuple[str, dict[str, xr.Variable]]:
    """The samples' dimension, which is `time` where valid times are unique, and their coordinates."""
    times = fields["time"].values
    dim = "time" if len(np.unique(times)) == len(times) else "sample"
    return dim, {name: time_variable(dim, fields[name].values, name) for name in _TIME_NAMES if name in fields.coords}


def run_coords(members: Array, starts: Indices, leads: Indices, calendar: str) -> dict[str, xr.Variable]:
    """The coordinates of an ensemble over (member, start, lead), from its labels and its times in seconds."""
    periods, in_hours = leads * np.timedelta64(10**9, "ns"), {"units": "hours", "dtype": "float64"}
    return {
        "member": xr.Variable("member", members, {"standard_name": "realization"}),
        "start": time_variable("start", to_dates(starts, calendar), START),
        "lead": xr.Variable("lead", periods, {"standard_name": "forecast_period"}, in_hours),
        "time": time_variable(("start", "lead"), to_dates(starts[:, None] + leads, calendar), "time"),
    }


def assemble(frame: xr.Dataset, pieces: Iterable[Piece]) -> xr.Dataset:
    """In memory, what `write` puts in a file."""
    whole: dict[str, xr.Variable] = {}
    for piece in pieces:
        for name, part in piece.variables.items():
            if name not in whole:
                whole[name] = xr.Variable(
                    part.dims, np.empty([frame.sizes[dim] for dim in part.dims], np.float32), part.attrs
                )
            whole[name][{dim: piece.region[dim] for dim in piece.region if dim in part.dims}] = part
    return frame.assign(whole)


class PieceFile:
    """A NetCDF file that is being filled. Its arrays have fixed places, so after a flush no write can harm the rest."""

    def __init__(self, path: Path) -> None:
        """Open one that `create` began."""
        self.path, self.file = path, netCDF4.Dataset(path, "a")
        self.file.set_fill_off()

    @classmethod
    def create(cls, path: Path, frame: xr.Dataset) -> "PieceFile":
        """`frame` holds the coordinates and static fields."""
        for coordinate in frame.variables.values():
            coordinate.encoding["_FillValue"] = None
        with _writing(path):
            frame.to_netcdf(path, engine="netcdf4")
            made = cls(path)
            made.file.coordinates = " ".join(str(name) for name in frame.coords if name not in frame.dims)
        return made

    def put(self, piece: Piece) -> None:
        file = self.file
        with _writing(self.path):
            for name, part in piece.variables.items():
                if name not in file.variables:
                    created = file.createVariable(name, "f4", tuple(map(str, part.dims)))
                    created.setncatts(part.attrs | ({"coordinates": file.coordinates} if file.coordinates else {}))
                file[name][tuple(piece.region.get(str(dim), slice(None)) for dim in part.dims)] = part.values

    def flush(self) -> None:
        with _writing(self.path):
            self.file.sync()
        sync(self.path)

    def finish(self, attrs: Mapping[Any, Any]) -> None:
        with _writing(self.path):
            self.file.setncatts({str(name): value for name, value in attrs.items()})
            if "coordinates" in self.file.ncattrs():  # it is gone if a killed process got past this
                self.file.delncattr("coordinates")
            self.file.close()
        sync(self.path)

    def abandon(self) -> None:
        with suppress(RuntimeError):  # it is closed already, or the fault that brought us here says more
            self.file.close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # how netCDF4 reports a failed write
        raise KMCastError(f"{path} could not be written ({error}). Check that the disk has room.") from error


def write(path: Path, frame: xr.Dataset, pieces: Iterable[Piece]) -> None:
    """Whole or not at all. The frame's attributes may change until the last piece."""
    with atomic(path) as scratch:
        file = PieceFile.create(scratch, frame)
        try:
            for piece in pieces:
                file.put(piece)
            file.finish(frame.attrs)
        finally:
            file.abandon()


def read_attribute(path: Path, name: str) -> object:
    """A global attribute; None where it is absent, or the file is absent or damaged."""
    try:
        with netCDF4.Dataset(path) as file:
            return getattr(file, name, None)
    except OSError:
        return None
