"""The published checkpoint: `<prefix>_gen.pdparams`, and Adam's state in `<prefix>_opt.pdparams`."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import KMCastError
from .networks import Weights

_NAME_TABLE = "StructuredToParameterName@@"
ADAM_SLOTS = ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")
# The published layer names, as ours.
_RENAMES = (
    (r"^noise_level_mlp\.1", "embed.layers.0"),
    (r"^noise_level_mlp\.3", "embed.layers.2"),
    (r"^downs\.0\b", "first"),
    (r"^downs\.(\d+)", lambda match: f"down.{int(match[1]) - 1}"),
    (r"^ups", "up"),
    (r"^mid\.0\.attn", "attention"),
    (r"^mid\.0", "before"),
    (r"^mid\.1", "after"),
    (r"^final_conv\.block\.0", "norm"),
    (r"^final_conv\.block\.3", "last"),
    (r"\.res_block|\.conv\b", ""),
    (r"noise_func\.noise_func\.0", "level"),
    (r"block(\d)\.block\.0", r"norm\1"),
    (r"block(\d)\.block\.3", r"conv\1"),
    (r"res_conv", "shortcut"),
)


def _numeric_dtype(code: str, *_: Any) -> np.dtype[Any]:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "fiu":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, and only numbers are allowed")
    return dtype


# Stand-ins that can make only arrays of numbers: NumPy's own would also make arrays of raw pointers.
_ALLOWED = {
    ("numpy", "ndarray"): None,
    ("numpy", "dtype"): _numeric_dtype,
    **{(f"numpy.{core}.multiarray", "_reconstruct"): lambda *_: np.empty(0) for core in ("core", "_core")},
    ("builtins", "tuple"): tuple,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays are allowed")
        return _ALLOWED[module, name]


def _unpickle(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(_ArraysOnly(file).load())
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise KMCastError(
                f"{path} is not a readable checkpoint: {error}. Fetch it again: mode=download."
            ) from error


def _our_name(key: str) -> str:
    name = key.removeprefix("denoise_fn.")
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def weights_file(prefix: Path) -> Path:
    """The weights, from the checkpoint's prefix or the name of either of its files."""
    return prefix.with_name(re.sub(r"_(gen|opt)\.pdparams$", "", prefix.name) + "_gen.pdparams")


class PublishedCheckpoint:
    def __init__(self, prefix: Path) -> None:
        self.path = weights_file(prefix)
        content = _unpickle(self.path)
        self._paddle_names = content.get(_NAME_TABLE, {})
        found = {_our_name(key): value for key, value in content.items() if str(key).startswith("denoise_fn.")}
        self.weights: Weights = {name: self._floats(name, value) for name, value in found.items()}

    def _floats(self, name: str, value: Any) -> Any:
        value = value[-1] if isinstance(value, tuple) and value else value
        if not isinstance(value, np.ndarray) or value.dtype.kind != "f" or not np.isfinite(value).all():
            raise KMCastError(f"{self.path}: {name} is not an array of finite numbers. Fetch it again: mode=download.")
        return value.astype(np.float32, copy=False)

    def optimizer_state(self) -> tuple[int, Weights]:
        """The step, and Adam's state under our names; step 0 and no state without the second file."""
        path = self.path.with_name(self.path.name.replace("_gen.pdparams", "_opt.pdparams"))
        if not path.exists():
            return 0, {}
        content = _unpickle(path)
        try:
            return int(content["iter"]), {
                f"{_our_name(key)}.{slot}": self._floats(key, content["optimizer"][f"{name}_{slot}_0"])
                for key, name in self._paddle_names.items()
                if key.startswith("denoise_fn.")
                for slot in ADAM_SLOTS
            }
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise KMCastError(f"{path} does not belong to {self.path}: it lacks {error}. Move it away.") from error
