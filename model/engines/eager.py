"""Running a network in Paddle."""

from typing import Any

import numpy as np

from ...core.arrays import Floats
from ..device import Device, import_paddle


class PaddleEngine:
    def __init__(self, network: Any, device: Device) -> None:
        self.network, self.device, self.paddle = network, device, import_paddle()
        network.eval()

    def __call__(self, fields: Floats, level: Floats) -> Floats:
        with self.paddle.no_grad(), self.device.autocast():
            output = self.network(self.paddle.to_tensor(fields), self.paddle.to_tensor(level))
        return np.asarray(output.astype("float32").numpy())
