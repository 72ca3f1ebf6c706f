"""Writing fields to CF NetCDF a piece at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from ..core.arrays import Array, Indices
from ..core.errors import KMCastError
from ..core.files import atomic
from ..core.times import EPOCH_UNITS, calendar_of
from .pairing import START
from .readers.samples import to_dates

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


def write(path: Path, frame: xr.Dataset, pieces: Iterable[Piece]) -> None:
    """`frame` holds the coordinates, static fields and attributes; its attributes may change until the last piece."""
    auxiliary = " ".join(str(name) for name in frame.coords if name not in frame.dims)
    for coordinate in frame.variables.values():
        coordinate.encoding["_FillValue"] = None
    try:
        with atomic(path) as scratch:
            frame.to_netcdf(scratch, engine="netcdf4")
            with netCDF4.Dataset(scratch, "a") as file:
                file.set_fill_off()
                for piece in pieces:
                    for name, part in piece.variables.items():
                        if name not in file.variables:
                            created = file.createVariable(name, "f4", tuple(map(str, part.dims)))
                            created.setncatts(part.attrs | ({"coordinates": auxiliary} if auxiliary else {}))
                        file[name][tuple(piece.region.get(str(dim), slice(None)) for dim in part.dims)] = part.values
                file.setncatts({str(name): value for name, value in frame.attrs.items()})
                if "coordinates" in file.ncattrs():
                    file.delncattr("coordinates")  # xarray's note of coordinates that no variable had claimed yet
    except RuntimeError as error:  # how netCDF4 reports a failed write
        raise KMCastError(f"{path} could not be written ({error}). Check that the disk has room.") from error


def read_attribute(path: Path, name: str) -> object:
    """A global attribute; None where it is absent, or the file is absent or damaged."""
    try:
        with netCDF4.Dataset(path) as file:
            return getattr(file, name, None)
    except OSError:
        return None
