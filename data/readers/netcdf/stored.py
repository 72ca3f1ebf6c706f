"""Reading one variable at one level: which axis is which, unpacking, and as few reads as possible."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import netCDF4
import numpy as np

from ....core.arrays import Array, Floats, Indices
from ...units import Linear
from ..source import Selection
from .handles import Entry, Header, Identity, Key, read_raw

_Key = dict[str | None, int | slice]  # by dimension


@dataclass(frozen=True, slots=True)
class Packing:
    """Each file has its own scale and fill values, so values are unpacked before files are joined."""

    linear: Linear
    fills: tuple[float, ...]
    unsigned: bool

    @classmethod
    def of(cls, entry: Entry, units: Linear | None = None) -> "Packing":
        attrs = entry.attrs
        default = netCDF4.default_fillvals.get(entry.dtype.str[1:], ()) if entry.dtype.itemsize > 1 else ()
        marks = [*np.ravel(attrs.get("_FillValue", default)), *np.ravel(attrs.get("missing_value", ()))]
        fills = {mark.item() for mark in marks if mark.dtype.kind in "iuf" and not np.isnan(mark)}
        stored = Linear(*(float(np.ravel(attrs.get(*pair))[0]) for pair in (("scale_factor", 1), ("add_offset", 0))))
        return cls(stored.then(units or Linear()), tuple(fills), entry.text("_Unsigned").lower() == "true")

    def unpack(self, raw: Array, out: Floats) -> Floats:
        out[...] = raw.view(raw.dtype.str.replace("i", "u")) if self.unsigned else raw
        for fill in self.fills:
            np.copyto(out, np.nan, where=raw == fill)
        if self.linear != Linear():
            out *= self.linear.scale
            out += self.linear.offset
        return out


def values_of(entry: Entry, key: Key = ()) -> Floats:
    """A coordinate's values, NaN where missing."""
    raw = entry.raw(key)
    return Packing.of(entry).unpack(raw, np.empty(raw.shape))


@dataclass(frozen=True)
class Axes:
    """The dimensions that play each part."""

    rows: str | None
    columns: str | None
    samples: tuple[str, ...] = ()  # flattened in this order
    member: str | None = None
    versions: str | None = None  # ERA5's `expver`: each value is in one version, and missing from the others


def _span(indices: Indices) -> tuple[slice, Indices | slice]:
    """The slice to read, and what to take from it."""
    first, last = int(indices.min()), int(indices.max())
    return slice(first, last + 1), slice(None) if (np.diff(indices) == 1).all() else indices - first


def _stretches(indices: Indices) -> list[tuple[slice, slice]]:
    """For each stretch of consecutive indices, its place among them and its range."""
    ends = pairwise([0, *(np.flatnonzero(np.diff(indices) != 1) + 1).tolist(), len(indices)])
    return [(slice(first, stop), slice(int(indices[first]), int(indices[stop - 1]) + 1)) for first, stop in ends]


@dataclass(frozen=True, slots=True)
class Stored:
    file: Identity
    name: str
    sizes: dict[str, int]
    axes: Axes
    fixed: dict[str, int]  # positions along other dimensions, such as the level; 0 where not given
    packing: Packing

    @classmethod
    def of(
        cls, header: Header, entry: Entry, axes: Axes, units: Linear, fixed: dict[str, int] | None = None
    ) -> "Stored":
        return cls(header.file, entry.name, entry.sizes, axes, fixed or {}, Packing.of(entry, units))

    def read(self, selection: Selection) -> Floats:
        axes, values = self.axes, np.empty(selection.shape, np.float32)
        (rows, row), (columns, column) = map(_span, selection[2:])
        for (group, members), (run, position) in product(_stretches(selection.members), self._runs(selection.samples)):
            key: _Key = {axes.member: members, axes.rows: rows, axes.columns: columns, **position}
            part = values[group, run]
            for version in range(self.sizes[axes.versions] if axes.versions else 1):
                raw = self._read_block(key | ({axes.versions: version} if axes.versions else {}))
                raw = raw[:, :, row][..., column]
                if version == 0:
                    self.packing.unpack(raw, part)
                else:
                    np.copyto(part, self.packing.unpack(raw, np.empty_like(part)), where=np.isnan(part))
        return values

    def _runs(self, samples: Indices) -> Iterator[tuple[slice, _Key]]:
        """Blocks of consecutive samples: where each goes in the result, and where it is in the file."""
        dims = self.axes.samples
        if not dims:
            yield slice(None), {}
            return
        sizes = [self.sizes[dim] for dim in dims]
        for place, stretch in _stretches(samples):
            done = 0
            while left := stretch.stop - stretch.start - done:
                corner = [int(at) for at in np.unravel_index(stretch.start + done, sizes)]
                lengths = [*[1] * (len(dims) - 1), min(left, sizes[-1] - corner[-1])]
                if len(dims) > 1 and lengths[-1] == sizes[-1]:  # whole forecast runs, which one read can take together
                    lengths[-2] = min(left // sizes[-1], sizes[-2] - corner[-2])
                first, done = done, done + math.prod(lengths)
                key: _Key = {dim: slice(at, at + size) for dim, at, size in zip(dims, corner, lengths, strict=True)}
                yield slice(place.start + first, place.start + done), key

    def _read_block(self, key: _Key) -> Array:
        """Raw values as (member, sample, row, column), whatever the stored order."""
        axes, dims = self.axes, list(self.sizes)
        order = [axes.member, *axes.samples, axes.rows, axes.columns]
        field_axes = [dims.index(dim) for dim in (axes.member, axes.rows, axes.columns) if dim in dims]
        raw = read_raw(self.file, self.name, tuple(key.get(dim, self.fixed.get(dim, 0)) for dim in dims), field_axes)
        kept = [dim for dim in dims if dim in order]
        raw = raw.transpose([kept.index(dim) for dim in order if dim in kept])
        raw = np.expand_dims(raw, [axis for axis, dim in enumerate(order) if dim not in kept])
        return raw.reshape(len(raw), -1, *raw.shape[-2:])
