"""Refusing an output path that would destroy something."""

from collections.abc import Iterable
from pathlib import Path

from ...core.errors import KMCastError

_ENDS = 2**17  # bytes; the marker is in a file's head or its tail


def check_output(output: Path, inputs: Iterable[Path], marker: bytes) -> None:
    """An output may replace an earlier one of its kind, known by `marker`, and nothing else."""
    if not output.exists():
        return
    if any(output.samefile(path) for path in inputs):
        raise KMCastError(f"The output {output} is one of the inputs. Choose another path.")
    if output.is_dir():
        raise KMCastError(f"The output {output} is a folder. Give the name of a file.")
    size = output.stat().st_size
    with output.open("rb") as file:
        head = file.read(_ENDS)
        file.seek(max(size - _ENDS, 0))
        if size and marker not in head + file.read():
            raise KMCastError(
                f"{output} exists, and is not an earlier result of this command. Move it, or choose another path."
            )
