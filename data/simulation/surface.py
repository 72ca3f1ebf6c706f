"""What the ground makes of the weather: the mean fine-scale fields, and the strength of their turbulence."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from .landscape import SEAWARD, Landscape
from .weather import LAPSE_RATE, Weather


@dataclass(frozen=True, eq=False)
class SurfaceLayer:
    """A Gaussian at each point. Winds are `u + iv`; a spread is the standard deviation of each component."""

    wind10: Array
    wind100: Array
    wind_spread: Floats
    temperature: Floats
    temperature_spread: Floats

    def fields(self, wind_eddies: Array, temperature_eddies: Floats) -> dict[str, Floats]:
        gusts = self.wind_spread * wind_eddies
        wind10, wind100 = self.wind10 + gusts, self.wind100 + 1.1 * gusts
        return {
            "u10": wind10.real,
            "v10": wind10.imag,
            "t2m": self.temperature + self.temperature_spread * temperature_eddies,
            "u100": wind100.real,
            "v100": wind100.imag,
        }


def surface_layer(weather: Weather, ground: Landscape) -> SurfaceLayer:
    """`weather` is on the fine grid."""
    wind, stability = weather.wind, weather.stability
    speed = np.abs(wind)
    calm = 1 / (1 + (speed / 8) ** 2)

    # Mixed air flows over the mountains. Stable, slow air goes round them and through the gap.
    blocking = stability * (0.6 + 0.4 * calm)
    flow = wind + (0.9 - 1.9 * blocking) * ground.terrain_flow(wind)
    downhill = -(wind * ground.range_uphill.conj()).real / (speed + 1)
    wake = np.tanh(40 * downhill.clip(0))
    flow *= 1 - wake * (0.2 + 0.55 * stability)
    seaward = (wind / SEAWARD).real
    jet = np.where(seaward > 0, ground.sea_jet, ground.land_jet) * np.tanh(seaward / 4) * (1.5 + 8 * blocking)
    flow += SEAWARD * jet

    # Mixing brings the upper wind down, most of all to high ground.
    flow += (1 - stability) * (0.06 + ground.terrain / 8000) * (weather.wind500 - wind)

    # A stable surface layer, as on a clear night, holds the wind back and turns it towards low pressure.
    decoupling = (0.25 + 0.6 * stability - 0.45 * ground.rough * weather.heating).clip(0, 1)
    drag = 1 - 0.2 * ground.rough - (0.2 + 0.15 * ground.rough) * decoupling
    turning = (0.15 + 0.3 * ground.rough) * decoupling
    breezes = weather.heating * calm * (4.5 * ground.onshore + 25 * ground.uphill)
    wind10 = flow * drag * (1 + 1j * turning) + breezes

    convection = ground.rough * weather.heating.clip(0) + weather.cloud * (1 - stability)
    cold_pool = 6 * ground.relief.clip(max=0) * calm * decoupling
    return SurfaceLayer(
        wind10=wind10,
        wind100=flow * (1.1 - 0.12 * ground.rough) + 0.6 * breezes,
        wind_spread=0.15 + 0.035 * np.abs(wind10) + 0.05 * speed * wake + 0.4 * convection,
        temperature=weather.temperature - LAPSE_RATE * ground.terrain + ground.land * (6 * weather.heating + cold_pool),
        temperature_spread=0.1 + 0.2 * ground.rough + 0.2 * convection,
    )
