"""A model as one folder: `model.json`, `weights.safetensors` and `fields.safetensors`."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..core.arrays import Array
from ..core.config.limits import check_option, check_width
from ..core.config.model import UNetOptions
from ..core.errors import KMCastError
from ..core.files import atomic
from ..core.grid import Grid
from .ensembles.task import TrajectoryTask
from .methods import METHODS, Method
from .methods.calibration import Calibration
from .networks import KINDS, Architecture, Weights
from .task import Task

FORMAT_VERSION = 1
_MOST_IN_NETWORK = {"inputs": 10**6, "outputs": 10**5, "leads": 1000, "kernel": 3}
_GRIDS = ("coarse", "fine")


@dataclass(eq=False)
class Model:
    task: Task
    architecture: Architecture
    method: Method
    weights: Weights
    record: dict[str, Any] = field(default_factory=dict)  # how and on what it was trained


def to_bytes(arrays: dict[str, Array], metadata: dict[str, str] | None = None) -> bytes:
    """Safetensors would write a strided view's memory as it lies."""
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, metadata)


def describe(model: Model) -> dict[str, Any]:
    """Everything but the arrays."""
    task = {item.name: getattr(model.task, item.name) for item in fields(model.task)}
    return {
        "format_version": FORMAT_VERSION,
        "task": {name: value for name, value in task.items() if isinstance(value, int | float | list)},
        "architecture": asdict(model.architecture),
        "method": {"name": model.method.name, **asdict(model.method)},
        "record": model.record,
    }


def _task_arrays(task: Task) -> dict[str, Array]:
    arrays = {item.name: value for item in fields(task) if isinstance(value := getattr(task, item.name), np.ndarray)}
    arrays |= {f"{name}.{axis}": getattr(getattr(task, name), axis) for name in _GRIDS for axis in ("lat", "lon")}
    return arrays | {f"static.{name}": values for name, values in task.static.items()}


def fingerprint(*values: Any) -> str:
    """A short checksum of arrays, numbers and text."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(np.ascontiguousarray(value).view(np.uint8).data)
    return digest.hexdigest()[:32]


def model_fingerprint(model: Model) -> str:
    arrays = model.weights | _task_arrays(model.task)
    return fingerprint(json.dumps(describe(model)), *(arrays[name] for name in sorted(arrays)))


def save_model(model: Model, folder: Path) -> None:
    """Write the folder whole or not at all, in place of any that is there."""
    previous = folder.with_name(f".{folder.name}.previous")
    shutil.rmtree(previous, ignore_errors=True)
    with atomic(folder, keep=previous) as scratch:
        scratch.mkdir()
        checksums = {}
        for name, arrays in (("weights", model.weights), ("fields", _task_arrays(model.task))):
            content = to_bytes(arrays)
            checksums[name] = hashlib.sha256(content).hexdigest()
            (scratch / f"{name}.safetensors").write_bytes(content)
        (scratch / "model.json").write_text(json.dumps(describe(model) | {"sha256": checksums}, indent=1))
    shutil.rmtree(previous, ignore_errors=True)


def _read_arrays(folder: Path, name: str, checksum: str) -> dict[str, Array]:
    content = (folder / f"{name}.safetensors").read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(f"{name}.safetensors is not the file that model.json describes")
    return dict(sorted(load(content).items()))  # safetensors gives them in no fixed order


def _check_sizes(card: dict[str, Any]) -> None:
    """A model may come from anyone, and its network is built before its weights are held against it."""
    network, method = card["architecture"], card["method"]
    for name, value in network["unet"].items():
        check_option(f"model.unet.{name}", value)
    check_width(UNetOptions(**network["unet"]))
    check_option("predict.steps", method.get("steps"))
    for schedule in ("training_schedule", "sampling_schedule"):
        for name, value in method.get(schedule, {}).items():
            check_option(f"model.beta_schedule.train.{name}", value)
    if network["kind"] not in KINDS or not all(
        0 < network.get(name, 1) <= most for name, most in _MOST_IN_NETWORK.items()
    ):
        raise ValueError("its network is not one that KMCast has")


def load_model(folder: Path) -> Model:
    try:
        card = json.loads((folder / "model.json").read_bytes())
        if card["format_version"] != FORMAT_VERSION:
            raise KMCastError(
                f"{folder} has model format {card['format_version']}, and this KMCast reads format {FORMAT_VERSION}. "
                "Upgrade KMCast."
            )
        weights, arrays = (_read_arrays(folder, name, card["sha256"][name]) for name in ("weights", "fields"))
        parts: dict[str, Any] = {name: Grid(arrays.pop(f"{name}.lat"), arrays.pop(f"{name}.lon")) for name in _GRIDS}
        parts["static"] = {name[7:]: arrays.pop(name) for name in sorted(arrays) if name.startswith("static.")}
        parts |= arrays
        _check_sizes(card)
        network = card["architecture"] | {"unet": UNetOptions(**card["architecture"]["unet"])}
        method = METHODS[card["method"].pop("name")](**card["method"])
        task = (TrajectoryTask if isinstance(method, Calibration) else Task)(**card["task"], **parts)
        return Model(task, Architecture(**network), method, weights, card["record"])
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise KMCastError(f"The model in {folder} is damaged ({error}). Copy the whole folder again.") from error
