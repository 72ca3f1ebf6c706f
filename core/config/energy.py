"""Settings of wind energy: `energy.*`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class EnergyOptions:
    # Each of these takes a file, a glob or a list.
    input: Any = None  # a prediction, or any wind on a grid
    coarse: Any = None  # the prediction's input, for the same figures at the sites
    truth: Any = None  # likewise, fine wind to compare with
    sites: Any = None  # a table of positions; its columns turbine, hub_height, count and roughness overrule these
    years: list[int] | None = None  # first and last; unset, all

    turbine: str = "NREL_Reference_5MW_126"  # a name in turbine-models, or a CSV file of speed and power
    hub_height: float | None = None  # m; unset, the turbine's own
    # Of energy.turbine. Unset: from its specification, else from its curve.
    cut_in: float | None = None  # m/s
    cut_out: float | None = None
    rated_kw: float | None = None

    profile: str = "log"  # or power
    roughness: float = 0.03  # m, over land, in the log law
    sea_roughness: float = 0.0002
    shear_exponent: float = 1 / 7  # of the power law
    air_density: float | None = None  # kg/m³; unset, from height, and temperature and pressure where they are held

    daily_means: bool | None = None  # unset: where the samples are a day apart
    within_day_std: float | None = None  # m/s, of the wind vector about its daily mean; unset, the prediction's map

    quantiles: list[float] = field(default_factory=lambda: [0.1, 0.5, 0.9])
    ramp_sizes: list[float] = field(default_factory=lambda: [0.2, 0.5])  # shares of rated power, in one time step
