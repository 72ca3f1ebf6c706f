"""The kernels as differentiable Paddle functions. Tensors and arrays share memory throughout."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import paddle
from paddle import Tensor
from paddle.autograd import PyLayer

from ...core.arrays import Array
from ..machine import threads
from ..networks import NORM_EPSILON
from . import kernels
from .vector import WIDTH

# Not through NUMBA_NUM_THREADS, which must not change once a user's own code has imported Numba.
numba.set_num_threads(min(threads(), numba.get_num_threads()))

_CPU = paddle.CPUPlace()
_NO_SKIP = np.empty((0, 0, 0, 0), np.float32)


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray(np.from_dlpack(tensor.detach()))


def _tensor(array: Array) -> Tensor:
    return Tensor(np.ascontiguousarray(array, np.float32), place=_CPU, zero_copy=True)


def _empty(*shape: int) -> Array:
    """An array that starts on a cache line, as NumPy's do not: split vectors are slow to load and store."""
    raw = np.empty(math.prod(shape) + WIDTH, np.float32)
    start = -raw.__array_interface__["data"][0] % 64 // 4
    return raw[start : start + raw.size - WIDTH].reshape(shape)


def _widen(array: Array, *axes: int) -> Array:
    """Pad axes with zeros to whole vectors."""
    if not any(array.shape[axis] % WIDTH for axis in axes):
        return array
    shape = [size + -size % WIDTH if axis in axes else size for axis, size in enumerate(array.shape)]
    wide = np.zeros(shape, np.float32)
    wide[tuple(map(slice, array.shape))] = array
    return wide


def _moments(x: Array) -> Array:
    """Sums of x and of x² over the grid: (2, sample, channel)."""
    sums = _empty(*x.shape[:2], 2, x.shape[3])
    kernels.row_moments(x, sums)
    return np.asarray(sums.sum(axis=1, dtype=np.float64).swapaxes(0, 1))


def _scratch(x: Array, outputs: int) -> tuple[Array, Array, Array]:
    """Each lane's blocks of tiles. The spare row and vector keep strides off powers of two, for the cache."""
    lanes = min(numba.get_num_threads(), x.shape[0] * -(-x.shape[1] // 4) * -(-x.shape[2] // 4))
    block = 24 if x.shape[3] * outputs <= 2048 else 96
    ins, outs = (_empty(lanes, 36, block + 1, size + WIDTH * (size > 64)) for size in (x.shape[3], outputs))
    return ins, outs, _empty(lanes, 36 * WIDTH)


def _convolve(x: Array, weight: Array, bias: Array, skip: Array = _NO_SKIP) -> Array:
    """`weight` is (output, input, taps) with one tap or nine; `bias` has a row for each sample."""
    outputs, inputs, taps = weight.shape
    y = _empty(*x.shape[:3], outputs)
    if taps == 1:
        panels = np.ascontiguousarray(weight.reshape(-1, WIDTH, inputs).swapaxes(1, 2))
        kernels.mix(x.reshape(-1, inputs), panels, bias, y.reshape(-1, outputs))
        return np.add(y, skip, out=y) if skip.size else y
    transformed, scratch = _empty(outputs // WIDTH, 36, inputs, WIDTH), _scratch(x, outputs)
    kernels.transform_weights(weight, transformed, scratch[2])
    kernels.convolve(x, transformed, bias, skip, y, *scratch)
    return y


def _weight_gradient(x: Array, dy: Array, taps: int) -> Array:
    inputs, outputs = x.shape[3], dy.shape[3]
    ins, outs, squares = _scratch(x, outputs)
    if taps == 1:
        sums = _empty(len(squares), outputs, inputs)
        kernels.outer_sums(dy.reshape(-1, outputs), x.reshape(-1, inputs), sums)
        return np.asarray(sums.sum(axis=0))
    sums, gradient = _empty(len(squares), 36, inputs + 1, outs.shape[3]), _empty(outputs, inputs, 9)
    kernels.correlate(x, dy, sums, ins, outs, squares)
    kernels.finish_weights(sums, gradient, squares)
    return gradient


def _wanted(context: Any, *gradients: Callable[[], Array]) -> tuple[Tensor | None, ...]:
    """Compute the gradients of the inputs that take one."""
    return tuple(
        None if source.stop_gradient else _tensor(gradient())
        for source, gradient in zip(context.saved_tensor(), gradients, strict=False)
    )


class Convolution(PyLayer):
    """A 1×1 or zero-padded 3×3 convolution, plus a bias (for 3×3, each sample may have its own), plus a skip."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, *skip: Tensor) -> Tensor:
        context.save_for_backward(x, weight, bias, *skip)
        outputs = weight.shape[0]
        context.x = _widen(_array(x), 3)
        context.weight = _widen(_array(weight).reshape(*weight.shape[:2], -1), 0, 1)
        biases = np.zeros((x.shape[0], len(context.weight)), np.float32)
        biases[:, :outputs] = _array(bias)
        y = _convolve(context.x, context.weight, biases, *(_widen(_array(term), 3) for term in skip))
        return _tensor(y[..., :outputs])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        _, weight, bias, *skip = context.saved_tensor()
        outputs, inputs = weight.shape[:2]
        x, dy, mirrored = context.x, _widen(_array(gradient), 3), context.weight.swapaxes(0, 1)[..., ::-1]
        del context.x
        gradients = _wanted(
            context,
            lambda: _convolve(dy, mirrored, np.zeros((len(x), x.shape[3]), np.float32))[..., :inputs],
            lambda: _weight_gradient(x, dy, mirrored.shape[2])[:outputs, :inputs].reshape(weight.shape),
            lambda: _moments(dy)[0, :, :outputs].reshape(-1, *bias.shape).sum(axis=0),
        )
        return *gradients, *(None if term.stop_gradient else gradient for term in skip)


@cache
def _dropout_factors(rate: float, channels: int) -> Array:
    """A shuffled table of zeros and 1 / (1 - rate), of which each point reads a random stretch."""
    size = kernels.MASK_STARTS + channels
    kept = np.random.default_rng(0).permutation(size) >= rate * size
    return np.asarray(kept / kept.mean(), np.float32)


class Activation(PyLayer):
    """dropout(SiLU(gain x + shift)), where x is first normalised in `groups` groups unless that is 0."""

    @staticmethod
    def forward(context: Any, x: Tensor, gain: Tensor, shift: Tensor, groups: int, dropout: float, seed: int) -> Tensor:
        context.save_for_backward(x, gain, shift)
        samples, height, width, channels = x.shape
        wide = _widen(_array(x), 3)
        mean, scale = np.zeros((samples, channels)), np.ones((samples, channels))
        if groups:
            mean, square = _group_means(_moments(wide)[..., :channels], groups) / (height * width)
            scale = (np.maximum(square - mean**2, 0) + NORM_EPSILON) ** -0.5
        factor = scale * _array(gain)
        affine = (_widen(part.astype(np.float32), 1) for part in (factor, _array(shift) - mean * factor))
        context.arguments = wide, *affine, _dropout_factors(dropout, wide.shape[3]), seed
        context.statistics = groups, mean, scale, factor
        y = _empty(*wide.shape)
        kernels.activate(*context.arguments, y)
        return _tensor(y[..., :channels])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        x, gain, shift = context.saved_tensor()
        (groups, mean, scale, factor), wide = context.statistics, context.arguments[0]
        _, height, width, channels = x.shape
        dx, sums = _empty(*wide.shape), np.zeros((*wide.shape[:2], 2, wide.shape[3]), np.float32)
        kernels.deactivate(*context.arguments, _widen(_array(gradient), 3), dx, sums)
        del context.arguments
        d_shift, along_x = sums.sum(axis=1, dtype=np.float64).swapaxes(0, 1)[..., :channels]
        d_gain = (along_x - mean * d_shift) * scale
        if groups:
            # What reaches x through its group's mean and variance (Wu and He 2018).
            level, slope = _group_means(np.stack([d_shift, d_gain]) * factor, groups) / -(height * width)
            affine = slope * scale, level - slope * scale * mean
            kernels.add_affine(wide, *(_widen(part.astype(np.float32), 1) for part in affine), dx)
        return _wanted(
            context,
            lambda: dx[..., :channels],
            lambda: d_gain.reshape(-1, *gain.shape).sum(axis=0),
            lambda: d_shift.reshape(-1, *shift.shape).sum(axis=0),
        )


def _group_means(values: Array, groups: int) -> Array:
    """Replace each channel, the last axis, by the mean of its group."""
    means = values.reshape(*values.shape[:-1], groups, -1).mean(axis=-1)
    return np.repeat(means, values.shape[-1] // groups, axis=-1)


class LinearMap(PyLayer):
    """A linear function of an array, given with its adjoint."""

    @staticmethod
    def forward(context: Any, x: Tensor, apply: Callable[[Array], Array], adjoint: Callable[[Array], Array]) -> Tensor:
        context.adjoint = adjoint
        return _tensor(apply(_array(x)))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return _tensor(context.adjoint(_array(gradient)))
