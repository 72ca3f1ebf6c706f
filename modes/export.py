"""`mode=export`: a model's network as an ONNX graph, with all that is needed to use it as metadata."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.files import atomic
from ..core.grid import Grid
from ..core.published import SCALED_U
from ..model.engines.export import export_graph
from ..model.ensembles.task import TrajectoryTask
from ..model.published import PublishedCheckpoint
from ..model.store import Model, describe
from .support import recipes
from .support.outputs import check_output

log = logging.getLogger(__name__)


def _published(config: Config) -> Model:
    nowhere = Grid(np.zeros(2), np.zeros(2))
    task = recipes.published_task(config, [SCALED_U, "v10"], nowhere, nowhere)
    return recipes.published_model(PublishedCheckpoint(recipes.model_path(config)), task, config.model)


def _metadata(model: Model) -> dict[str, Any]:
    task = model.task
    statistics = ["input_offset", "input_scale"] + ["residual_offset", "residual_scale"] * (not task.uses_regression)
    statistics += ["analysis_scale"] * task.uses_analysis
    if isinstance(task, TrajectoryTask):
        statistics = ["input_scale", "residual_scale"]  # the offsets are maps
    return describe(model) | {
        "channels": task.channels + [f"noisy {name}" for name in task.targets if model.method.takes_noise],
        "size_multiple": model.architecture.multiple,
        "statistics": {name: getattr(task, name).ravel().tolist() for name in statistics},
    }


def run(config: Config) -> None:
    model = recipes.own_model(config) or _published(config)
    if not model.weights:
        raise KMCastError("A linear calibration has no network to export. Its coefficients are in model.json.")
    output = Path(config.export.output or Path(config.output_dir) / "model.onnx").expanduser()
    check_output(output, [], marker=b"size_multiple")
    with atomic(output) as scratch:
        error = export_graph(model.architecture, model.weights, scratch)
        graph = onnx.load(scratch, format="protobuf")
        onnx.helper.set_model_props(graph, {"kmcast": json.dumps(_metadata(model))})
        onnx.save(graph, scratch, format="protobuf")
    log.info("The graph is in %s. It agrees with Paddle to %.0e.", output, error)
