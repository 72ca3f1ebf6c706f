"""Settings of the simulated region and ensemble: `simulate.*`."""

from dataclasses import dataclass


@dataclass
class SimulationOptions:
    height: int | None = None  # rows of the fine grid; unset, 64, or 16 for an ensemble
    width: int | None = None  # its columns; unset, 96, or 16 for an ensemble
    samples: int = 1200
    step_hours: float = 3.0
    start: str = "2021-01-01"  # ISO 8601, in UTC unless it names a zone
    seed: int = 0  # of the landscape, the weather and the turbulence
    latitude: float = 20.0  # the centre; by default in open ocean, so that nobody takes it for a real place
    longitude: float = -40.0
    spacing_km: float = 3.0
    climate_years: int = 0  # also write so many years of a biased climate model, and of its reference

    kind: str = "region"  # or ensemble, which takes the grid's size, the seed and these:
    members: int = 9
    leads: int = 6  # weeks
    starts: int = 400  # a week apart
    first_start: int = 0  # weeks after 2000-01-03

    @property
    def shape(self) -> tuple[int, int]:
        height, width = (16, 16) if self.kind == "ensemble" else (64, 96)
        return height if self.height is None else self.height, width if self.width is None else self.width
