"""Running a network on a large grid in overlapping tiles."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from ...core.arrays import Floats
from ..methods.base import Engine
from ..networks import Architecture

_HALO, _BLEND = 32, 16  # for a network that sees its whole input, whose tiles can only be blended


def round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


def pad(fields: Floats, multiple: int) -> Floats:
    """Extend the last rows and columns by reflection, to sizes that the network takes."""
    margins = [(0, 0)] * (fields.ndim - 2) + [(0, -size % multiple) for size in fields.shape[-2:]]
    return np.pad(fields, margins, "symmetric") if any(after for _, after in margins) else fields


@dataclass(frozen=True)
class Tiled:
    """An engine for any grid size. Where the network's reach is bounded, the result is that of one whole pass."""

    engine: Engine
    architecture: Architecture
    tile: int

    def _pieces(self, size: int) -> list[tuple[slice, Floats]]:
        """Along one axis: what each tile reads, and its weights there, which add up to one."""
        multiple, reach = self.architecture.multiple, self.architecture.reach
        margin, blend = (round_up(reach, multiple), 0) if reach else (round_up(_HALO + _BLEND, multiple), _BLEND)
        count = min(-(-size // self.tile), size // multiple)
        cuts = [size // multiple * index // count * multiple for index in range(count + 1)]
        centres = np.arange(size) + 0.5
        past = [np.clip(0.5 + (centres - cut) / (2 * blend or 1), 0, 1) for cut in cuts]
        past[0][:], past[-1][:] = 1, 0
        reads = [slice(max(start - margin, 0), stop + margin) for start, stop in pairwise(cuts)]
        return [
            (read, (here - beyond)[read].astype(np.float32))
            for read, (here, beyond) in zip(reads, pairwise(past), strict=True)
        ]

    def __call__(self, fields: Floats, level: Floats) -> Floats:
        if max(fields.shape[2:]) <= self.tile:
            return self.engine(fields, level)
        output = np.zeros((len(fields), self.architecture.outputs, *fields.shape[2:]), np.float32)
        for (rows, down), (columns, across) in product(*map(self._pieces, fields.shape[2:])):
            piece = self.engine(np.ascontiguousarray(fields[..., rows, columns]), level)
            output[..., rows, columns] += piece * (down[:, None] * across)
        return output
