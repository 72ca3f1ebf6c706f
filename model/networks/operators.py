"""The operators that the networks are written in, so that each network is defined once for every device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ...core.arrays import Array
from . import NORM_EPSILON


class Operators:
    """Paddle's own operators: for a GPU, and for export."""

    def __init__(self, *, channels_last: bool = False, fused_attention: bool = False) -> None:
        self.channels_last, self.fused_attention = channels_last, fused_attention
        self.layout: Any = "NHWC" if channels_last else "NCHW"

    def seed(self, key: int, part: int) -> None:
        """Fix the dropout of one of a batch's equal parts."""
        paddle.seed((key + 1_000_003 * part) % 2**31)

    def enter(self, x: Tensor) -> Tensor:
        """From (sample, channel, row, column) to this layout."""
        return x.transpose([0, 2, 3, 1]) if self.channels_last else x

    def leave(self, x: Tensor) -> Tensor:
        return x.transpose([0, 3, 1, 2]) if self.channels_last else x

    def enter_folded(self, x: Tensor, layer: nn.Layer) -> Tensor:
        """`enter`, through the layer's convolution of each 2×2 block of points."""
        return functional.conv2d(self.enter(x), layer.weight, layer.bias, stride=2, data_format=self.layout)

    def leave_unfolded(self, x: Tensor) -> Tensor:
        """`leave`, with every four channels becoming a 2×2 block of one."""
        return functional.pixel_shuffle(self.leave(x), 2)

    def _per_channel(self, values: Tensor) -> Tensor:
        return values.unsqueeze([1, 2] if self.channels_last else [2, 3])

    def join(self, first: Tensor, second: Tensor) -> Tensor:
        return paddle.concat([first, second], axis=3 if self.channels_last else 1)

    def convolve(self, x: Tensor, layer: nn.Layer, shift: Tensor | None = None, skip: Tensor | None = None) -> Tensor:
        """The layer's convolution, plus a shift for each sample and channel, plus a skip."""
        padding = layer.weight.shape[-1] // 2
        y = functional.conv2d(x, layer.weight, layer.bias, padding=padding, data_format=self.layout)
        if shift is not None:
            y = y + self._per_channel(shift)
        return y if skip is None else y + skip

    def convolve_down(self, x: Tensor, layer: nn.Layer) -> Tensor:
        """The layer's 3×3 convolution at every second point."""
        return functional.conv2d(x, layer.weight, layer.bias, stride=2, padding=1, data_format=self.layout)

    def normalise(self, x: Tensor, layer: nn.GroupNorm, groups: int) -> Tensor:
        return functional.group_norm(
            x, groups, epsilon=NORM_EPSILON, weight=layer.weight, bias=layer.bias, data_format=self.layout
        )

    def normalise_activate(self, x: Tensor, layer: nn.GroupNorm, groups: int, dropout: float = 0.0) -> Tensor:
        return self._drop(functional.silu(self.normalise(x, layer, groups)), dropout)

    def activate(self, x: Tensor, affine: tuple[Tensor, Tensor] | None = None, dropout: float = 0.0) -> Tensor:
        """SiLU and dropout, after a gain and shift for each sample and channel."""
        if affine is not None:
            x = x * self._per_channel(affine[0]) + self._per_channel(affine[1])
        return self._drop(functional.silu(x), dropout)

    def _drop(self, x: Tensor, rate: float) -> Tensor:
        return functional.dropout(x, rate) if rate else x

    def upsample(self, x: Tensor) -> Tensor:
        """Nearest neighbour, twice the size."""
        sizes = x.shape if paddle.in_dynamic_mode() else paddle.shape(x)
        height, width = (sizes[1], sizes[2]) if self.channels_last else (sizes[2], sizes[3])
        # paddle2onnx cannot export `scale_factor`.
        return functional.interpolate(x, size=[2 * height, 2 * width], mode="nearest", data_format=self.layout)

    def downsample(self, x: Tensor) -> Tensor:
        """Means of 2×2 points."""
        return functional.avg_pool2d(x, 2, data_format=self.layout)

    def attend(self, packed: Tensor) -> Tensor:
        """One head of attention over the grid, from channels that hold query, key and value."""
        packed = packed if self.channels_last else packed.transpose([0, 2, 3, 1])
        _, height, width, _ = packed.shape if paddle.in_dynamic_mode() else paddle.shape(packed)
        query, key, value = paddle.chunk(packed.flatten(1, 2), 3, axis=2)
        size = query.shape[2]
        if self.fused_attention:
            mixed = functional.scaled_dot_product_attention(query.unsqueeze(2), key.unsqueeze(2), value.unsqueeze(2))
        else:
            mixed = functional.softmax(paddle.matmul(query, key, transpose_y=True) * size**-0.5) @ value
        mixed = mixed.reshape([-1, height, width, size])
        return mixed if self.channels_last else mixed.transpose([0, 3, 1, 2])


def _repeat(x: Array) -> Array:
    samples, height, width, channels = x.shape
    blocks = np.broadcast_to(x[:, :, None, :, None], (samples, height, 2, width, 2, channels))
    return blocks.reshape(samples, 2 * height, 2 * width, channels)


def _block_sums(x: Array) -> Array:
    rows = x[:, ::2] + x[:, 1::2]
    return np.asarray(rows[:, :, ::2] + rows[:, :, 1::2])


def _fold(x: Array) -> Array:
    """Neighbours in a row move together as one 8-byte item, which NumPy copies several times faster."""
    pairs = x.view(np.int64).transpose(0, 2, 3, 1)
    samples, height, width, channels = pairs.shape
    blocks = np.empty((samples, height // 2, width, 2 * channels), np.int64)
    blocks[..., ::2], blocks[..., 1::2] = pairs[:, ::2], pairs[:, 1::2]
    return blocks.view(np.float32)


def _unfold(x: Array) -> Array:
    samples, height, width, _ = x.shape
    pairs = x.view(np.int64).reshape(samples, height, width, -1, 2).transpose(0, 3, 1, 4, 2)
    return np.ascontiguousarray(pairs).reshape(samples, -1, 2 * height, width).view(np.float32)


def _interleave_zeros(x: Array) -> Array:
    spread = np.zeros((len(x), 2 * x.shape[1], 2 * x.shape[2], x.shape[3]), x.dtype)
    spread[:, ::2, ::2] = x
    return spread


class CpuOperators(Operators):
    """The same operators on the Numba kernels."""

    def __init__(self) -> None:
        from ..cpu import functions  # Numba takes half a second to import, and a GPU does not need it

        super().__init__(channels_last=True)
        self._convolution: Callable[..., Tensor] = functions.Convolution.apply
        self._activation: Callable[..., Tensor] = functions.Activation.apply
        self._linear_map: Callable[..., Tensor] = functions.LinearMap.apply
        self.seed(0, 0)

    def seed(self, key: int, part: int) -> None:
        """A point's dropout follows from its place in the whole batch, so it is the same however that is divided."""
        self._rng, self._part = np.random.default_rng(key), part

    def _first_point(self, x: Tensor, dropout: float) -> int:
        return (int(self._rng.integers(2**30)) << 30) + self._part * math.prod(x.shape[:3]) if dropout else 0

    def convolve(self, x: Tensor, layer: nn.Layer, shift: Tensor | None = None, skip: Tensor | None = None) -> Tensor:
        bias = paddle.zeros(layer.weight.shape[:1]) if layer.bias is None else layer.bias
        terms = bias if shift is None else bias + shift, *([] if skip is None else [skip])
        return self._convolution(x, layer.weight, *terms)

    def convolve_down(self, x: Tensor, layer: nn.Layer) -> Tensor:
        return self._linear_map(self.convolve(x, layer), lambda y: y[:, ::2, ::2], _interleave_zeros)

    def enter_folded(self, x: Tensor, layer: nn.Layer) -> Tensor:
        blocks = self._linear_map(x, _fold, _unfold)
        return self._convolution(blocks, layer.weight.flatten(1), layer.bias)

    def leave_unfolded(self, x: Tensor) -> Tensor:
        return self._linear_map(x, _unfold, _fold)

    def normalise_activate(self, x: Tensor, layer: nn.GroupNorm, groups: int, dropout: float = 0.0) -> Tensor:
        return self._activation(x, layer.weight, layer.bias, groups, dropout, self._first_point(x, dropout))

    def activate(self, x: Tensor, affine: tuple[Tensor, Tensor] | None = None, dropout: float = 0.0) -> Tensor:
        gain, shift = affine or (paddle.ones(x.shape[3:]), paddle.zeros(x.shape[3:]))
        return self._activation(x, gain, shift, 0, dropout, self._first_point(x, dropout))

    def upsample(self, x: Tensor) -> Tensor:
        return self._linear_map(x, _repeat, _block_sums)

    def downsample(self, x: Tensor) -> Tensor:
        return self._linear_map(x, lambda y: _block_sums(y) / 4, lambda y: _repeat(y / 4))
