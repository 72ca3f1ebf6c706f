"""A Dataset from anywhere, in the shape that `open_fields` gives."""

import re

import numpy as np
import pandas as pd
import xarray as xr

from ...core.config.reading import ReadOptions
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.times import calendar_of, to_seconds
from ...core.variables import STATIC, VARIABLES
from ..pairing import START
from ..units import Linear, conversion, unit_seconds
from .naming import LEAD_NAME, MEMBER_NAME, START_NAME
from .samples import to_dates


def _playing(fields: xr.Dataset, part: re.Pattern[str]) -> str | None:
    """The dimension, or else the scalar coordinate, that plays a part."""
    for name in map(str, (*fields.dims, *(name for name in fields.coords if not fields[name].ndim))):
        if part.fullmatch(name) or part.fullmatch(str(fields[name].attrs.get("standard_name"))):
            return name
    return None


def _with_members(fields: xr.Dataset, ensemble: bool) -> xr.Dataset:
    member = _playing(fields, MEMBER_NAME)
    if member and member not in fields.dims and ensemble:
        varying = {name: one.expand_dims(member) for name, one in fields.data_vars.items() if name not in STATIC}
        static = fields.drop_vars([member, *varying])
        fields = static.assign(varying)
    return fields.rename({member: "member"}) if member in fields.dims and "member" not in fields.coords else fields


def _stack_runs(fields: xr.Dataset, name: str) -> xr.Dataset:
    """A table of starts by leads as a list of samples, ordered by start and then lead."""
    lead, start = _playing(fields, LEAD_NAME), _playing(fields, START_NAME) or "time"
    if "sample" in fields.dims or not lead or start not in fields.coords or fields[start].dtype.kind not in "MO":
        return fields
    if lead not in fields.dims and (start == "time" or "time" in fields.dims):
        return fields  # one series, which notes its lead
    leads = fields[lead].values
    unit = 1.0 if leads.dtype.kind == "m" else unit_seconds(str(fields[lead].attrs.get("units", "")))
    if unit is None:
        raise KMCastError(f"{name} has leads without units. Give {lead} a units attribute, such as hours or days.")
    seconds = np.rint(leads / np.timedelta64(1, "s") if leads.dtype.kind == "m" else leads.astype(float) * unit)
    starts = np.atleast_1d(fields[start].values)
    valid = (to_seconds(starts)[:, None] + seconds.astype(np.int64)).ravel()
    timeless = fields.drop_vars({start, lead, "time", "valid_time", START}, errors="ignore")
    absent = [dim for dim in (start, lead) if dim not in fields.dims]
    timed = {key: one.expand_dims(absent) for key, one in timeless.items() if {start, lead} & set(one.dims)}
    stacked = timeless.assign(timed).stack(sample=(start, lead), create_index=False)
    times = {"time": to_dates(valid, calendar_of(starts)), START: np.repeat(starts, seconds.size)}
    return stacked.assign_coords({key: ("sample", values) for key, values in times.items()})


def _with_point(fields: xr.Dataset) -> xr.Dataset:
    """Series without a grid get one of a single point."""
    if any(size > 1 for dim, size in fields.sizes.items() if dim not in ("sample", "member")):
        return fields
    if {"lat", "lon"} <= set(fields.variables):
        grid = Grid(*(fields[axis].values.astype(np.float64).ravel()[:1] for axis in ("lat", "lon")))
    else:
        grid, fields = Grid.nowhere(), fields.assign_attrs(placeholder_grid=1)
    fields = fields.squeeze([dim for dim in fields.dims if dim not in ("sample", "member")], drop=True)
    return fields.drop_vars(["lat", "lon"], errors="ignore").expand_dims(grid.dims).assign_coords(grid.coords)


def from_memory(
    given: xr.Dataset | xr.DataArray, name: str, options: ReadOptions | None = None, *, ensemble: bool = False
) -> xr.Dataset:
    """Samples may lie along `time` or `sample`, or over starts and leads. Values and units are left as they are."""
    fields = given.to_dataset(name=given.name or "value") if isinstance(given, xr.DataArray) else given
    names = {theirs: ours for ours, theirs in options.names.items()} if options else {}
    fields = fields.rename({old: new for old, new in names.items() if old in fields and new not in fields})
    fields = _stack_runs(_with_members(fields, ensemble), name)
    unfit = KMCastError(
        f"{name} needs the coordinates lat, lon and time, with one date for each sample. "
        "Give the path of files that hold fields over time, or open them with kmcast.open_fields."
    )
    if "time" not in fields.variables or fields["time"].ndim > 1 or fields["time"].dtype.kind not in "MO":
        raise unfit
    fields = fields.set_coords("time")
    if not fields["time"].ndim:
        fields = fields.expand_dims("time")
    if "sample" not in fields.dims:
        fields = fields.swap_dims({fields["time"].dims[0]: "sample"})
    if START in fields.coords and not fields[START].ndim:
        fields = fields.assign_coords({START: fields[START].variable.set_dims(fields["time"].sizes)})
    if (undated := pd.isna(fields["time"].values)).any():
        fields = fields.isel(sample=np.flatnonzero(~undated))
    fields = _with_point(fields)
    if not {"lat", "lon"} <= set(fields.variables):
        raise unfit
    fields = fields.set_coords(["lat", "lon"])
    own = fields["lat"].dims if fields["lat"].ndim == 2 else (*fields["lat"].dims, *fields["lon"].dims)
    if len(set(own)) != 2:
        raise KMCastError(f"{name} is not on a grid. Give lat and lon a dimension each.")
    dims = Grid.of(fields).dims
    fields = fields.swap_dims({old: new for old, new in zip(own, dims, strict=True) if old != new})
    return fields.transpose("member", "sample", ..., *dims, missing_dims="ignore")


def in_our_units(fields: xr.Dataset, name: str) -> xr.Dataset:
    """Files are converted as they are read, but a Dataset may come from anywhere."""
    converted = {}
    for variable in filter(fields.data_vars.__contains__, VARIABLES):
        field, known = fields[variable].variable, VARIABLES[variable]
        stated = str(field.attrs.get("units") or known.units)
        if (linear := conversion(stated, known.units)) is None:
            raise KMCastError(f"{name} has {variable} in '{stated}'. Convert it to {known.units}.")
        converted[variable] = field.copy(deep=False) if linear == Linear() else field * linear.scale + linear.offset
        converted[variable].attrs = known.attrs
    return fields.assign(converted)
