"""A run's whole state, its best weights included, in one file. The last two are kept."""

import json
import logging
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from ...core.errors import KMCastError
from ...core.files import atomic
from ..networks import Weights
from ..store import FORMAT_VERSION, to_bytes

log = logging.getLogger(__name__)

CHECKPOINT, PREVIOUS = "checkpoint.safetensors", "checkpoint.previous.safetensors"


class DamagedCheckpoint(KMCastError):
    pass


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


def save_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    arrays = {f"{group}/{name}": array for group, part in checkpoint.arrays.items() for name, array in part.items()}
    progress = json.dumps(asdict(checkpoint.progress))
    notes = {"format_version": str(FORMAT_VERSION), "progress": progress, "crc32": _checksum(progress, arrays)}
    with atomic(folder / CHECKPOINT, keep=folder / PREVIOUS) as scratch:
        scratch.write_bytes(to_bytes(arrays, notes))


def has_checkpoint(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or (folder / PREVIOUS).exists()


def last_good_checkpoint(folder: Path) -> Checkpoint:
    """A damaged newest checkpoint is set aside, so that it never takes the place of the good one."""
    newest, previous = folder / CHECKPOINT, folder / PREVIOUS
    if not newest.exists():
        return load_checkpoint(previous)
    try:
        return load_checkpoint(newest)
    except DamagedCheckpoint as error:
        if not previous.exists():
            raise
        checkpoint, aside = load_checkpoint(previous), newest.with_suffix(".damaged")
        log.warning(
            "Warning: %s is damaged (%s). It is now %s, and the one before it is used.",
            newest,
            error.__cause__,
            aside.name,
        )
        newest.replace(aside)
        return checkpoint


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "numpy") as file:
            notes, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if int(notes["format_version"]) > FORMAT_VERSION:
            raise KMCastError(f"{path} is of a later format than this KMCast reads. Upgrade KMCast.")
        if notes["crc32"] != _checksum(notes["progress"], arrays):
            raise ValueError("its checksum is wrong")
        checkpoint = Checkpoint(Progress(**json.loads(notes["progress"])))
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise DamagedCheckpoint(
            f"{path} is damaged ({error}). Restore it from a copy, or train in a new output_dir."
        ) from error
    for key, array in arrays.items():
        group, name = key.split("/")
        checkpoint.arrays.setdefault(group, {})[name] = array
    return checkpoint
