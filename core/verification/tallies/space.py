"""Spatial scores: spectra and variograms of one member, similarity of the mean, and coarse consistency."""

from collections import defaultdict
from typing import Any

import numpy as np

from ...arrays import Floats
from ...grid import Grid
from ...metrics import spectra
from ...metrics.structure import (
    SSIM_WINDOW,
    VARIOGRAM_LAGS,
    Similarity,
    correlation_length,
    variogram_sums,
    window_sums,
)
from ...regrid import CellMeans
from ..setting import Setting
from ..slab import TRUTH, Scores, Slab

_FULL_CELL = 0.8  # of its area; counting whole fine points makes a full cell's share uneven


def _anomalies(slab: Slab, fields: Floats) -> Floats:
    """The fields less their means over valid points; masked points are zero."""
    counts = slab.valid.sum(axis=(1, 2), keepdims=True, dtype=np.float32)
    means = fields.sum(axis=(1, 2), keepdims=True) / np.maximum(counts, 1)
    return slab.masked(fields - means)


class SpectrumTally:
    def __init__(self, setting: Setting) -> None:
        self.width, self.spacing = setting.grid.shape[1], setting.spacing
        self.power: dict[str, Any] = defaultdict(int)
        self.welch: dict[str, Any] = defaultdict(int)
        self.welch_wavenumbers: Floats = np.zeros(0)
        self.fields = np.float64(0)

    def add(self, slab: Slab) -> None:
        self.fields += np.count_nonzero(slab.valid) / slab.valid[0].size  # gaps hold no power
        for name, source in slab.everyone():
            fields = _anomalies(slab, source.first)
            self.power[name] += len(fields) * spectra.mean_power(fields)
            self.welch_wavenumbers, density = spectra.welch_spectrum(fields, self.spacing[1])
            self.welch[name] += len(fields) * density

    def scores(self) -> dict[str, Scores]:
        true_bands = spectra.band_power(self.power[TRUTH], self.width)
        scores = {}
        for name, power in self.power.items():
            wavenumber, density = spectra.radial_spectrum(power / self.fields, self.width, self.spacing)
            scores[name] = {
                "spectral_slope": spectra.spectral_slope(
                    wavenumber, density, spectra.BAND_EDGES[0] / max(self.spacing)
                ),
                "spectrum": {"wavelength": 1 / wavenumber, "density": density},
                "welch_spectrum": {
                    "wavelength": 1 / self.welch_wavenumbers[1:],
                    "density": self.welch[name][1:] / self.fields,
                },
            }
            if name != TRUTH:
                bands = spectra.band_power(power, self.width)
                scores[name]["spectral_distance"] = spectra.log_spectral_distance(bands, true_bands)
                scores[name]["welch_distance"] = spectra.log_spectral_distance(
                    self.welch[name][1:], self.welch[TRUTH][1:]
                )
        return scores


class VariogramTally:
    """Along columns and along rows, averaged at equal distances, since cells need not be square."""

    def __init__(self, setting: Setting) -> None:
        self.spacing = setting.spacing
        self.lags = [[lag for lag in VARIOGRAM_LAGS if 2 * lag <= length] for length in setting.grid.shape]
        self.sums: dict[tuple[str, int], Any] = defaultdict(int)
        self.squares: dict[str, float] = defaultdict(float)
        self.count = np.float64(0)

    def add(self, slab: Slab) -> None:
        self.count += np.count_nonzero(slab.valid)
        for name, source in slab.everyone():
            fields = _anomalies(slab, source.first)
            self.squares[name] += np.square(fields).sum(axis=(1, 2)).sum(dtype=np.float64)
            for axis, lags in enumerate(self.lags):
                self.sums[name, axis] += variogram_sums(fields, None if slab.complete else slab.valid, lags, axis - 2)

    def scores(self) -> dict[str, Scores]:
        reaches = [np.array(lags) * spacing for lags, spacing in zip(self.lags, self.spacing, strict=True)]
        distance = reaches[int(np.argmax(self.spacing))]
        distance = distance[distance <= 1.05 * min(reach[-1] for reach in reaches)]
        scores = {}
        for name, squares in self.squares.items():
            each = [np.interp(distance, reach, np.divide(*self.sums[name, axis])) for axis, reach in enumerate(reaches)]
            semivariance = np.mean(each, axis=0)
            scores[name] = {
                "correlation_length": correlation_length(distance, semivariance, float(squares / self.count)),
                "variogram": {"distance": distance, "semivariance": semivariance},
            }
        return scores


class SimilarityTally:
    """SSIM with the range of each true field, and PSNR with the range of them all."""

    def __init__(self) -> None:
        self.sums: dict[str, Any] = defaultdict(int)
        self.low, self.high = np.float64(np.inf), np.float64(-np.inf)

    def add(self, slab: Slab) -> None:
        low, high = slab.masked(slab.truth, np.inf).min(axis=(1, 2)), slab.masked(slab.truth, -np.inf).max(axis=(1, 2))
        self.low, self.high = np.minimum(self.low, low.min()), np.maximum(self.high, high.max())
        similarity = None
        if min(slab.truth.shape[1:]) >= SSIM_WINDOW:
            similarity = Similarity(slab.truth, np.maximum(high - low, 0))
            whole = (window_sums(slab.valid.astype(np.uint8), SSIM_WINDOW) == SSIM_WINDOW**2) & (high > low)[
                :, None, None
            ]
        for name, forecast in slab.forecasts.items():
            local = similarity(forecast.mean)[whole] if similarity else np.zeros(0)
            squared = np.square(forecast.mean - slab.truth).sum(dtype=np.float64)
            self.sums[name] += np.array(
                [local.sum(dtype=np.float64), local.size, squared, np.count_nonzero(slab.valid)]
            )

    def scores(self) -> dict[str, Scores]:
        span = self.high - self.low
        return {
            name: {"ssim": local / windows, "psnr": 10 * np.log10(span**2 * count / squared), "psnr_range": span}
            for name, (local, windows, squared, count) in self.sums.items()
        }


class ConsistencyTally:
    """How far one member's area-weighted cell means lie from the coarse input, over cells that the fine grid fills."""

    def __init__(self, cell_means: CellMeans, coarse: Grid) -> None:
        self.cell_means = cell_means
        self.areas = np.where(cell_means.coverage >= _FULL_CELL, coarse.cell_areas, 0)
        self.sums: dict[str, Any] = defaultdict(int)

    def add(self, slab: Slab) -> None:
        if slab.coarse is None:
            return
        for name, source in slab.everyone():
            difference = self.cell_means(slab.masked(source.first, np.nan)) - slab.coarse
            weights, difference = self.areas * np.isfinite(difference), np.nan_to_num(difference)
            self.sums[name] += np.array([np.sum(weights * difference**power) for power in range(3)])

    def scores(self) -> dict[str, Scores]:
        return {
            name: {"coarse_rmse": np.sqrt(squared / area), "coarse_bias": total / area}
            for name, (area, total, squared) in self.sums.items()
        }
