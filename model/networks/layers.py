"""Layers that several networks use."""

import paddle
from paddle import Tensor, nn


def convolution(inputs: int, outputs: int, size: int, gain: float = 1.0) -> nn.Conv2D:
    """One that starts by multiplying its input's standard deviation by `gain`."""
    start = nn.initializer.Normal(std=gain / (inputs * size * size) ** 0.5)
    return nn.Conv2D(inputs, outputs, size, weight_attr=start)


class LevelEmbedding(nn.Layer):
    """Sines and cosines of the level, through a two-layer perceptron."""

    def __init__(self, frequencies: list[float], hidden: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", paddle.to_tensor([frequencies], "float32"), persistable=False)
        self.layers = nn.Sequential(nn.Linear(2 * len(frequencies), hidden), nn.Silu(), nn.Linear(hidden, outputs))

    def forward(self, level: Tensor) -> Tensor:
        # Half precision cannot tell the lowest noise levels apart.
        with paddle.amp.auto_cast(enable=False):
            angles = level * self.frequencies
            embedding: Tensor = self.layers(paddle.concat([angles.sin(), angles.cos()], axis=1))
        return embedding
