"""The noise level as a vector."""

import paddle
from paddle import Tensor, nn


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
