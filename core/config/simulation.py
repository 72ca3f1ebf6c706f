"""Settings of the simulated region: `simulate.*`."""

from dataclasses import dataclass


@dataclass
class SimulationOptions:
    height: int = 64  # rows of the fine grid
    width: int = 96  # columns of the fine grid
    samples: int = 1200
    step_hours: float = 3.0
    start: str = "2021-01-01"  # ISO 8601, in UTC unless it names a zone
    seed: int = 0  # of the landscape, the weather and the turbulence
    latitude: float = 20.0  # the centre; by default in open ocean, so that nobody takes it for a real place
    longitude: float = -40.0
    spacing_km: float = 3.0
    climate_years: int = 0  # also write so many years of a biased climate model, and of its reference
