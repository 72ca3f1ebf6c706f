"""The trajectory and ensemble transformers (Roberts 2026): one UNet, with attention along lead time or across members.

A row of the input is one member's whole forecast, with each lead's channels side by side. Those of a lead are the lead
itself, then whether each variable is missing, then the rest, and last a noise for each variable.
"""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from . import Architecture
from .light import LightUNet
from .operators import Operators

_HEADS = 4
_HIDDEN = -1e4  # added to the logit of a missing field
_FIRST_AMPLITUDE = 0.3  # at zero, the noise would have no gradient


def _sizes(x: Tensor) -> Any:
    return x.shape if paddle.in_dynamic_mode() else paddle.shape(x)


class Attention(nn.Layer):
    """Self-attention within each sequence of (sequence, token, channel). Given `ordered` tokens, heads favour near
    ones, each over its own range (Press et al. 2022)."""

    def __init__(self, channels: int, ordered: int) -> None:
        super().__init__()
        self.size = max(channels // _HEADS, 1)
        self.norm = nn.LayerNorm(channels)
        self.qkv = nn.LayerList(nn.Linear(channels, _HEADS * self.size) for _ in range(3))
        self.out = nn.Linear(_HEADS * self.size, channels, weight_attr=nn.initializer.Normal(std=0.1 / channels**0.5))
        steps, slopes = paddle.arange(max(ordered, 1), dtype="float32"), 4.0 ** -paddle.arange(_HEADS, dtype="float32")
        self.register_buffer("nearness", -slopes[:, None, None] * (steps - steps[:, None]).abs(), persistable=False)

    def forward(self, tokens: Tensor, missing: Tensor) -> Tensor:
        normal, heads = self.norm(tokens), [0, 0, _HEADS, self.size]
        query, key, value = (layer(normal).reshape(heads).transpose([0, 2, 1, 3]) for layer in self.qkv)
        logits = paddle.matmul(query * self.size**-0.5, key, transpose_y=True) + self.nearness
        weights = functional.softmax(logits + _HIDDEN * missing.unsqueeze([1, 2]))
        mixed: Tensor = self.out((weights @ value).transpose([0, 2, 1, 3]).flatten(2))
        return tokens + mixed


class Transformer(LightUNet):
    """(members' forecasts, one level for each ensemble) -> each member's correction: a shift, plus noise at an
    amplitude of the network's choosing."""

    def __init__(self, architecture: Architecture, ops: Operators) -> None:
        leads, options = architecture.leads, architecture.unet
        variables, features = architecture.outputs // leads, architecture.inputs // leads
        super().__init__(features - variables, 2 * variables, options, ops, kernel=architecture.kernel, fold=1)
        self.leads, self.variables, self.features = leads, variables, features
        self.across_members = architecture.kind == "ensemble"
        self.width = options.inner_channel * options.channel_multiplier[-1]
        self.attention = Attention(self.width, 0 if self.across_members else leads)

    def _attend(self, x: Tensor, missing: Tensor, ensembles: Any) -> Tensor:
        """`x` is (member and lead, channel, row, column), and each of its points has sequences of its own."""
        fields, _, rows, columns = _sizes(x)
        outer, inner = (ensembles, self.leads) if self.across_members else (fields // self.leads, 1)
        length, points = fields // (outer * inner), rows * columns
        tokens = x.reshape([outer, length, inner, self.width, points]).transpose([0, 2, 4, 1, 3])
        absent = missing.reshape([outer, length, inner, 1]).transpose([0, 2, 3, 1]) + paddle.zeros([points, 1])
        mixed = self.attention(tokens.reshape([-1, length, self.width]), absent.reshape([-1, length]))
        mixed = mixed.reshape([outer, inner, points, length, self.width]).transpose([0, 3, 1, 4, 2])
        result: Tensor = mixed.reshape([fields, self.width, rows, columns])
        return result

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        ops, variables, (_, _, rows, columns) = self.ops, self.variables, _sizes(x)
        x = x.reshape([-1, self.features, rows, columns])
        embedding, missing = self.embed(x[:, :1, 0, 0]), x[:, 1 : 1 + variables].min(axis=[1, 2, 3])
        h, skips = self.encode(ops.convolve(ops.enter(x[:, :-variables]), self.first), embedding)
        h = ops.enter(self._attend(ops.leave(h), missing, _sizes(level)[0]))
        h = ops.leave(self.decode(h, skips, embedding))
        shift, amplitude = h[:, :variables], h[:, variables:]
        correction = shift + (amplitude + _FIRST_AMPLITUDE) * x[:, -variables:] + 0 * level.sum()  # as in RRDBNet
        return correction.reshape([-1, self.leads * variables, rows, columns])
