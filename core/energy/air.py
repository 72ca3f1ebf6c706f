"""The wind and the air at hub height."""

import numpy as np

from ..arrays import Floats
from ..config.energy import EnergyOptions

STANDARD_DENSITY = 1.225  # kg/m³, for which power curves are stated
_GAS_CONSTANT = 287.058  # of dry air, J/(kg K)
_LAPSE_RATE = 0.0065  # K/m
_EXPONENT = 9.80665 / (_GAS_CONSTANT * _LAPSE_RATE)


def profile_factor(options: EnergyOptions, level: float, hub_height: Floats | float, roughness: Floats) -> Floats:
    """Speed at the hub over speed at `level`, in neutral air."""
    if options.profile == "power":
        return np.asarray((hub_height / level) ** options.shear_exponent * np.ones_like(roughness))
    return np.asarray(np.log(hub_height / roughness) / np.log(level / roughness))


def describe_profile(options: EnergyOptions, level: float) -> str:
    log_law = f"the log law, with a roughness of {options.roughness:g} m on land and {options.sea_roughness:g} m at sea"
    law = f"the power law, with an exponent of {options.shear_exponent:.3g}" if options.profile == "power" else log_law
    return f"from {level:g} m by {law}"


def air_density(
    elevation: Floats, hub_height: Floats | float, t2m: Floats | None = None, pressure: Floats | None = None
) -> Floats:
    """Of dry air at the hub. The standard atmosphere stands in for a 2 m temperature or surface pressure not given."""
    standard = 288.15 - _LAPSE_RATE * elevation
    ground = standard if t2m is None else t2m + 2 * _LAPSE_RATE
    if pressure is None:  # hydrostatic from sea level, through air as warm as that at the ground
        pressure = 101_325 * (ground / (ground + _LAPSE_RATE * elevation)) ** _EXPONENT
    hub = ground - _LAPSE_RATE * hub_height
    return np.asarray(pressure * (hub / ground) ** _EXPONENT / (_GAS_CONSTANT * hub))
