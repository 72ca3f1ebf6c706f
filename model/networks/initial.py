"""The weights that training starts from."""

import numpy as np

from ...core.arrays import Array
from ..device import import_paddle
from . import Architecture, Weights, get_weights


def _orthogonal(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Saxe et al. 2014: orthonormal rows or columns, whichever are fewer."""
    matrix = rng.standard_normal(shape, np.float32).reshape(shape[0], -1)
    wide = len(matrix) < matrix.shape[1]
    basis, triangle = np.linalg.qr(matrix.T if wide else matrix)
    basis *= np.sign(np.diag(triangle))
    return np.ascontiguousarray(basis.T if wide else basis).reshape(shape)


def initial_weights(architecture: Architecture, seed: int, *, orthogonal: bool = False) -> Weights:
    import_paddle().seed(seed % 2**31)
    from .operators import Operators

    weights, rng = get_weights(architecture.build(Operators())), np.random.default_rng(seed)
    if orthogonal:
        return {name: _orthogonal(rng, each.shape) if each.ndim > 1 else each for name, each in weights.items()}
    if architecture.kind == "sr3":
        # Blocks start near the identity and the output near zero, which Paddle's defaults are far from.
        return {
            name: 0.1 * each if name.endswith(("conv2.weight", "out.weight", "last.weight")) else each
            for name, each in weights.items()
        }
    return weights


def narrowed(weights: Weights, architecture: Architecture) -> Weights:
    """The leading channels of each layer, as many as a network of the same depth has."""
    return {
        name: weights[name][tuple(map(slice, each.shape))].copy()
        for name, each in initial_weights(architecture, 0).items()
    }
