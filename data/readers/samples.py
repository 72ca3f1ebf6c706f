"""Lines up the samples of all files: which file serves each variable at each time, and what is dropped."""

import logging
from collections import Counter
from dataclasses import dataclass

import cftime
import numpy as np
import pandas as pd

from ...core.arrays import Array, Indices
from ...core.errors import KMCastError
from ...core.times import EPOCH_UNITS, describe_step, time_step
from .source import GREGORIAN, Source, Times

log = logging.getLogger(__name__)


def to_dates(seconds: Indices, calendar: str) -> Array:
    if calendar != GREGORIAN:
        return np.asarray(cftime.num2date(seconds, EPOCH_UNITS, calendar))
    fits_nanoseconds = np.abs(seconds).max(initial=0) < 9e9  # the years 1685 to 2255
    return seconds.astype("datetime64[s]").astype("datetime64[ns]" if fits_nanoseconds else "datetime64[s]")


def _usable_keys(source: Source, dropped: Counter[str]) -> Indices:
    """A row for each usable sample: valid time, start, repeat number, and position in the source."""
    assert source.times is not None
    valid = source.times.valid
    repeat = pd.Series(valid).groupby(valid).cumcount().to_numpy() if source.repeats_differ else np.zeros_like(valid)
    start = valid if source.times.start is None else source.times.start
    usable = np.ones(len(valid), bool)
    for reason, samples in source.unusable.items():
        dropped[reason] += int(usable[samples].sum())
        usable[samples] = False
    return np.column_stack([valid, start, repeat, np.arange(len(valid))])[usable]


@dataclass
class Samples:
    """Samples in order of first appearance. `places[layer]` is as `Joined` takes it, with -1 where no file serves."""

    sources: list[Source]
    times: Times
    members: list[object]
    places: dict[str, Indices]

    @classmethod
    def of(cls, sources: list[Source]) -> "Samples":
        calendars = {source.times.calendar: source.path for source in sources if source.times}
        if len(calendars) > 1:
            listing = " and ".join(f"{path} ({calendar})" for calendar, path in calendars.items())
            raise KMCastError(f"{listing} have different calendars. Read the files of one model at a time.")
        dropped: Counter[str] = Counter()
        keys = [_usable_keys(source, dropped) for source in sources]
        if not sum(map(len, keys)):
            causes = "".join(f" {count} are {reason}." for reason, count in dropped.items() if count)
            raise KMCastError(f"{sources[0].path} has no usable times.{causes} Use files with more times.")
        all_keys = np.concatenate(keys)[:, :3]
        numbers = pd.DataFrame(all_keys).groupby([0, 1, 2], sort=False).ngroup().to_numpy()
        valid, start, _ = all_keys[np.unique(numbers, return_index=True)[1]].T
        members = list(dict.fromkeys(member for source in sources for member in source.members))

        places: dict[str, Indices] = {}
        repeated = np.zeros(len(valid), bool)
        for index, own in enumerate(np.split(numbers, np.cumsum([len(part) for part in keys])[:-1])):
            samples, first, counts = np.unique(own, return_index=True, return_counts=True)
            repeated[samples[counts > 1]] = True
            for name in sources[index].layers:
                if name not in places:
                    places[name] = np.full((len(members), len(valid), 3), -1, np.int32)
                for position, member in enumerate(sources[index].members):
                    table = places[name][members.index(member)]
                    free = table[samples, 0] < 0
                    repeated[samples[~free]] = True
                    table[samples[free], :2] = index, position
                    table[samples[free], 2] = keys[index][first[free], 3]

        for reason, count in (+dropped).items():
            log.info("%s: dropped %d samples that are %s.", _describe(sources), count, reason)
        if repeated.any():
            log.warning("%s: %d times have duplicates; the first of each is kept.", _describe(sources), repeated.sum())
        has_starts = any(source.times and source.times.start is not None for source in sources)
        return cls(sources, Times(valid, start if has_starts else None, next(iter(calendars))), members, places)

    def complete(self, layers: set[str]) -> Array:
        """Which samples have all these layers, for some member."""
        return np.asarray(np.all([(self.places[name][..., 0] >= 0).any(axis=0) for name in layers], axis=0))

    def split_by_variable(self, layers: set[str]) -> bool:
        """Whether the layers come in separate files, whose periods need not agree."""
        return not any(layers <= set(source.layers) for source in self.sources)

    def keep_complete(self, layers: set[str]) -> None:
        """Drop the times that only some variables' files cover; refuse a file that lacks what its fellows hold."""
        complete = self.complete(layers)
        if not complete.all():
            sample = int(complete.argmin())
            lacking = ", ".join(sorted(name for name in layers if not self.complete({name})[sample]))
            holder = self.sources[max(places[:, sample, 0].max() for places in self.places.values())]
            when = str(to_dates(self.times.valid[[sample]], self.times.calendar)[0])[:16]
            problem = f"{holder.path} has {', '.join(holder.layers)} at {when}, but no file has {lacking} then"
            if not complete.any() or not self.split_by_variable(layers):
                raise KMCastError(f"{problem}. Fetch the missing data, or leave that file or variable out.")
            log.warning("Dropped %d times that lack a variable. For one, %s.", (~complete).sum(), problem)
        start = None if self.times.start is None else self.times.start[complete]
        self.times = Times(self.times.valid[complete], start, self.times.calendar)
        self.places = {name: self.places[name][:, complete] for name in layers}
        absent = np.any([places[..., 0] < 0 for places in self.places.values()], axis=0)
        if absent.any():
            log.warning(
                "%s: %d of %d members are missing at some times, and are NaN there (%d of %d fields).",
                *(_describe(self.sources), absent.any(axis=1).sum(), len(absent), absent.sum(), absent.size),
            )

    def report_gaps(self) -> None:
        valid, start = self.times.valid, self.times.start
        if start is None or len(np.unique(start)) == len(start):  # one series, rather than forecast runs
            start = np.zeros_like(valid)
        step, order = time_step(valid, start), np.lexsort((valid, start))
        jumps = np.diff(valid[order])[np.diff(start[order]) == 0]
        gaps = jumps[jumps > 1.5 * step]  # the margin allows for months of unequal length
        if step and len(gaps):
            missing = int(np.rint(gaps / step - 1).sum())
            where, usual = _describe(self.sources), describe_step(step)
            log.info("%s: %d gaps in the usual step of %s, with %d times missing.", where, len(gaps), usual, missing)


def _describe(sources: list[Source]) -> str:
    others = len({source.path for source in sources}) - 1
    return f"{sources[0].path}" + (f" and {others} more" if others else "")
