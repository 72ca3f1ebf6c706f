"""Turning fields, which files hold time after time, into whole series at points, in flat memory."""

from typing import IO

import numpy as np

from ..core.arrays import Floats

ITEM_BYTES = 4


class Spool:
    """(time, layer, point) in a file, a tile of points after another, so that both ways of reading are quick.

    Give it a `TemporaryFile`, which has no name: then even a killed process leaves nothing.
    """

    def __init__(self, file: IO[bytes], shape: tuple[int, int, int], tile_points: int) -> None:
        self._file, (self.times, self.layers, self.points) = file, shape
        self.tiles = [slice(at, min(at + tile_points, self.points)) for at in range(0, self.points, tile_points)]

    def _seek(self, tile: slice, first: int) -> None:
        self._file.seek(ITEM_BYTES * self.layers * (tile.start * self.times + first * (tile.stop - tile.start)))

    def write_tile(self, tile: slice, values: Floats, first: int = 0) -> None:
        self._seek(tile, first)
        self._file.write(np.ascontiguousarray(values, np.float32).data)

    def read_tile(self, tile: slice, times: slice = slice(None)) -> Floats:
        first, stop, _ = times.indices(self.times)
        shape = stop - first, self.layers, tile.stop - tile.start
        self._seek(tile, first)
        return np.frombuffer(self._file.read(ITEM_BYTES * int(np.prod(shape))), np.float32).reshape(shape)

    def write_times(self, first: int, values: Floats) -> None:
        for tile in self.tiles:
            self.write_tile(tile, values[..., tile], first)

    def read_times(self, times: slice) -> Floats:
        return np.concatenate([self.read_tile(tile, times) for tile in self.tiles], axis=-1)
