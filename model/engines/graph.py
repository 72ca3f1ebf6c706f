"""Running the exported graph in ONNX Runtime, without Paddle."""

from pathlib import Path

import numpy as np
import onnxruntime

from ...core.arrays import Floats
from ..machine import threads


class GraphEngine:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads()
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # NumPy runs between calls
        self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __call__(self, fields: Floats, level: Floats) -> Floats:
        return np.asarray(self.session.run(None, {"fields": fields, "level": level})[0])
