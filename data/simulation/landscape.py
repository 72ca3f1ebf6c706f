"""The ground: a coast, an island and a mountain range with a gap. Horizontal vectors are `east + i north`."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ...core.arrays import Array, Floats
from .noise import PowerLawNoise, Stream, generator

SEAWARD = complex(np.exp(1j * np.radians(105)))  # across the range, from the land to the sea


@dataclass(frozen=True, eq=False)
class Landscape:
    terrain: Floats  # m
    land: Floats  # 1 on land, 0 at sea
    rough: Floats  # `land`, blurred as the surface layer adjusts to a new surface
    relief: Floats  # height over the surroundings, km
    uphill: Array  # the terrain's gradient
    range_uphill: Array  # the gradient of the mountains as a whole, which reaches into their lee
    onshore: Array  # towards the land; its length is 1 at the coast and fades away from it
    speed_up: Floats  # see `terrain_flow`
    deflection: Array
    sea_jet: Floats  # 0..1 where the gap's jet blows when the wind is seaward
    land_jet: Floats  # and when it is landward

    def terrain_flow(self, wind: Array) -> Array:
        """What conserving mass adds to a uniform wind in a layer 1 km deep: faster on crests, slower beside them."""
        return np.asarray(self.speed_up * wind + self.deflection * wind.conj())


def _gradient(field: Floats, spacing: float) -> Array:
    north, east = np.gradient(field, spacing)
    return np.asarray(east + 1j * north, np.complex64)


def _deflection(relief: Floats) -> Array:
    """Potential flow with div u' = U · grad h has û' = ĥ k (k · U) / |k|² = ĥ (U + conj(U) k / conj(k)) / 2."""
    height, width = relief.shape
    mirrored = np.pad(relief, ((0, height), (0, width)), mode="symmetric")
    wavenumber = fft.fftfreq(2 * width) + 1j * fft.fftfreq(2 * height)[:, None]
    response = fft.ifft2(fft.fft2(mirrored) * np.exp(2j * np.angle(wavenumber)))
    return np.asarray(response[:height, :width] / 2, np.complex64)


def make_landscape(shape: tuple[int, int], spacing_km: float, seed: int) -> Landscape:
    """The pattern shrinks to fit a small grid, and repeats with new detail across a large one."""
    size_km = min(min(shape) * spacing_km, 300.0)
    random = generator(seed, Stream.LANDSCAPE)
    bends = PowerLawNoise(shape, spacing_km, size_km / 2, slope=3.5).draw(random)
    hills = PowerLawNoise(shape, spacing_km, 40.0, slope=3.0).draw(random).real

    north, east = (spacing_km * (np.arange(size) - (size - 1) / 2) for size in shape)
    position = ((east + 1j * north[:, None]) / size_km + 0.035 * bends) / SEAWARD
    across = (position.real + 1.0) % 1.6 - 1.0  # in units of the pattern's size; the sea is on the positive side
    along = (position.imag + 0.7) % 1.4 - 0.7

    from_range, from_gap = across + 0.17, along + 0.12
    gap = np.exp(-((from_gap / 0.06) ** 2))
    mountains = np.exp(-((from_range / 0.11) ** 2)) * (1 - 0.9 * gap)
    island = np.exp(-((across - 0.3) ** 2 + (along - 0.33) ** 2) / 0.06**2)
    land = ((across < 0.08) & (across > -0.85)) | (island > 0.25)
    inland_km = spacing_km * (ndimage.distance_transform_edt(land) - ndimage.distance_transform_edt(~land))
    peak = 1600 * min(1.0, size_km / 150) ** 0.5
    terrain = peak * (mountains + 0.6 * island + 0.08) * (1 + 0.4 * np.tanh(0.6 * hills))
    terrain *= np.tanh(inland_km.clip(0) / 6)

    def blur(field: Array, km: float) -> Floats:
        return np.asarray(ndimage.gaussian_filter(field.astype(np.float32), km / spacing_km, mode="nearest"))

    def jet(downwind: Floats) -> Floats:
        width = 0.05 + 0.12 * downwind.clip(0)
        length = np.where(downwind > 0, 0.45, 0.08)
        return np.asarray(np.exp(-((from_gap / width) ** 2) - (downwind / length) ** 2), np.float32)

    relief = np.asarray((terrain - blur(terrain, 30)) / 1000, np.float32)
    return Landscape(
        terrain=terrain.astype(np.float32),
        land=land.astype(np.float32),
        rough=blur(land, 2.5),
        relief=relief,
        uphill=_gradient(blur(terrain / 1000, 2.5), spacing_km),
        range_uphill=_gradient(blur(terrain / 1000, 14), spacing_km),
        onshore=_gradient(blur(25 * np.tanh(inland_km / 25), 4), spacing_km),
        speed_up=relief / 2,
        deflection=_deflection(relief),
        sea_jet=jet(from_range),
        land_jet=jet(-from_range),
    )
