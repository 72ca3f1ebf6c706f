"""What a path option names: a file, a folder, a glob, or a list of these."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.errors import KMCastError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class MissingFiles(KMCastError):
    """A path that matches no file."""


def as_listed(paths: Paths) -> list[Path]:
    """The entries as the user gave them, unexpanded."""
    return [Path(entry).expanduser() for entry in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def expand_paths(paths: Paths) -> list[Path]:
    """Every file once: list entries in the order given, and the files of each folder or glob sorted."""
    files: list[Path] = []
    for entry in as_listed(paths):
        matches = [entry] if entry.exists() else map(Path, sorted(glob.glob(str(entry), recursive=True)))
        found = [file for match in matches for file in _files_under(match)]
        if not found:
            cause = "is an empty folder" if entry.is_dir() else "matches no file"
            raise MissingFiles(f"{entry} {cause}. Check the path: it may be a file, a folder or a glob.")
        files += found
    if not files:
        raise MissingFiles("The list of paths is empty. Give a file, a folder or a glob.")
    return list(dict.fromkeys(files))


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir() or is_zarr(path):
        yield path
        return
    for name in sorted(os.listdir(path)):
        if not name.startswith((".", "~$")):  # hidden files, and Excel's lock files
            yield from _files_under(path / name)
