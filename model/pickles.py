"""Reading a pickle of arrays, as Paddle saves them, without trusting it."""

import mmap
import pickle
import pickletools
import re
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from ..core.arrays import Array


# NumPy's own classes would take their state on trust: it can ask for raw pointers, or for any amount of memory.
class _PickledType:
    def __init__(self, code: str, *_: Any) -> None:
        if not re.fullmatch("[fiu][1248]", code):
            raise pickle.UnpicklingError(f"it holds an array of {code[:20]}, and only numbers are allowed")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class PickledArray:
    values: Array | None = None

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, by_column, data = state
        self.values = np.frombuffer(data, kind.dtype).reshape(shape, order="F" if by_column else "C")


_ALLOWED = {
    ("numpy", "ndarray"): None,
    ("numpy", "dtype"): _PickledType,
    **{(f"numpy.{core}.multiarray", "_reconstruct"): PickledArray for core in ("core", "_core")},
    ("builtins", "tuple"): tuple,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays are allowed")
        return _ALLOWED[module, name]


def _check_sizes(file: IO[bytes]) -> None:
    """The unpickler allocates whatever a length or a memo index says. Reading a map stops at the file's end."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        for count, (code, argument, _) in enumerate(pickletools.genops(cast(IO[bytes], mapped))):
            most = count + 1 if code.name.endswith("PUT") else len(mapped) if code.name == "FRAME" else None
            if most is not None and cast(int, argument) > most:
                raise pickle.UnpicklingError("it is cut off or damaged")


def load_arrays(path: Path) -> Any:
    """Plain Python values, with a `PickledArray` for each array. A damaged file can raise nearly anything."""
    with path.open("rb") as file:
        _check_sizes(file)
        return _ArraysOnly(file).load()
