"""The conditional UNet of SR3 (Saharia et al. 2021), as the KMCast paper uses it."""

import math

from paddle import Tensor, nn

from ...core.config.model import UNetOptions
from .layers import LevelEmbedding
from .operators import Operators


def _convolution(inputs: int, outputs: int) -> nn.Conv2D:
    return nn.Conv2D(inputs, outputs, 3)


class Block(nn.Layer):
    def __init__(self, inputs: int, outputs: int, options: UNetOptions, groups: int) -> None:
        super().__init__()
        self.groups, self.dropout = groups, options.dropout
        self.level = nn.Linear(options.inner_channel, outputs)
        self.norm1, self.conv1 = nn.GroupNorm(groups, inputs), _convolution(inputs, outputs)
        self.norm2, self.conv2 = nn.GroupNorm(groups, outputs), _convolution(outputs, outputs)
        self.shortcut = nn.Conv2D(inputs, outputs, 1) if inputs != outputs else None

    def forward(self, ops: Operators, x: Tensor, embedding: Tensor) -> Tensor:
        h = ops.convolve(ops.normalise_activate(x, self.norm1, self.groups), self.conv1, self.level(embedding))
        h = ops.normalise_activate(h, self.norm2, self.groups, self.dropout if self.training else 0.0)
        return ops.convolve(h, self.conv2, skip=x if self.shortcut is None else ops.convolve(x, self.shortcut))


class Attention(nn.Layer):
    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        self.groups = groups
        self.norm = nn.GroupNorm(groups, channels)
        self.qkv = nn.Conv2D(channels, 3 * channels, 1, bias_attr=False)
        self.out = nn.Conv2D(channels, channels, 1)

    def forward(self, ops: Operators, x: Tensor) -> Tensor:
        packed = ops.convolve(ops.normalise(x, self.norm, self.groups), self.qkv)
        return ops.convolve(ops.attend(packed), self.out, skip=x)


class SR3UNet(nn.Layer):
    """(condition and noisy field, noise level) -> field. Layers are made in the published checkpoint's order."""

    def __init__(self, inputs: int, outputs: int, options: UNetOptions, ops: Operators) -> None:
        super().__init__()
        self.ops, width = ops, options.inner_channel
        self.groups = groups = math.gcd(options.norm_groups, width)
        self.embed = LevelEmbedding([10_000 ** (-k / (width // 2)) for k in range(width // 2)], 4 * width, width)
        self.first = _convolution(inputs, width)

        widths = [width * multiplier for multiplier in options.channel_multiplier]
        skips = [width]
        self.down = nn.LayerList()
        for level, channels in enumerate(widths):
            for _ in range(options.res_blocks):
                self.down.append(Block(skips[-1], channels, options, groups))
                skips.append(channels)
            if level < len(widths) - 1:
                self.down.append(_convolution(channels, channels))
                skips.append(channels)

        current = widths[-1]
        self.before = Block(current, current, options, groups)
        self.attention = Attention(current, groups)
        self.after = Block(current, current, options, groups)

        self.up = nn.LayerList()
        for level, channels in reversed(list(enumerate(widths))):
            for _ in range(options.res_blocks + 1):
                self.up.append(Block(current + skips.pop(), channels, options, groups))
                current = channels
            if level:
                self.up.append(_convolution(channels, channels))
        self.norm, self.last = nn.GroupNorm(groups, current), _convolution(current, outputs)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        ops = self.ops
        embedding = self.embed(level)
        x = ops.convolve(ops.enter(x), self.first)
        skips = [x]
        for layer in self.down:
            x = layer(ops, x, embedding) if isinstance(layer, Block) else ops.convolve_down(x, layer)
            skips.append(x)
        x = self.after(ops, self.attention(ops, self.before(ops, x, embedding)), embedding)
        for layer in self.up:
            if isinstance(layer, Block):
                x = layer(ops, ops.join(x, skips.pop()), embedding)
            else:
                x = ops.convolve(ops.upsample(x), layer)
        return ops.leave(ops.convolve(ops.normalise_activate(x, self.norm, self.groups), self.last))
