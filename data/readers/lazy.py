"""Layers joined across files, and presented to xarray as arrays that read on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from ...core.arrays import Floats, Indices
from ...core.errors import KMCastError
from ...core.variables import VARIABLES
from .naming import wind_layer
from .source import Layer, Selection, Source


def read_layer(source: Source, name: str, selection: Selection, checked: bool) -> Floats:
    if source.columns is not None:
        selection = selection._replace(columns=source.columns[selection.columns])
    values = source.layers[name].read(selection)
    name = wind_layer(name, grid_relative=False)  # the range is the same along any axes
    if checked and (known := VARIABLES.get(name)):
        (low, high), least, most = known.valid_range, np.fmin.reduce(values, None), np.fmax.reduce(values, None)
        slack = 1e-3 * (high - low)  # for rounding in packed files
        if least < low - slack or most > high + slack:
            raise KMCastError(
                f"{source.path}: {name} runs from {least:.6g} to {most:.6g} {known.units}, outside the physical range "
                f"of {low:g} to {high:g}. If the file's units are wrong, state them with "
                f"+datasets.read.units.{name}=UNITS; if these values mark gaps, give the variable a _FillValue."
            )
    return values


@dataclass(frozen=True)
class Joined:
    """One layer over all files. `places[member, sample]` is a source, and the member and sample within it.

    A member that no file holds is NaN.
    """

    name: str
    sources: list[Source]
    places: Indices
    checked: bool

    def read(self, selection: Selection) -> Floats:
        places = self.places[np.ix_(selection.members, selection.samples)].reshape(-1, 3)
        values = np.empty((len(places), *selection.shape[2:]), np.float32)
        order = np.argsort(places[:, 0], kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(places[order, 0])) + 1):
            if places[group[0], 0] < 0:
                values[group] = np.nan
                continue
            (members, member), (samples, sample) = (np.unique(places[group, i], return_inverse=True) for i in (1, 2))
            part = selection._replace(members=members, samples=samples)
            block = read_layer(self.sources[places[group[0], 0]], self.name, part, self.checked)
            block, position = block.reshape(-1, *block.shape[2:]), member * len(samples) + sample
            if np.array_equal(position, np.arange(len(places))) and len(block) == len(places):
                return block.reshape(selection.shape)
            values[group] = block[position]
        return values.reshape(selection.shape)


@dataclass
class Constant:
    """A 2-D field for every member and sample, made on first use."""

    make: Callable[[], Floats]

    @cached_property
    def values(self) -> Floats:
        return self.make().astype(np.float32)

    def read(self, selection: Selection) -> Floats:
        return np.asarray(self.values[np.ix_(selection.rows, selection.columns)][None, None])


class _LayerArray(BackendArray):
    def __init__(self, layer: Layer, shape: tuple[int, ...]) -> None:
        self.layer, self.shape, self.dtype = layer, shape, np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def __deepcopy__(self, memo: Any) -> "_LayerArray":
        return self  # it is read-only, and may describe thousands of files

    def _read(self, key: tuple[Any, ...]) -> Floats:
        chosen = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [len(indices) for indices in chosen if indices.ndim]
        if 0 in shape:
            return np.empty(shape, np.float32)
        axes = [np.zeros(1, int)] * (4 - len(chosen)) + [np.atleast_1d(indices) for indices in chosen]
        return self.layer.read(Selection(*axes)).reshape(shape)


def lazy_array(layer: Layer, shape: tuple[int, ...]) -> Any:
    """The layer over its last two, three or four axes, wrapped as `xarray.open_dataset` wraps a file's variable."""
    lazy: Any = indexing.LazilyIndexedArray(_LayerArray(layer, shape))
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))
