"""PSD-Net's network: residual-in-residual dense blocks (Wang et al. 2018), at the fine grid's resolution."""

from typing import Any

from paddle import Tensor, nn
from paddle.nn import functional

from ...core.config.model import UNetOptions
from . import LEAK
from .layers import convolution
from .operators import Operators

RESIDUAL_WEIGHT = 0.2


class DenseBlock(nn.Layer):
    """Five convolutions, each of which sees the input and all that the earlier ones made."""

    def __init__(self, features: int) -> None:
        super().__init__()
        growth = features // 2
        self.grow = nn.LayerList(convolution(features + step * growth, growth, 3, 1.4) for step in range(4))
        self.merge = convolution(features + 4 * growth, features, 3)

    def forward(self, ops: Operators, x: Tensor) -> Tensor:
        seen = x
        for layer in self.grow:
            seen = ops.join(seen, functional.leaky_relu(ops.convolve(seen, layer), LEAK))
        return x + RESIDUAL_WEIGHT * ops.convolve(seen, self.merge)


class RRDBNet(nn.Layer):
    """(condition, level) -> field. The level is not used."""

    def __init__(self, inputs: int, outputs: int, options: UNetOptions, ops: Operators) -> None:
        super().__init__()
        self.ops, features, blocks = ops, options.inner_channel, options.res_blocks
        self.first = convolution(inputs, features, 3)
        self.blocks: Any = nn.LayerList(nn.LayerList(DenseBlock(features) for _ in range(3)) for _ in range(blocks))
        # Each block multiplies its input by 1.2, so that a deep network would start far from zero.
        self.last = convolution(features, outputs, 3, 0.05 / (1 + RESIDUAL_WEIGHT) ** blocks)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        ops = self.ops
        x = ops.convolve(ops.enter(x), self.first)
        for block in self.blocks:
            inner = x
            for dense in block:
                inner = dense(ops, inner)
            x = x + RESIDUAL_WEIGHT * inner
        return ops.leave(ops.convolve(x, self.last)) + 0 * level.sum()  # Paddle will not export an unused input
