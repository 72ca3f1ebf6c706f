"""Writing files so that a reader never meets a half-written one."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        for written in scratch.iterdir() if scratch.is_dir() else [scratch]:
            with written.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        _remove(scratch)


def remove_partial(path: Path) -> None:
    """Remove what killed processes left of `path`. No other process may be writing it."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        _remove(scratch)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
