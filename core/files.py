"""Writing files so that a reader never meets a half-written one."""

import errno
import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import KMCastError

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def require_room(folder: Path, size: int, remedy: str) -> None:
    """Refuse at the start what would fill the disk at the end. The folder is made if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise KMCastError(f"This needs {size / 1e9:,.1f} GB in {folder}, where {free / 1e9:,.1f} GB are free. {remedy}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the place where the disk ran out."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        remedy = "Make room on the disk; what was saved before is intact."
        raise KMCastError(f"{path} could not be written: {error.strerror}. {remedy}") from error


def sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic(path: Path, keep: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `path` if the block succeeds.

    What was at `path` moves to `keep`, if that is given, once its successor is safely on the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with writing(path):
            yield scratch
            for written in scratch.iterdir() if scratch.is_dir() else [scratch]:
                sync(written)
            if keep and path.exists():
                path.replace(keep)
            scratch.replace(path)
    finally:
        _remove(scratch)


@contextmanager
def exclusive(folder: Path, refusal: str) -> Iterator[None]:
    """Make a folder, and keep other KMCast processes out of it. The lock dies with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout as error:
        raise KMCastError(refusal) from error
    with lock:
        yield


def remove_partial(path: Path) -> None:
    """Remove what killed processes left of `path`. No other process may be writing it."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        _remove(scratch)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
