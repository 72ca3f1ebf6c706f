import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from kmcast.core.config.model import SpeedOptions, UNetOptions
from kmcast.model.device import Device
from kmcast.model.engines.eager import PaddleEngine
from kmcast.model.engines.tiling import Tiled
from kmcast.model.networks import Architecture
from kmcast.model.networks.initial import initial_weights


def as_the_paper_says(weights, x, blocks):
    def convolve(x, name):
        windows = sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1))), (3, 3), axis=(1, 2))
        return (
            np.tensordot(weights[f"{name}.weight"], windows, ((1, 2, 3), (0, 3, 4)))
            + weights[f"{name}.bias"][:, None, None]
        )

    def dense(x, name):
        made = [x]
        for layer in range(4):
            y = convolve(np.concatenate(made), f"{name}.grow.{layer}")
            made.append(np.where(y > 0, y, 0.2 * y))
        return x + 0.2 * convolve(np.concatenate(made), f"{name}.merge")

    x = convolve(x, "first")
    for block in range(blocks):
        x = x + 0.2 * dense(dense(dense(x, f"blocks.{block}.0"), f"blocks.{block}.1"), f"blocks.{block}.2")
    return convolve(x, "last")


def network(blocks, features, cpu_kernels=True):
    architecture = Architecture("rrdb", 6, 1, UNetOptions(features, [1], blocks, 0.0, 1))
    weights, device = initial_weights(architecture, 0), Device.open(SpeedOptions(cpu_kernels=cpu_kernels), [])
    return architecture, weights, PaddleEngine(architecture.build(device.operators(), weights), device)


@pytest.mark.parametrize("cpu_kernels", [True, False])
def test_the_papers_size_against_numpy(cpu_kernels):
    _, weights, engine = network(8, 64, cpu_kernels)
    dense = 9 * (32 * (64 + 96 + 128 + 160) + 64 * 192) + 4 * 32 + 64
    assert sum(each.size for each in weights.values()) == 24 * dense + (6 * 9 + 1) * 64 + 64 * 9 + 1
    x = np.random.default_rng(0).standard_normal((1, 6, 7, 10), np.float32)
    wanted = as_the_paper_says(weights, x[0].astype(float), 8)
    np.testing.assert_allclose(engine(x, np.zeros((1, 1), np.float32))[0], wanted, atol=2e-4 * np.abs(wanted).max())


def test_tiles_give_the_whole_pass():
    architecture, _, engine = network(1, 8)
    x, level = np.random.default_rng(0).standard_normal((1, 6, 9, 150), np.float32), np.zeros((1, 1), np.float32)
    np.testing.assert_allclose(Tiled(engine, architecture, 64)(x, level), engine(x, level), atol=1e-5)
