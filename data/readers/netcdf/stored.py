"""Reading one variable at one level: which axis is which, unpacking, and as few reads as possible."""

from dataclasses import dataclass

import netCDF4
import numpy as np

from ....core.arrays import Array, Floats, Indices
from ...units import Linear
from ..source import Selection
from .handles import Entry, Header, Identity, Key, read_raw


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

    rows: str
    columns: str
    samples: tuple[str, ...] = ()  # flattened in this order
    member: str | None = None
    versions: str | None = None  # ERA5's `expver`: each value is in one version, and missing from the others


def _span(indices: Indices) -> tuple[slice, Indices | slice]:
    """The slice to read, and what to take from it."""
    first, last = int(indices.min()), int(indices.max())
    return slice(first, last + 1), slice(None) if (np.diff(indices) == 1).all() else indices - first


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
        (members, member), (rows, row), (columns, column) = map(_span, (selection.members, *selection[2:]))
        key: dict[str | None, int | slice] = {axes.member: members, axes.rows: rows, axes.columns: columns}
        for run, position in self._runs(selection.samples):
            for version in range(self.sizes[axes.versions] if axes.versions else 1):
                raw = self._read_block(key | position | ({axes.versions: version} if axes.versions else {}))
                raw = raw[member if axes.member in self.sizes else slice(None)][:, :, row][..., column]
                if version == 0:
                    self.packing.unpack(raw, values[:, run])
                else:
                    later = self.packing.unpack(raw, np.empty_like(values[:, run]))
                    np.copyto(values[:, run], later, where=np.isnan(values[:, run]))
        return values

    def _runs(self, samples: Indices) -> list[tuple[slice, dict[str | None, int | slice]]]:
        """Stretches of consecutive samples: where each goes in the result, and where it is in the file."""
        dims = self.axes.samples
        if not dims:
            return [(slice(None), {})]
        *outer, inner = np.unravel_index(samples, [self.sizes[dim] for dim in dims])
        starts = [0, *np.flatnonzero((np.diff(samples) != 1) | (inner[1:] == 0)) + 1]
        return [
            (
                slice(start, stop),
                {dim: int(at[start]) for dim, at in zip(dims[:-1], outer, strict=True)}
                | {dims[-1]: slice(int(inner[start]), int(inner[stop - 1]) + 1)},
            )
            for start, stop in zip(starts, [*starts[1:], len(samples)], strict=True)
        ]

    def _read_block(self, key: dict[str | None, int | slice]) -> Array:
        """Raw values as (member, sample, row, column), whatever the stored order."""
        axes, dims = self.axes, list(self.sizes)
        order = [axes.member, axes.samples[-1] if axes.samples else None, axes.rows, axes.columns]
        field_axes = [dims.index(dim) for dim in (axes.member, axes.rows, axes.columns) if dim in dims]
        raw = read_raw(self.file, self.name, tuple(key.get(dim, self.fixed.get(dim, 0)) for dim in dims), field_axes)
        kept = [dim for dim in dims if dim in order]
        raw = raw.transpose([kept.index(dim) for dim in order if dim in kept])
        return np.expand_dims(raw, [axis for axis, dim in enumerate(order) if dim not in kept])
