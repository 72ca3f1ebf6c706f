"""Power spectra of fields. The last two axes are the grid's; all others are averaged over."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..arrays import Array, Floats

BAND_EDGES = np.linspace(1 / 16, 1 / 2, 15)  # cycles a cell
WELCH_POINTS = 64


def _mirror_weights(length: int) -> Floats:
    """How many wavenumbers each term of a real transform stands for."""
    terms = np.arange(length // 2 + 1)
    return np.where((terms == 0) | (2 * terms == length), 1.0, 2.0)


def _summed_power(transform: Array, axes: int) -> Floats:
    power = transform.real**2 + transform.imag**2
    return np.asarray(power.reshape(-1, *power.shape[-axes:]).sum(axis=0, dtype=np.float64))


def mean_power(fields: Array) -> Floats:
    """Mean 2-D power on the half plane, with each field's mean removed, under a Hann window.

    Its mean over the whole plane is the windowed variance.
    """
    height, width = fields.shape[-2:]
    anomalies = fields - fields.mean(axis=(-2, -1), keepdims=True)
    window = np.outer(np.hanning(height), np.hanning(width)).astype(anomalies.dtype)
    return _summed_power(fft.rfft2(anomalies * window), 2) / (fields.size * float(np.square(window).mean()))


def _ring_means(power: Floats, width: int, edges: Floats, spacing: tuple[float, float]) -> tuple[Floats, Floats]:
    """Mean wavenumber and mean power between each pair of edges; NaN where the grid has no such wavenumber."""
    radius = np.hypot(fft.fftfreq(len(power), spacing[0])[:, None], fft.rfftfreq(width, spacing[1]))
    weights = np.broadcast_to(_mirror_weights(width), radius.shape)
    rings = np.digitize(radius, edges).ravel()
    count, wavenumber, total = (
        np.bincount(rings, (weights * values).ravel(), len(edges) + 1)[1:-1] for values in (1.0, radius, power)
    )
    count[count == 0] = np.nan
    return wavenumber / count, total / count


def band_power(power: Floats, width: int) -> Floats:
    """`mean_power` in those of the 14 bands that the grid resolves."""
    wavenumber, bands = _ring_means(power, width, BAND_EDGES, (1.0, 1.0))
    return np.asarray(bands[np.isfinite(wavenumber)])


def log_spectral_distance(forecast_power: Floats, truth_power: Floats) -> float:
    """RMS of `10 log10(forecast / truth)`, dB."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.sqrt(np.mean((10 * np.log10(forecast_power / truth_power)) ** 2)))


def spectral_distance(forecast_fields: Array, truth_fields: Array) -> float:
    """Log-spectral distance in dB between mean 2-D powers, over 14 equal bands from 1/16 to 1/2 cycles a cell."""
    width = truth_fields.shape[-1]
    return log_spectral_distance(*(band_power(mean_power(fields), width) for fields in (forecast_fields, truth_fields)))


def radial_spectrum(power: Floats, width: int, spacing: tuple[float, float]) -> tuple[Floats, Floats]:
    """Wavenumbers, and variance per unit wavenumber, from `mean_power`. Cells need not be square."""
    step = 1 / min(len(power) * spacing[0], width * spacing[1])
    edges = np.arange(0.5, 0.5 / max(spacing) / step + 1e-6) * step
    wavenumber, rings = _ring_means(power, width, edges, spacing)
    found = np.isfinite(wavenumber)
    return wavenumber[found], (2 * np.pi * wavenumber * rings * spacing[0] * spacing[1])[found]


def spectral_slope(wavenumber: Floats, density: Floats, lowest: float) -> float:
    """Least-squares slope of log density on log wavenumber, from `lowest` up."""
    chosen = (wavenumber >= lowest) & (density > 0)
    return float(np.polyfit(np.log(wavenumber[chosen]), np.log(density[chosen]), 1)[0]) if chosen.sum() > 2 else np.nan


def welch_spectrum(fields: Array, spacing: float = 1.0) -> tuple[Floats, Floats]:
    """Wavenumbers and Welch's density along rows: 64 points or the row's length, Hann window, half overlap."""
    length = min(WELCH_POINTS, fields.shape[-1])
    segments = sliding_window_view(fields, length, axis=-1)[..., :: length - length // 2, :]
    segments = segments - segments.mean(axis=-1, keepdims=True)
    window = np.hanning(length + 1)[:-1].astype(segments.dtype)
    power = _summed_power(fft.rfft(segments * window), 1) / (segments.size / length)
    return fft.rfftfreq(length, spacing), power * _mirror_weights(length) * spacing / np.square(window).sum()
