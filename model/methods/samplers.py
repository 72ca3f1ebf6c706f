"""Samplers: plain functions of a denoiser, `(noisy field, noise level) -> clean field`.

A noisy field is `clean + sigma × noise`, and `sigmas` are the falling levels at which the denoiser is called.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ...core.arrays import Floats

Denoiser = Callable[[Floats, float], Floats]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def _step(x: Floats, sigma: float, to: float, history: list[tuple[float, Floats]]) -> Floats:
    """Integrate dx/dσ = (x - D) / σ from `sigma` to `to`, with D the polynomial in log σ through `history`."""
    length = np.log(sigma / to)
    along = (_NODES + 1) * length / 2
    known = np.log(sigma / np.array([level for level, _ in history]))
    moments = (_WEIGHTS * np.exp(along - length) * length / 2) @ np.vander(along, len(known))
    weights = np.linalg.solve(np.vander(known).T, moments)
    x = x * (to / sigma)
    for weight, (_, clean) in zip(weights, history, strict=True):
        x += float(weight) * clean
    return x


def solve(denoise: Denoiser, x: Floats, sigmas: Floats) -> Floats:
    """Follow the probability-flow ODE with one evaluation a level.

    The predictor is multistep DPM-Solver++ (Lu et al. 2022). As in UniPC (Zhao et al. 2023), each new evaluation
    also corrects the step that led to it, which gains an order for nothing.
    """
    levels = [float(sigma) for sigma in sigmas]
    history = [(levels[0], denoise(x, levels[0]))]
    for sigma, to in pairwise(levels):
        history = [*history[-2:], (to, denoise(_step(x, sigma, to, history), to))]
        x = _step(x, sigma, to, history)
    # Near zero, x - D shrinks as σ², so the path ends halfway to the last clean estimate.
    return (x + history[-1][1]) / 2


def ancestral(denoise: Denoiser, x: Floats, sigmas: Floats, noise: Callable[[int], Floats]) -> Floats:
    """DDPM's sampler (Ho et al. 2020, equations 6 and 7). `noise(step)` gives fresh noise for each step."""
    levels = [float(sigma) for sigma in sigmas]
    for step, (sigma, to) in enumerate(pairwise(levels), start=1):
        clean, kept = denoise(x, sigma), (to / sigma) ** 2
        x = clean + kept * (x - clean) + to * (1 - kept) ** 0.5 * noise(step)
    return denoise(x, levels[-1])
