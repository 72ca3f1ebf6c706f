"""A run's whole state in one file, replaced atomically."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from ...core.errors import KMCastError
from ...core.files import atomic
from ..networks import Weights
from ..store import FORMAT_VERSION, to_bytes

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Progress:
    step: int = 0
    first_step: int = 0  # above 0 where the run continues the published one
    seconds: float = 0.0  # of all commands so far
    training_seconds: float = 0.0  # the part of those after set-up
    validations: int = 0  # tenths of the budget at which validation has been done
    validation_cases: int | None = None
    validation_seconds: float = 0.0
    best_score: list[float] | None = None  # CRPS, and spread over error
    best_step: int | None = None

    @property
    def steps_taken(self) -> int:
        return self.step - self.first_step


@dataclass
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    arrays: dict[str, Weights] = field(default_factory=dict)  # weights, adam, average and best


def _checksum(progress: str, arrays: Weights) -> str:
    total = zlib.crc32(progress.encode())
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, zlib.crc32(name.encode(), total))
    return str(total)


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    arrays = {f"{group}/{name}": array for group, part in checkpoint.arrays.items() for name, array in part.items()}
    progress = json.dumps(asdict(checkpoint.progress))
    notes = {"format_version": str(FORMAT_VERSION), "progress": progress, "crc32": _checksum(progress, arrays)}
    with atomic(path) as scratch:
        scratch.write_bytes(to_bytes(arrays, notes))


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "numpy") as file:
            notes, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if notes["crc32"] != _checksum(notes["progress"], arrays):
            raise ValueError("its checksum is wrong")
        checkpoint = Checkpoint(Progress(**json.loads(notes["progress"])))
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise KMCastError(
            f"{path} is damaged ({error}). Restore it from a copy, or train in a new output_dir."
        ) from error
    for key, array in arrays.items():
        group, name = key.split("/")
        checkpoint.arrays.setdefault(group, {})[name] = array
    return checkpoint
