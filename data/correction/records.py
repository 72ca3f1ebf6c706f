"""The three records of a correction, checked and brought to one time step and grid."""

import calendar
import logging
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Indices
from ...core.config.correction import CorrectOptions
from ...core.config.reading import ReadOptions
from ...core.errors import KMCastError
from ...core.grid import Box, Grid
from ...core.regrid import covering_indices
from ...core.times import DAY, describe_step, is_monthly, to_seconds
from ...core.verification.loading import sampled_variables
from ..chunks import require_size
from ..daily import DAILY_MEANS, at_step, in_years, step_of
from ..pairing import START
from ..pairs import Fields
from .mapping import windows

log = logging.getLogger(__name__)

FEWEST_SAMPLES = 60
_GAPS_ALLOWED = 0.2
_YEARS_APART = 15
_GROUPS: dict[str, list[tuple[int, ...]]] = {
    "season": [(12, 1, 2), (3, 4, 5), (6, 7, 8), (9, 10, 11)],
    "month": [(month,) for month in range(1, 13)],
    "year": [tuple(range(1, 13))],
}


@dataclass(frozen=True, eq=False)
class Group:
    """The samples of one part of the year, in each record."""

    input: Indices
    historical: Indices
    reference: Indices


def years_of(fields: Fields) -> Indices:
    return np.asarray(fields.data["time"].dt.year.values)


class Records:
    def __init__(self, options: CorrectOptions, read: ReadOptions, box: Box | None) -> None:
        self.options = options
        self.input = Fields.open(options.input, read, options.variables)
        historical, reference = (
            Fields.open(paths, read, options.variables)
            for paths in (options.historical or options.input, options.reference)
        )
        self.variables = self._shared_variables(historical, reference)
        self.step = step_of(self.input.data)
        self._check_steps(historical, reference)
        self.historical = self._prepared(historical, options.historical_years, "correct.historical_years")
        self.reference = self._prepared(_around(reference, box), options.reference_years, "correct.reference_years")
        self._check_grids()
        self.groups = [group for months in _GROUPS[options.group] if (group := self._group(months))]
        if abs(apart := years_of(self.historical).mean() - years_of(self.reference).mean()) > _YEARS_APART:
            log.warning(
                "The historical run and the reference are centred %.0f years apart, so the change of climate between "
                "them is taken for bias. Choose nearer years with correct.historical_years.",
                abs(apart),
            )

    def _shared_variables(self, *others: Fields) -> list[str]:
        held = sampled_variables(self.input.data)
        shared = [name for name in held if all(name in other.data for other in others)]
        for fields in (self.input, *others):
            fields.require(shared or held or ["u10", "v10"])
            if fields.data.attrs.get("placeholder_times") or fields.data.attrs.get("placeholder_grid"):
                raise KMCastError(f"{fields.name} lacks real times or coordinates. Use files that have both.")
        if left_out := [name for name in held if name not in shared]:
            log.warning("Left out %s, which the historical run or the reference lacks.", ", ".join(left_out))
        return shared

    def _check_steps(self, historical: Fields, reference: Fields) -> None:
        if not self.step:
            raise KMCastError(f"{self.input.name} holds a single time, so its time step is unknown. Give a series.")
        for fields in (historical, reference):
            step = step_of(fields.data)
            if step > self.step and not is_monthly(self.step):
                raise KMCastError(
                    f"{fields.name} has a time step of {describe_step(step)}, and the input one of "
                    f"{describe_step(self.step)}. Give files whose step is the input's, or shorter."
                )
        if (
            step_of(reference.data) == DAY
            and START in reference.data.coords
            and DAILY_MEANS not in reference.data.attrs
        ):
            log.warning("%s holds one forecast a day, which is taken for that day's mean.", reference.name)

    def _prepared(self, fields: Fields, years: list[int] | None, option: str) -> Fields:
        chosen = in_years(fields.data, years, option, fields.name)
        return Fields(at_step(chosen, self.step, f"The fields of {fields.name}"), fields.name)

    def _check_grids(self) -> None:
        target = self.reference.grid
        require_size(self.reference.data, self.reference.name, "Choose a part of it with region.box.")
        for fields in (self.input, self.historical):
            if not fields.grid.covers(*fields.grid.locate(*target.points)).all():
                raise KMCastError(
                    f"{fields.name} ({fields.grid.bounds}) does not cover the reference {self.reference.name} "
                    f"({target.bounds}). Choose a part of the reference with region.box=[west,east,south,north]."
                )

    def _group(self, months: tuple[int, ...]) -> Group | None:
        records = self.input, self.historical, self.reference
        group = Group(*(np.flatnonzero(np.isin(each.data["time"].dt.month.values, months)) for each in records))
        if not len(group.input):
            return None
        label = "–".join(dict.fromkeys(calendar.month_abbr[month] for month in (months[0], months[-1])))
        for fields, samples in ((self.historical, group.historical), (self.reference, group.reference)):
            times = len(np.unique(to_seconds(fields.data["time"].values)[samples]))
            years = times * self.step / (len(months) * 30 * DAY)
            if years < (1 - _GAPS_ALLOWED) * self.options.min_years or times < FEWEST_SAMPLES:
                raise KMCastError(
                    f"{fields.name} is too short to give a climate: it has {times} times in {label}, or {years:.1f} "
                    f"years' worth, where {self.options.min_years:g} years (correct.min_years) and {FEWEST_SAMPLES} "
                    "times are needed. Give a longer record."
                )
        spans = windows(years_of(self.input)[group.input], self.options.window_years)
        if self.options.method == "qdm" and (least := min(around.sum() for _, around in spans)) < FEWEST_SAMPLES:
            raise KMCastError(
                f"{self.input.name} has only {least} times in {label} to rank among, and quantile delta mapping needs "
                f"{FEWEST_SAMPLES}. Give a longer input, or use correct.method=eqm."
            )
        return group


def _around(reference: Fields, box: Box | None) -> Fields:
    """The points in the box, and those around it that a downscaling model's input needs."""
    if box is None:
        return reference
    if reference.grid.window(box) is None:
        raise KMCastError(f"The region ({box}) lies outside {reference.name}. Change region.box.")
    east = box.west + (box.east - box.west) % 360
    outline = Grid(np.linspace(box.south, box.north, 9), np.linspace(box.west, east, 9))
    return reference.crop(*covering_indices(reference.grid, outline))
