"""The published checkpoint: `<prefix>_gen.pdparams`, and Adam's state in `<prefix>_opt.pdparams`."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import KMCastError
from .networks import Weights
from .pickles import PickledArray, load_arrays

_NAME_TABLE = "StructuredToParameterName@@"
ADAM_SLOTS = ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")
# The published layer names, as ours.
_RENAMES = (
    (r"^noise_level_mlp\.1", "embed.layers.0"),
    (r"^noise_level_mlp\.3", "embed.layers.2"),
    (r"^downs\.0\b", "first"),
    (r"^downs\.(\d{1,4})", lambda match: f"down.{int(match[1]) - 1}"),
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


def _unpickle(path: Path) -> dict[str, Any]:
    try:
        return {key: value for key, value in load_arrays(path).items() if isinstance(key, str)}
    except Exception as error:
        cause = str(error)[:200]
        raise KMCastError(f"{path} is not a readable checkpoint: {cause}. Fetch it again: mode=download.") from error


def _floats(path: Path, name: str, value: Any) -> Floats:
    value = value[-1] if isinstance(value, tuple) and value else value  # Paddle saves a tensor with its name
    if isinstance(value, PickledArray) and value.values is not None and value.values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            floats = value.values.astype(np.float32)
        if np.isfinite(floats).all():
            value.values = floats  # or the file would be in memory twice
            return floats
    raise KMCastError(f"{path}: {name} is not an array of finite numbers. Fetch it again: mode=download.")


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
        found = {_our_name(key): value for key, value in content.items() if key.startswith("denoise_fn.")}
        self.weights: Weights = {name: _floats(self.path, name, value) for name, value in found.items()}

    def optimizer_state(self) -> tuple[int, Weights]:
        """The step, and Adam's state under our names; step 0 and no state without the second file."""
        path = self.path.with_name(self.path.name.replace("_gen.pdparams", "_opt.pdparams"))
        if not path.exists():
            return 0, {}
        content = _unpickle(path)
        try:
            return int(content["iter"]), {
                f"{_our_name(key)}.{slot}": _floats(path, key, content["optimizer"][f"{name}_{slot}_0"])
                for key, name in self._paddle_names.items()
                if key.startswith("denoise_fn.")
                for slot in ADAM_SLOTS
            }
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise KMCastError(f"{path} does not belong to {self.path}: it lacks {error}. Move it away.") from error
