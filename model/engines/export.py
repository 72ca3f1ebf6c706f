"""Turning a network into an ONNX graph that takes any batch and grid size."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import KMCastError
from ..device import import_paddle
from ..networks import LEAK, NORM_EPSILON, Architecture, Weights
from .graph import GraphEngine

TOLERANCE = 1e-4


def _repair(graph: Any) -> None:
    """Mend paddle2onnx 2.1's graph: it loses epsilons and leaky slopes, and leaves constants that nothing uses."""
    from onnx.helper import make_node

    result = graph.output[0]
    graph.node.append(make_node("Identity", [result.name], ["output"]))
    result.name = "output"
    needed = {result.name}
    for position, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[position]
            continue
        needed.update(node.input)
        for attribute in node.attribute:
            if attribute.name == "epsilon":
                attribute.f = NORM_EPSILON
            elif attribute.name == "alpha" and node.op_type == "LeakyRelu":
                attribute.f = LEAK


def export_graph(architecture: Architecture, weights: Weights, path: Path) -> float:
    """Write the graph and return its relative error against eager float32 Paddle, which must be small."""
    paddle = import_paddle()
    before = paddle.get_device()
    paddle.set_device("cpu")  # a GPU's float32 may be TF32, which is too rough to check against
    try:
        return _export(paddle, architecture, weights, path)
    finally:
        paddle.set_device(before)


def _export(paddle: Any, architecture: Architecture, weights: Weights, path: Path) -> float:
    import onnx
    import paddle2onnx

    from ..networks.operators import Operators

    network = architecture.build(Operators(), weights)
    network.eval()
    rng = np.random.default_rng(0)
    fields = rng.standard_normal((2, architecture.inputs, 2 * architecture.multiple, 3 * architecture.multiple), "f")
    level = np.array([[0.3], [0.9]], np.float32)
    with paddle.no_grad():
        expected = network(paddle.to_tensor(fields), paddle.to_tensor(level)).numpy()

    inputs = [
        paddle.static.InputSpec([None, architecture.inputs, None, None], "float32", "fields"),
        paddle.static.InputSpec([None, 1], "float32", "level"),
    ]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        paddle.jit.save(paddle.jit.to_static(network, input_spec=inputs, full_graph=True), f"{folder}/network")
        # The default optimize_tool installs packages with pip.
        paddle2onnx.export(
            f"{folder}/network.json", f"{folder}/network.pdiparams", f"{folder}/network.onnx", 17, optimize_tool=None
        )
        graph = onnx.load(f"{folder}/network.onnx")
    _repair(graph.graph)
    onnx.save(graph, path, format="protobuf")

    error = float(np.abs(GraphEngine(path)(fields, level) - expected).max() / (np.abs(expected).max() + 1e-12))
    if not error < TOLERANCE:
        raise KMCastError(f"The exported graph differs from Paddle by {error:.1e}. Use speed.engine=paddle.")
    return error
