"""Differentiable comparisons of whole fields, which any downscaling method can add to its loss.

Each compares one field with its truth and then averages, so a batch may be split in any way. Neither depends on the
variable's units, so one pair of weights serves every variable and region.
"""

from functools import cache

import numpy as np
import paddle
from paddle import Tensor

from ...core.arrays import Floats
from ...core.config.model import LossOptions
from ...core.metrics.distribution import KL_BINS
from ...core.metrics.spectra import WELCH_POINTS

_POWER_FLOOR = 1e-7  # of the truth's mean power: float32 resolves no less
_TINY = 1e-12


@cache
def _welch_matrix(length: int) -> Floats:
    """Removing a segment's mean, the Hann window, the Fourier transform and the density's scale, as one product."""
    window = np.hanning(length + 1)[:-1]
    waves = np.fft.rfft((np.eye(length) - 1 / length) * window)
    waves[:, 1 : (length + 1) // 2] *= 2**0.5  # these stand for two wavenumbers each
    return np.concatenate([waves.real, waves.imag], axis=1, dtype=np.float32) / np.float32(np.linalg.norm(window))


def welch(fields: Tensor) -> Tensor:
    """(..., row, column) -> (..., wavenumber): `scipy.signal.welch` of 64 points, averaged over the rows."""
    size = fields.shape[-1]
    length = min(WELCH_POINTS, size)
    centred = fields - fields.mean(axis=-1, keepdim=True)  # or 290 K would swamp float32
    starts = range(0, size - length + 1, length - length // 2)
    segments = paddle.concat([centred[..., start : start + length] for start in starts], axis=-2)
    squares = (segments @ paddle.to_tensor(_welch_matrix(length), fields.dtype)).square().mean(axis=-2)
    real, imaginary = squares.chunk(2, axis=-1)
    return real + imaginary


def spectral_loss(forecast: Tensor, truth: Tensor) -> Tensor:
    """The mean squared difference of log10 power, along rows and along columns."""

    def along_rows(forecast: Tensor, truth: Tensor) -> Tensor:
        wanted = welch(truth)
        floor = _POWER_FLOOR * wanted.mean(axis=-1, keepdim=True) + _TINY
        return ((welch(forecast) + floor) / (wanted + floor)).log10().square().mean()

    turned = [*range(truth.ndim - 2), truth.ndim - 1, truth.ndim - 2]
    return (along_rows(forecast, truth) + along_rows(forecast.transpose(turned), truth.transpose(turned))) / 2


def soft_counts(positions: Tensor, softness: float) -> Tensor:
    """(field, point) -> (field, bin), where bin k spans positions k to k + 1 and the outer bins are open.

    A point within `softness / 2` bins of an edge is shared between both sides, so it costs one term and not a hundred.
    """
    edge = positions.detach().round().clip(1, KL_BINS - 1)
    above = ((positions - edge) / softness + 0.5).clip(0, 1).flatten()
    upper = (edge.astype("int64") + KL_BINS * paddle.arange(len(positions))[:, None]).flatten()
    counts = paddle.zeros([len(positions) * KL_BINS], positions.dtype)
    bins, shares = paddle.concat([upper - 1, upper])[:, None], paddle.concat([1 - above, above])
    return paddle.scatter_nd_add(counts, bins, shares).reshape([-1, KL_BINS])


def distribution_loss(forecast: Tensor, truth: Tensor, softness: float = 1.0) -> Tensor:
    """`sum f ln(f / o)` over 100 bins across each true field's range, with half a count added to every bin."""
    forecast, truth = (fields.flatten(-2).flatten(0, -2) for fields in (forecast, truth))
    low, high = truth.min(axis=1, keepdim=True), truth.max(axis=1, keepdim=True)
    own, theirs = (
        (soft_counts((fields - low) * (KL_BINS / (high - low + _TINY)), softness) + 0.5)
        / (truth.shape[1] + KL_BINS / 2)
        for fields in (forecast, truth)
    )
    return paddle.mean((own * (own / theirs).log()).sum(axis=1))


def field_losses(forecast: Tensor, truth: Tensor, weights: LossOptions) -> Tensor:
    terms = (weights.psd, spectral_loss), (weights.kl, distribution_loss)
    return paddle.stack([weight * loss(forecast, truth) for weight, loss in terms if weight]).sum()
