"""Scores of ensembles. The member axis is always the first."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array, Floats

_MOST_FOR_NETWORK = 24


def _comparisons(size: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge-exchange sorting network (Knuth, algorithm 5.2.2M)."""
    top = stride = 1 << (size - 1).bit_length() >> 1
    while stride:
        limit, offset, distance = top, 0, stride
        while distance:
            yield from ((low, low + distance) for low in range(size - distance) if low & stride == offset)
            limit, offset, distance = limit >> 1, stride, limit - stride
        stride >>= 1


def sort_members(members: Floats) -> Floats:
    """Sort along the member axis. For a few members, whole-field minima and maxima beat `np.sort`."""
    if len(members) > _MOST_FOR_NETWORK:
        return np.sort(members, axis=0)
    rows = list(members)
    for low, high in _comparisons(len(rows)):
        rows[low], rows[high] = np.minimum(rows[low], rows[high]), np.maximum(rows[low], rows[high])
    return np.stack(rows)


def crps_pair(ordered: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """The fair and the ordinary CRPS of sorted members.

    Both are `mean|x_i - y| - sum_{i<j}|x_i - x_j| / K`, with `K = N(N-1)` (Ferro 2014) and `K = N²`.
    """
    size = len(ordered)
    distance = sum(np.abs(member - truth) for member in ordered) / size
    # The gap above the k-th smallest member lies between k(N-k) pairs.
    pairs = sum(rank * (size - rank) * (ordered[rank] - ordered[rank - 1]) for rank in range(1, size))
    return np.asarray(distance - pairs / max(size * (size - 1), 1)), np.asarray(distance - pairs / size**2)


def fair_crps(members: Array, truth: Array) -> Floats:
    """Pointwise CRPS whose expectation does not depend on the ensemble's size. One member: the absolute error."""
    members = np.asarray(members)
    floats = members.astype(np.result_type(members, np.float32), copy=False)
    return crps_pair(sort_members(floats), np.asarray(truth))[0]


def spread_over_error(variance: Array, squared_error: Array, size: int) -> Floats:
    """`sqrt((N+1)/N × unbiased variance / squared error of the mean)`: 1 when calibrated (Fortin et al. 2014)."""
    return np.asarray(np.sqrt((size + 1) / size * variance / squared_error))


def count_members(condition: Array) -> Array:
    """How many members meet a condition, at each point."""
    return np.asarray(condition.sum(axis=0, dtype=np.uint8 if len(condition) < 256 else np.int32))


def rank_counts(members: Floats, truth: Floats) -> Floats:
    """How often the truth takes each of the N+1 ranks. A tie is shared evenly between the ranks that it spans."""
    ranks = len(members) + 1
    below, equal = count_members(members < truth), count_members(members == truth)
    table = np.bincount((equal.astype(np.intp) * ranks + below).ravel(), minlength=ranks**2).reshape(ranks, ranks)
    counts = np.zeros(ranks)
    for ties in np.flatnonzero(table.any(axis=1)):
        counts += np.convolve(table[ties], np.full(ties + 1, 1 / (ties + 1)))[:ranks]
    return counts
