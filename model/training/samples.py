"""Training samples on disk, where any patch can be read quickly and memory stays flat."""

import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.arrays import Floats, Indices
from ...core.files import require_room, writing
from ..task import Moments

CHUNK_VALUES = 2**22
_MOST_KEPT_BYTES = 2**26


class DiskArray:
    """Float32 samples in a nameless file, which vanishes with the process and so is never stale."""

    def __init__(self, folder: Path, shape: tuple[int, ...]) -> None:
        self.folder, self.shape = folder, shape
        self._kept: Floats | None = None
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        with writing(folder):
            self.file.truncate(4 * int(np.prod(shape)))

    def write(self, start: int, values: Floats) -> None:
        self.file.seek(4 * start * int(np.prod(self.shape[1:])))
        with writing(self.folder):
            self.file.write(np.ascontiguousarray(values, np.float32).data)
            self.file.flush()

    def view(self) -> Floats:
        """A large array is mapped afresh, so that its pages stop counting as our memory when the view is dropped."""
        view = self._kept
        if view is None:
            view = np.asarray(np.memmap(self.file, np.float32, "r", shape=self.shape))
            self._kept = view if view.nbytes <= _MOST_KEPT_BYTES else None
        return view


@dataclass(eq=False)
class Samples:
    """The training split, in time order, and then the validation split."""

    folder: Path
    coarse_store: DiskArray  # channels last, so that interpolation reads only the points that it needs
    fine_store: DiskArray
    regressed_store: DiskArray  # out-of-fold, for the training split
    moments: Moments
    starts: Indices | None  # of the forecasts, in seconds
    training: int
    analysis_store: DiskArray | None = None
    checksum: int = 0  # of all that was written

    @classmethod
    def allocate(
        cls,
        folder: Path,
        coarse: tuple[int, ...],
        fine: tuple[int, ...],
        moments: Moments,
        starts: Indices | None,
        training: int,
        with_analysis: bool = False,
    ) -> "Samples":
        """`coarse` and `fine` are one sample's (channel, row, column)."""
        count = len(moments.seconds)
        shapes = (count, *coarse[1:], coarse[0]), (count, *fine), (training, *fine)
        size = 4 * sum(int(np.prod(shape)) for shape in (*shapes, *shapes[1:2] * with_analysis))
        require_room(folder, size, "Training keeps a copy of the samples there. Use another output_dir, or less data.")
        coarse_store, fine_store, regressed_store = (DiskArray(folder, shape) for shape in shapes)
        analysis_store = DiskArray(folder, shapes[1]) if with_analysis else None
        return cls(folder, coarse_store, fine_store, regressed_store, moments, starts, training, analysis_store)

    def __len__(self) -> int:
        return len(self.moments.seconds)

    def write(self, start: int, coarse: Floats, fine: Floats, analysis: Floats | None = None) -> None:
        self.coarse_store.write(start, coarse.transpose(0, 2, 3, 1))
        self.fine_store.write(start, fine)
        if self.analysis_store and analysis is not None:
            self.analysis_store.write(start, analysis)
        for values in (coarse, fine, analysis):
            if values is not None:
                self.checksum = zlib.crc32(np.ascontiguousarray(values).data, self.checksum)

    @property
    def coarse(self) -> Floats:
        return self.coarse_store.view().transpose(0, 3, 1, 2)

    @property
    def fine(self) -> Floats:
        return self.fine_store.view()

    @property
    def regressed(self) -> Floats:
        return self.regressed_store.view()

    def analysis(self, *index: int | slice) -> Floats | None:
        return self.analysis_store.view()[index] if self.analysis_store else None

    def chunks(self, start: int, stop: int) -> Iterator[slice]:
        values = max(int(np.prod(store.shape[1:])) for store in (self.coarse_store, self.fine_store))
        size = max(CHUNK_VALUES // values, 4 if values < CHUNK_VALUES else 1)
        return (slice(first, min(first + size, stop)) for first in range(start, stop, size))
