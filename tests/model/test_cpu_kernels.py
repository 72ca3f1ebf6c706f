"""The CPU kernels against Paddle's own operators, in values and gradients."""

import numpy as np
import paddle
import pytest
from paddle import nn

from kmcast.core.config.model import UNetOptions
from kmcast.model.networks import Architecture
from kmcast.model.networks.operators import CpuOperators, Operators


def assert_same(function, tensors):
    """`function(ops)` gives a tensor in (sample, channel, row, column)."""
    results = []
    for ops in (Operators(), CpuOperators()):
        output = function(ops)
        probe = paddle.to_tensor(np.random.default_rng(0).standard_normal(output.shape, np.float32))
        results.append([output, *paddle.grad((output * probe).sum(), tensors)])
    largest = max(float(each.abs().max().item()) for each in results[0][1:])
    for expected, actual in zip(*results, strict=True):
        scale = max(float(expected.abs().max().item()), 0.01 * largest)
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), atol=1e-4 * scale, rtol=0)


def variable(*shape):
    tensor = paddle.randn(shape)
    tensor.stop_gradient = False
    return tensor


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(
    ("batch", "inputs", "outputs", "height", "width"), [(1, 3, 2, 1, 1), (3, 16, 32, 13, 7), (2, 96, 80, 41, 38)]
)
def test_convolution(size, batch, inputs, outputs, height, width):
    layer, x, skip = (
        nn.Conv2D(inputs, outputs, size),
        variable(batch, inputs, height, width),
        variable(batch, outputs, height, width),
    )
    shift = [variable(batch, outputs)] if size == 3 else []
    assert_same(
        lambda ops: ops.leave(ops.convolve(ops.enter(x), layer, *shift, skip=ops.enter(skip))),
        [x, skip, *shift, *layer.parameters()],
    )


@pytest.mark.parametrize(("channels", "groups"), [(6, 3), (32, 32), (48, 4)])
def test_group_norm_with_silu(channels, groups):
    layer, x = nn.GroupNorm(groups, channels), variable(2, channels, 9, 11)
    layer.weight.set_value(paddle.randn([channels]) * 8)  # far into both tails of the sigmoid
    assert_same(
        lambda ops: ops.leave(ops.normalise_activate(ops.enter(x + 2), layer, groups)), [x, *layer.parameters()]
    )


@pytest.mark.parametrize("kind", ["sr3", "light"])
def test_whole_networks(kind):
    architecture = Architecture(kind, 5, 2, UNetOptions(24, [1, 2], 1, 0.0, 8))
    network, x, level = architecture.build(Operators()), variable(3, 5, 20, 28), paddle.rand([3, 1])

    def run(ops):
        network.ops = ops
        return network(x, level)

    for parameter in network.parameters():
        parameter.set_value(parameter + 0.02 * paddle.randn(parameter.shape))
    assert_same(run, [x, *network.parameters()])


def test_dropout_keeps_the_mean_is_uncorrelated_and_follows_the_seed():
    def drop(seed):
        ops = CpuOperators()
        ops.seed(seed, 0)
        x = paddle.full([4, 32, 32, 32], 30.0)
        x.stop_gradient = False
        y = ops.activate(x, dropout=0.2)
        np.testing.assert_allclose(paddle.grad(y.sum(), x)[0].numpy(), y.numpy() / 30, atol=1e-5)
        return y.numpy() / 30

    factors = drop(1)
    assert (factors == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert factors.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(factors, drop(1))
    for other in (drop(2), *(np.roll(factors, 1, axis) for axis in range(4))):
        assert abs(np.corrcoef(factors.ravel(), other.ravel())[0, 1]) < 0.03
