"""What the reader of the figures must know: the method, and its doubts."""

from ...core.config.energy import EnergyOptions
from ...core.verification.slab import MODEL
from ..scoring_inputs import is_simulated
from .winds import Wind

_LONG_TERM_DAYS = 3600


def describe_method(winds: dict[str, Wind], options: EnergyOptions) -> dict[str, str]:
    wind = winds[MODEL]
    facts = {source.capitalize(): each.describe() for source, each in winds.items()}
    held = (
        " and ".join(wind.air) + ", with the standard atmosphere for the rest"
        if wind.air
        else "the standard atmosphere"
    )
    density = f"{options.air_density} kg/m³" if options.air_density else f"Of dry air at the hub, from {held}"
    facts["Air density"] = f"{density}. The other sources take each site's mean, so that only their wind differs."
    if wind.daily:
        origin = "the training data's map" if options.within_day_std is None else f"{options.within_day_std:g} m/s"
        facts["Within a day"] = (
            f"The wind scatters about its daily mean as a Gaussian ({origin}). Speed and power are means over that "
            "scatter; roses and ramps are those of the daily means."
        )
    return facts


def list_warnings(winds: dict[str, Wind], options: EnergyOptions) -> list[str]:
    wind = winds[MODEL]
    days = wind.period.hours / 24
    uneven = ", ".join(source for source, each in winds.items() if abs(each.period.hours / 24 - days) > 0.05 * days)
    found = []
    if any(is_simulated(each.fields) for each in winds.values()):
        found.append("The data are simulated: the figures say nothing about a real place.")
    if not wind.period.annual:
        found.append(f"The record holds {days:,.1f} days and does not cover every month, so it gives no annual energy.")
    elif days < _LONG_TERM_DAYS:
        found.append(f"Annual energy rests on {days / 365.25:.1f} years, and years differ: it is no long-term mean.")
    if low := ", ".join(source for source, each in winds.items() if each.level == 10):
        found.append(f"Hub wind is extrapolated from 10 m ({low}), which ignores stability and may be far off.")
    if "terrain" not in wind.fields and options.air_density is None and "sp" not in wind.air:
        found.append("The wind has no terrain, so the air is that of sea level, except at sites with an elevation.")
    if "landmask" not in wind.fields and options.profile == "log":
        found.append("The wind has no land mask, so the sea is as rough as the land.")
    if uneven:
        found.append(f"The period of {uneven} differs in length from the model's: these are not the same days.")
    return found
