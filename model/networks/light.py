"""The fast recipe's network: a UNet at half resolution, with no normalisation and no attention.

Every output depends on a bounded neighbourhood, so patches teach it whole fields, and tiles are exact.
"""

from typing import Any

from paddle import Tensor, nn

from ...core.config.model import UNetOptions
from .layers import LevelEmbedding, convolution
from .operators import Operators

_EMBEDDING = 32


class Block(nn.Layer):
    """A residual block that starts close to the identity."""

    def __init__(self, channels: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.conv1, self.conv2 = (convolution(channels, channels, kernel, gain) for gain in (1.4, 0.1))
        zero = nn.initializer.Constant(0.0)
        self.gain = nn.Linear(_EMBEDDING, channels, weight_attr=zero, bias_attr=nn.initializer.Constant(1.0))
        self.shift = nn.Linear(_EMBEDDING, channels, weight_attr=zero)

    def forward(self, ops: Operators, x: Tensor, embedding: Tensor) -> Tensor:
        h = ops.convolve(x, self.conv1)
        h = ops.activate(h, (self.gain(embedding), self.shift(embedding)), self.dropout if self.training else 0.0)
        return ops.convolve(h, self.conv2, skip=x)


class LightUNet(nn.Layer):
    """(condition and noisy field, noise level) -> field."""

    def __init__(
        self, inputs: int, outputs: int, options: UNetOptions, ops: Operators, kernel: int = 3, fold: int = 2
    ) -> None:
        super().__init__()
        self.ops = ops
        widths = [options.inner_channel * multiplier for multiplier in options.channel_multiplier]
        steps = list(zip(widths, widths[1:], strict=False))

        def stages() -> Any:
            return nn.LayerList(
                nn.LayerList(Block(width, kernel, options.dropout) for _ in range(options.res_blocks))
                for width in widths
            )

        self.embed = LevelEmbedding([0.5, 1.0, 2.0, 4.0], 2 * _EMBEDDING, _EMBEDDING)
        self.first = convolution(inputs, widths[0], fold if fold > 1 else kernel)
        self.down, self.up = stages(), stages()
        self.widen = nn.LayerList(convolution(narrow, wide, 1) for narrow, wide in steps)
        self.narrow = nn.LayerList(convolution(wide, narrow, 1, 0.5) for narrow, wide in steps)
        self.last = convolution(widths[0], fold**2 * outputs, kernel, 0.05)

    def encode(self, x: Tensor, embedding: Tensor) -> tuple[Tensor, list[Tensor]]:
        ops, skips = self.ops, []
        for depth, stage in enumerate(self.down):
            if depth:
                skips.append(x)
                x = ops.convolve(ops.downsample(x), self.widen[depth - 1])
            for block in stage:
                x = block(ops, x, embedding)
        return x, skips

    def decode(self, x: Tensor, skips: list[Tensor], embedding: Tensor) -> Tensor:
        ops = self.ops
        for depth in reversed(range(len(self.up))):
            for block in self.up[depth]:
                x = block(ops, x, embedding)
            if depth:
                x = ops.upsample(ops.convolve(x, self.narrow[depth - 1])) + skips[depth - 1]
        return ops.convolve(x, self.last)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        embedding = self.embed(level)
        x, skips = self.encode(self.ops.enter_folded(x, self.first), embedding)
        return self.ops.leave_unfolded(self.decode(x, skips, embedding))
