"""An ensemble forecast as a table of members, starts and leads, and the truth at its valid times."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from ...core.arrays import Array, Floats, Indices
from ...core.config.reading import ReadOptions
from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.listing import listed
from ...core.times import DAY, calendar_of, to_seconds
from ...core.variables import STATIC
from ...core.verification.loading import describe_grid, same_units, sampled_variables
from ..pairing import START, pair_samples
from ..paths import Paths
from ..readers import open_fields
from ..readers.memory import from_memory, in_our_units
from ..readers.naming import KNOWN, same_name
from ..scoring_inputs import as_fields, describe, select_grid
from ..writing.writer import Piece, run_coords

log = logging.getLogger(__name__)

MOST_MEMBERS = MOST_LEADS = 1000


def _listed(leads: Indices) -> str:
    return listed((f"{lead / 3600:g} h" if lead % DAY else f"{lead // DAY} d" for lead in leads), most=6)


def _read(data: xr.Dataset, variables: list[str], positions: Indices, members: Indices | None = None) -> Floats:
    """(member, *positions.shape, variable, row, column). Each sample is read once, and position -1 is NaN."""
    count, shape = 1 if members is None else len(members), data.variables[variables[0]].shape[-2:]
    values = np.full((count, positions.size, len(variables), *shape), np.nan, np.float32)
    held = np.flatnonzero(positions >= 0)
    samples, order = np.unique(positions.ravel()[held], return_inverse=True)
    key = {"sample": samples} if members is None else {"member": members, "sample": samples}
    for at, name in enumerate(variables if values.size and len(held) else ()):
        values[:, held, at] = data.variables[name].isel(key).values.reshape(count, -1, *shape)[:, order]
    return values.reshape(count, *positions.shape, len(variables), *shape)


def _named(wanted: Sequence[str], held: list[str], name: str) -> list[str]:
    """The wanted variables, as the input spells them."""
    found = {variable: same_name(variable, held) for variable in wanted}
    if missing := [variable for variable, own in found.items() if own is None]:
        raise KMCastError(
            f"{name} has no {', '.join(missing)}; its variables are {listed(held)}. Use files that have "
            f"it, or give its name with +datasets.read.names.{missing[0]}=NAME."
        )
    return [own for own in found.values() if own]


def _check_ensemble(data: xr.Dataset, name: str) -> None:
    if "member" not in data.dims:
        raise KMCastError(
            f"{name} has no members. Give an ensemble, with a dimension such as member, number or realization; a file "
            "of one member needs its label as a coordinate."
        )
    if START not in data.coords or not data.sizes["sample"]:
        raise KMCastError(
            f"{name} has no forecast starts, so its leads are unknown. Give it dimensions for the start and the lead, "
            f"or a {START} beside each valid time."
        )
    labels = data["member"].values
    if not 0 < len(labels) <= MOST_MEMBERS:
        raise KMCastError(f"{name} has {len(labels):,} members, and KMCast takes 1 to {MOST_MEMBERS:,} at once.")
    if len(set(labels.tolist())) < len(labels):
        raise KMCastError(f"{name} has duplicate member labels. Give each member a label of its own.")


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Times are seconds in `calendar`. Values are read when they are asked for."""

    name: str
    data: xr.Dataset  # (member, sample, row, column)
    variables: list[str]
    starts: Indices
    leads: Indices
    positions: Indices  # (start, lead): along the data's `sample`, or -1

    @classmethod
    def open(
        cls, given: Paths | xr.Dataset, options: ReadOptions, variables: Sequence[str] | None = None
    ) -> "Trajectories":
        if isinstance(given, xr.Dataset):
            name = "The ensemble"
            data = in_our_units(from_memory(given, name, options, ensemble=True), name)
        else:
            name, asked = describe(given), variables and [same_name(each, KNOWN) or each for each in variables]
            data = open_fields(given, asked or None, options=options, ensemble=True)
        _check_ensemble(data, name)
        held = [
            each for each in sampled_variables(data) if data[each].dims == ("member", "sample", *Grid.of(data).dims)
        ]
        if not held:
            raise KMCastError(f"{name} has no variable over members, times and points alone. Select one level.")
        valid, begins = (to_seconds(data[key].values) for key in ("time", START))
        (starts, row), (leads, column) = (np.unique(part, return_inverse=True) for part in (begins, valid - begins))
        if len(leads) > MOST_LEADS:
            raise KMCastError(f"{name} has {len(leads):,} leads, and KMCast takes {MOST_LEADS:,}. Select fewer.")
        positions = np.full((len(starts), len(leads)), -1)
        positions[row, column] = np.arange(len(valid))
        if repeats := len(valid) - np.count_nonzero(positions >= 0):
            raise KMCastError(f"{name} has {repeats:,} duplicate forecasts, of one start and lead. Keep one of each.")
        if absent := np.count_nonzero(positions < 0):
            log.info("%s: %d of the %d pairs of start and lead are absent, and masked.", name, absent, positions.size)
        return cls(name, data, _named(variables or held, held, name), starts, leads, positions)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.data)

    @property
    def calendar(self) -> str:
        return calendar_of(self.data["time"].values)

    @property
    def members(self) -> Array:
        """The labels, numbers or text, in the file's order."""
        return self.data["member"].values

    def values(self, members: Indices, starts: Indices) -> Floats:
        """(member, start, lead, variable, row, column) at these positions, NaN where absent."""
        return _read(self.data, self.variables, self.positions[starts], np.asarray(members, np.intp))

    def conformed(self, grid: Grid, leads: Indices, variables: Sequence[str]) -> "Trajectories":
        """On a model's grid, with exactly its leads, and with its variables in its order."""
        names, leads = _named(variables, self.variables, self.name), np.asarray(leads, np.int64)
        if (data := select_grid(self.data, grid)) is None:
            raise KMCastError(
                f"{self.name} ({describe_grid(self.grid)}) is not on the model's grid ({describe_grid(grid)}). Use "
                "files of that grid, or train a model for this one."
            )
        if len(unknown := np.setdiff1d(self.leads, leads)):
            raise KMCastError(
                f"{self.name} has leads that the model does not know: {_listed(unknown)}. The model's are "
                f"{_listed(leads)}. Leave the others out, or train a model on them."
            )
        if len(absent := np.setdiff1d(leads, self.leads)):
            log.warning("%s lacks %d of the model's %d leads: %s.", self.name, len(absent), len(leads), _listed(absent))
        positions = np.full((len(self.starts), len(leads)), -1)
        positions[:, np.searchsorted(leads, self.leads)] = self.positions
        return replace(self, data=data, variables=names, leads=leads, positions=positions)

    @property
    def _held_leads(self) -> Indices:
        return np.flatnonzero((self.positions >= 0).any(axis=0))

    @property
    def _plane(self) -> tuple[str, ...]:
        return () if self.grid.is_point else self.grid.dims

    def frame(self, attrs: dict[str, Any]) -> xr.Dataset:
        """The coordinates and static fields of a file over (member, start, lead, the grid), for the writer."""
        grid, coords = self.grid, run_coords(self.members, self.starts, self.leads[self._held_leads], self.calendar)
        static = {
            name: (grid.dims, self.data[name].values, self.data[name].attrs)
            for name in STATIC
            if name in self.data and self.data[name].dims == grid.dims
        }
        kept = {key: self.data.attrs[key] for key in ("source", "placeholder_grid") if key in self.data.attrs}
        frame = xr.Dataset(static, coords | grid.coords, kept | attrs)
        if grid.is_point:
            frame = frame.squeeze(grid.dims).drop_vars(["lat", "lon"] if grid.is_nowhere else [])
        return frame

    def piece(self, values: Floats, members: slice, starts: slice) -> Piece:
        """Values that are shaped as `values` gives them, at their place in the frame."""
        dims, values = ("member", "start", "lead", *self._plane), values[:, :, self._held_leads]
        parts = np.moveaxis(values if self._plane else values[..., 0, 0], 3, 0)
        variables = {
            name: xr.Variable(dims, part, self.data.variables[name].attrs)
            for name, part in zip(self.variables, parts, strict=True)
        }
        return Piece({"member": members, "start": starts}, variables)


@dataclass(frozen=True, eq=False)
class Truth:
    """What happened at the valid times of a forecast, on its grid and under its names."""

    name: str
    data: xr.Dataset  # (sample, row, column)
    variables: list[str]
    positions: Indices  # by the forecast's (start, lead): along the data's `sample`, or -1

    @classmethod
    def open(cls, given: Paths | xr.Dataset, options: ReadOptions, forecast: Trajectories) -> "Truth":
        """Matched by valid time alone. Where the truth holds forecasts, the shortest lead serves."""
        name = "The truth" if isinstance(given, xr.Dataset) else describe(given)
        whole = in_our_units(as_fields(given, "truth", options, forecast.variables), name)
        if whole.sizes.get("member", 1) > 1:
            raise KMCastError(f"{name} has {whole.sizes['member']} members, but the truth is one series. Choose one.")
        if (data := select_grid(whole.isel(member=0, drop=True, missing_dims="ignore"), forecast.grid)) is None:
            raise KMCastError(
                f"{name} ({describe_grid(Grid.of(whole))}) is on another grid than the ensemble "
                f"({describe_grid(forecast.grid)}). Regrid one of them first."
            )
        held = sampled_variables(data)
        variables = [each for each in forecast.variables if each in held] or _named(forecast.variables, held, name)
        for variable in variables:
            ours, theirs = (str(each[variable].attrs.get("units", "")) for each in (forecast.data, data))
            if not same_units(ours, theirs):
                raise KMCastError(
                    f"{name} has {variable} in '{theirs}', and the ensemble in '{ours}'. Convert one; or, if they are "
                    f"the same units, state them with +datasets.read.units.{variable}=UNITS."
                )
        try:
            in_forecast, in_truth = pair_samples(forecast.data, data, by_start=False)
        except KMCastError as error:
            raise KMCastError(f"{name} covers none of the forecasts. {error}") from None
        partners = np.full(forecast.data.sizes["sample"], -1)
        partners[in_forecast] = in_truth
        if lacking := np.count_nonzero(partners < 0):
            log.warning("%s: %d of %d forecasts have no truth, and are masked.", name, lacking, len(partners))
        return cls(name, data, variables, np.where(forecast.positions >= 0, partners[forecast.positions], -1))

    @property
    def covered(self) -> Array:
        """(start, lead): where there is a forecast, and the truth holds its valid time."""
        return self.positions >= 0

    def values(self, starts: Indices) -> Floats:
        """(start, lead, variable, row, column) at these positions of the forecast's starts, NaN where absent."""
        return np.asarray(_read(self.data, self.variables, self.positions[starts])[0])
