"""Numba kernels on contiguous channels-last float32 arrays, whose channel counts are multiples of 16.

The 3×3 convolution is Winograd's F(4×4, 3×3) (Lavin and Gray 2016, equation 15), which needs a quarter of the
multiplications: a tile's output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A. Tiles go through in blocks that stay in cache.
Each of `lanes` threads takes a fixed share of the work, so that sums are reproducible.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ...core.arrays import Array
from .vector import WIDTH, clamp, load, repeat, store, zeros

Decorator = Callable[[Callable[..., Any]], Any]
njit: Any = numba.njit
_helper: Decorator = njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True)
_routine: Decorator = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True)
_kernel: Decorator = njit(parallel=True, cache=True, error_model="numpy", nogil=True)
prange: Any = numba.prange
MASK_STARTS = 8192


@_helper
def _get6(array: Array, at: int, step: int) -> Any:
    first = load(array, at), load(array, at + step), load(array, at + 2 * step)
    return (*first, load(array, at + 3 * step), load(array, at + 4 * step), load(array, at + 5 * step))


@_helper
def _put(array: Array, at: int, step: int, vectors: Any) -> None:
    for index in range(len(vectors)):
        store(array, at + index * step, vectors[index])


@_helper
def _b_transposed(v: Any) -> Any:
    p, q, r, s = v[4] - 4 * v[2], v[3] - 4 * v[1], v[4] - v[2], 2 * (v[3] - v[1])
    return 4 * (v[0] - v[2]) + r, p + q, p - q, r + s, r - s, v[5] - v[3] - 2 * s


@_helper
def _a_transposed(v: Any) -> Any:
    p, q, r, s = v[1] + v[2], v[1] - v[2], v[3] + v[4], v[3] - v[4]
    return v[0] + p + r, q + 2 * s, p + 4 * r, q + 8 * s + v[5]


@_helper
def _a(v: Any) -> Any:
    """Acts on the middle four of six, which are a tile's own points."""
    p, q, r, s = v[1] + v[3], v[2] + v[4], v[1] + 4 * v[3], 2 * v[2] + 8 * v[4]
    return v[1], p + q, p - q, r + s, r - s, v[4]


@_helper
def _g(first: Any, second: Any, third: Any) -> Any:
    p, q, r, s = (first + third) * (-1 / 6), second * (-1 / 6), first * (1 / 24) + third * (1 / 6), second * (1 / 12)
    return first * 0.25, p + q, p - q, r + s, r - s, third


@_helper
def _g_transposed(v: Any) -> Any:
    p, q, r, s = (v[1] + v[2]) * (-1 / 6), (v[1] - v[2]) * (-1 / 6), (v[3] + v[4]) * (1 / 24), (v[3] - v[4]) * (1 / 12)
    return v[0] * 0.25 + p + r, q + s, p + 4 * r + v[5]


@_routine
def _multiply(a: Array, a_at: Any, b: Array, b_at: Any, c: Array, c_at: Any, sizes: Any, add: bool) -> None:
    """c = a b, or c += a b, in register blocks of 6×16.

    Each place is (offset, row step, step), the last being between columns for a and between 16 columns for b.
    """
    rows, depth, columns = sizes
    for panel in range(columns // WIDTH):
        for top in range(0, rows, 6):
            # Past the last row, that row is computed again, which needs no second loop.
            last = rows - 1
            r = top, min(top + 1, last), min(top + 2, last), min(top + 3, last), min(top + 4, last), min(top + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = zeros()
            to, down = c_at[0] + panel * WIDTH, c_at[1]
            if add:
                s0, s1, s2 = load(c, to + r[0] * down), load(c, to + r[1] * down), load(c, to + r[2] * down)
                s3, s4, s5 = load(c, to + r[3] * down), load(c, to + r[4] * down), load(c, to + r[5] * down)
            for k in range(depth):
                right, at = load(b, b_at[0] + k * b_at[1] + panel * b_at[2]), a_at[0] + k * a_at[2]
                s0 = s0 + repeat(a, at + r[0] * a_at[1]) * right
                s1 = s1 + repeat(a, at + r[1] * a_at[1]) * right
                s2 = s2 + repeat(a, at + r[2] * a_at[1]) * right
                s3 = s3 + repeat(a, at + r[3] * a_at[1]) * right
                s4 = s4 + repeat(a, at + r[4] * a_at[1]) * right
                s5 = s5 + repeat(a, at + r[5] * a_at[1]) * right
            sums = s0, s1, s2, s3, s4, s5
            for index in range(6):
                store(c, to + r[index] * down, sums[index])


@_helper
def _tile_corner(tile: int, height: int, width: int) -> Any:
    across, down = (width + 3) // 4, (height + 3) // 4
    return tile // (across * down), tile // across % down * 4, tile % across * 4


@_routine
def _transform_tiles(x: Array, first: int, count: int, out: Array, square: Array, of_gradient: bool) -> None:
    """Bᵀ x B of each 6×6 tile, or A x Aᵀ of its middle 4×4, into `out[36, tile, channel]`."""
    _, height, width, channels = x.shape
    plane = out.shape[1] * out.shape[2]
    for tile in range(count):
        sample, top, left = _tile_corner(first + tile, height, width)
        inside = top > 0 and left > 0 and top + 5 <= height and left + 5 <= width
        for channel in range(0, channels, WIDTH):
            corner = ((sample * height + top - 1) * width + left - 1) * channels + channel
            for i in range(6):
                at = corner + i * width * channels
                if inside:
                    row = _get6(x, at, channels)
                else:
                    for j in range(6):
                        present = 0 < top + i <= height and 0 < left + j <= width
                        store(square, (i * 6 + j) * WIDTH, load(x, at + j * channels) if present else zeros())
                    row = _get6(square, i * 6 * WIDTH, WIDTH)
                _put(square, i * 6 * WIDTH, WIDTH, _a(row) if of_gradient else _b_transposed(row))
            for j in range(6):
                column = _get6(square, j * WIDTH, 6 * WIDTH)
                at = j * plane + tile * out.shape[2] + channel
                _put(out, at, 6 * plane, _a(column) if of_gradient else _b_transposed(column))


@_routine
def _finish_tiles(sums: Array, first: int, count: int, bias: Array, skip: Array, y: Array, square: Array) -> None:
    """y = Aᵀ sums A + bias, plus `skip` unless that is empty."""
    _, height, width, channels = y.shape
    plane = sums.shape[1] * sums.shape[2]
    for tile in range(count):
        sample, top, left = _tile_corner(first + tile, height, width)
        for channel in range(0, channels, WIDTH):
            for j in range(6):
                column = _get6(sums, j * plane + tile * sums.shape[2] + channel, 6 * plane)
                _put(square, j * WIDTH, 6 * WIDTH, _a_transposed(column))
            offset = load(bias, sample * channels + channel)
            for i in range(min(4, height - top)):
                row = _a_transposed(_get6(square, i * 6 * WIDTH, WIDTH))
                for j in range(4):
                    if left + j < width:
                        at = ((sample * height + top + i) * width + left + j) * channels + channel
                        store(y, at, row[j] + offset + load(skip, at) if skip.size else row[j] + offset)


@_routine
def _transform_weights(weight: Array, panel: int, out: Array, square: Array) -> None:
    """G w Gᵀ for 16 output channels, into `out[panel, 36, input, 16]`."""
    plane = out.shape[2] * WIDTH
    for source in range(weight.shape[1]):
        for target in range(WIDTH):
            for tap in range(9):
                square[(18 + tap) * WIDTH + target] = weight[panel * WIDTH + target, source, tap]
        for i in range(3):
            at = (18 + 3 * i) * WIDTH
            _put(square, 6 * i * WIDTH, WIDTH, _g(load(square, at), load(square, at + WIDTH), load(square, at + 32)))
        for j in range(6):
            column = load(square, j * WIDTH), load(square, (6 + j) * WIDTH), load(square, (12 + j) * WIDTH)
            _put(out, (panel * 36 + j) * plane + source * WIDTH, 6 * plane, _g(*column))


@_routine
def _finish_weights(sums: Array, source: int, out: Array, square: Array) -> None:
    """Gᵀ (sum over lanes) G for one input channel, into `out[output, input, 9]`."""
    lanes, _, rows, stride = sums.shape
    for first in range(0, len(out), WIDTH):
        for point in range(36):
            total = zeros()
            for lane in range(lanes):
                total = total + load(sums, ((lane * 36 + point) * rows + source) * stride + first)
            store(square, point * WIDTH, total)
        for j in range(6):
            _put(square, j * WIDTH, 6 * WIDTH, _g_transposed(_get6(square, j * WIDTH, 6 * WIDTH)))
        for i in range(3):
            _put(square, 3 * i * WIDTH, WIDTH, _g_transposed(_get6(square, 6 * i * WIDTH, WIDTH)))
        for target in range(WIDTH):
            for tap in range(9):
                out[first + target, source, tap] = square[tap * WIDTH + target]


@_helper
def _share(count: int, lane: int, lanes: int) -> Any:
    return count * lane // lanes, count * (lane + 1) // lanes


@_helper
def _tile_count(x: Array) -> int:
    return int(x.shape[0] * ((x.shape[1] + 3) // 4) * ((x.shape[2] + 3) // 4))


@_kernel
def transform_weights(weight: Array, out: Array, squares: Array) -> None:
    for lane in prange(len(squares)):
        for panel in range(*_share(len(out), np.int64(lane), len(squares))):
            _transform_weights(weight, panel, out, squares[lane])


@_kernel
def convolve(x: Array, u: Array, bias: Array, skip: Array, y: Array, ins: Array, outs: Array, squares: Array) -> None:
    """y = convolution of x with the transformed weights u. The last three arrays are each lane's scratch."""
    inputs, outputs, block = x.shape[3], y.shape[3], ins.shape[2] - 1
    for lane in prange(len(squares)):
        start, stop = _share(_tile_count(x), np.int64(lane), len(squares))
        tiles, sums = ins[lane], outs[lane]
        for first in range(start, stop, block):
            count = min(block, stop - first)
            _transform_tiles(x, first, count, tiles, squares[lane], np.bool_(False))
            for point in range(36):
                a_at = point * tiles.size // 36, tiles.shape[2], np.int64(1)
                b_at = point * u.shape[2] * WIDTH, np.int64(WIDTH), 36 * u.shape[2] * WIDTH
                c_at = point * sums.size // 36, sums.shape[2]
                _multiply(tiles, a_at, u, b_at, sums, c_at, (count, inputs, outputs), np.bool_(False))
            _finish_tiles(sums, first, count, bias, skip, y, squares[lane])


@_kernel
def correlate(x: Array, dy: Array, sums: Array, ins: Array, outs: Array, squares: Array) -> None:
    """Each lane's part of the convolution's weight gradient, still transformed, into `sums[lane]`."""
    inputs, outputs, block = x.shape[3], dy.shape[3], ins.shape[2] - 1
    for lane in prange(len(squares)):
        start, stop = _share(_tile_count(x), np.int64(lane), len(squares))
        tiles, gradients, total = ins[lane], outs[lane], sums[lane]
        for first in range(start, stop, block):
            count = min(block, stop - first)
            _transform_tiles(x, first, count, tiles, squares[lane], np.bool_(False))
            _transform_tiles(dy, first, count, gradients, squares[lane], np.bool_(True))
            for point in range(36):
                a_at = point * tiles.size // 36, np.int64(1), tiles.shape[2]
                b_at = point * gradients.size // 36, gradients.shape[2], np.int64(WIDTH)
                c_at = point * total.size // 36, total.shape[2]
                _multiply(tiles, a_at, gradients, b_at, total, c_at, (inputs, count, outputs), first > start)


@_kernel
def finish_weights(sums: Array, out: Array, squares: Array) -> None:
    for lane in prange(len(squares)):
        for source in range(*_share(out.shape[1], np.int64(lane), len(squares))):
            _finish_weights(sums, source, out, squares[lane])


@_kernel
def mix(x: Array, weight: Array, bias: Array, y: Array) -> None:
    """y = x weight + bias, for rows of channels; `weight` is in panels, [16 outputs, input, 16]."""
    inputs, outputs = x.shape[1], y.shape[1]
    for block in prange((len(x) + 47) // 48):
        first = np.int64(block) * 48
        count = min(48, len(x) - first)
        for at in range(0, count * outputs, WIDTH):
            store(y, first * outputs + at, load(bias, np.uint32(at) % np.uint32(outputs)))
        a_at, b_at = (first * inputs, inputs, np.int64(1)), (np.int64(0), np.int64(WIDTH), inputs * WIDTH)
        _multiply(x, a_at, weight, b_at, y, (first * outputs, outputs), (count, inputs, outputs), np.bool_(True))


@_kernel
def outer_sums(x: Array, dy: Array, sums: Array) -> None:
    """Each lane's part of xᵀ dy, into `sums[lane]`."""
    inputs, outputs = x.shape[1], dy.shape[1]
    for lane in prange(len(sums)):
        start, stop = _share(len(x), np.int64(lane), len(sums))
        for first in range(start, stop, 64):
            a_at, b_at = (first * inputs, np.int64(1), inputs), (first * outputs, outputs, np.int64(WIDTH))
            sizes = inputs, min(64, stop - first), outputs
            _multiply(x, a_at, dy, b_at, sums[lane], (np.int64(0), outputs), sizes, first > start)


@_kernel
def row_moments(x: Array, sums: Array) -> None:
    """Sums of x and x² along each row, into `sums[sample, row, 2, channel]`."""
    samples, height, width, channels = x.shape
    for line in prange(samples * height):
        row = np.int64(line)
        for channel in range(0, channels, WIDTH):
            plain = squared = zeros()
            for column in range(width):
                value = load(x, (row * width + column) * channels + channel)
                plain, squared = plain + value, squared + value * value
            _put(sums, 2 * row * channels + channel, channels, (plain, squared))


@_helper
def _sigmoid(z: Any) -> Any:
    """From the [3/3] Padé approximant of exp(z/32), squared five times; right to 1e-6."""
    t = clamp(z, 20.0) * (1 / 32)
    even, odd = 1 + 0.1 * t * t, t * (0.5 + (1 / 120) * t * t)
    above, below = even + odd, even - odd
    for _ in range(5):
        above, below = above * above, below * below
    return above / (above + below)


@_helper
def _mask_start(seed: int, point: int) -> Any:
    """Where in the table of dropout factors a point's channels start: a multiply-xorshift hash."""
    mixed = np.uint64(seed + point) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64((mixed >> np.uint64(40)) % np.uint64(MASK_STARTS))


@_kernel
def activate(x: Array, gain: Array, shift: Array, masks: Array, seed: int, y: Array) -> None:
    """y = dropout(SiLU(x gain + shift)), with a gain and shift for each sample and channel."""
    samples, height, width, channels = x.shape
    for line in prange(samples * height):
        row = np.int64(line)
        own = row // height * channels
        for point in range(row * width, (row + 1) * width):
            mask = _mask_start(seed, point)
            for channel in range(0, channels, WIDTH):
                at = point * channels + channel
                z = load(x, at) * load(gain, own + channel) + load(shift, own + channel)
                store(y, at, z * _sigmoid(z) * load(masks, mask + channel))


@_kernel
def deactivate(x: Array, gain: Array, shift: Array, masks: Array, seed: int, dy: Array, dx: Array, sums: Array) -> None:
    """The gradient of `activate`: dx, and added to `sums`, each row's gradients of the shift and gain."""
    samples, height, width, channels = x.shape
    for line in prange(samples * height):
        row = np.int64(line)
        own = row // height * channels
        for point in range(row * width, (row + 1) * width):
            mask = _mask_start(seed, point)
            for channel in range(0, channels, WIDTH):
                at, to = point * channels + channel, 2 * row * channels + channel
                value, factor = load(x, at), load(gain, own + channel)
                z = value * factor + load(shift, own + channel)
                gate = _sigmoid(z)
                dz = load(dy, at) * load(masks, mask + channel) * gate * (1 + z * (1 - gate))
                store(dx, at, dz * factor)
                _put(sums, to, channels, (load(sums, to) + dz, load(sums, to + channels) + dz * value))


@_kernel
def add_affine(x: Array, gain: Array, shift: Array, out: Array) -> None:
    """out += x gain + shift, with a gain and shift for each sample and channel."""
    samples, height, width, channels = x.shape
    for line in prange(samples * height):
        row = np.int64(line)
        own = row // height * channels
        for point in range(row * width, (row + 1) * width):
            for channel in range(0, channels, WIDTH):
                at = point * channels + channel
                store(out, at, load(out, at) + load(x, at) * load(gain, own + channel) + load(shift, own + channel))
