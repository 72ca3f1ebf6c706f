"""The variables that KMCast knows, in the units that every reader returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    standard_name: str
    long_name: str
    units: str
    valid_range: tuple[float, float]

    @property
    def attrs(self) -> dict[str, str]:
        attrs = {"standard_name": self.standard_name, "long_name": self.long_name, "units": self.units}
        return {key: text for key, text in attrs.items() if text}


def _winds(suffix: int, where: str, limit: float) -> dict[str, Variable]:
    return {
        f"{letter}{suffix}": Variable(f"{way}_wind", f"{way} wind at {where}", "m s-1", (-limit, limit))
        for letter, way in (("u", "eastward"), ("v", "northward"))
    }


def _temperature(where: str) -> Variable:
    return Variable("air_temperature", f"temperature at {where}", "K", (150.0, 350.0))


VARIABLES = {
    **_winds(10, "10 m", 150.0),
    **_winds(100, "100 m", 150.0),
    **_winds(500, "500 hPa", 200.0),
    **_winds(200, "200 hPa", 200.0),
    "t2m": _temperature("2 m"),
    **{f"t{level}": _temperature(f"{level} hPa") for level in (925, 850, 700, 500)},
    "gh850": Variable("geopotential_height", "geopotential height at 850 hPa", "m", (0.0, 2500.0)),
    "rh2m": Variable("relative_humidity", "relative humidity at 2 m", "%", (-5.0, 150.0)),
    "sp": Variable("surface_air_pressure", "surface pressure", "Pa", (25_000.0, 115_000.0)),
    "q850": Variable("specific_humidity", "specific humidity at 850 hPa", "kg kg-1", (-0.001, 0.05)),
    "terrain": Variable("surface_altitude", "terrain height", "m", (-500.0, 9000.0)),
    "landmask": Variable("land_binary_mask", "land mask", "1", (0.0, 1.0)),
    **{
        f"within_day_variance{height}": Variable(
            "", f"variance of the wind vector at {height} m about its daily mean", "m2 s-2", (0.0, 2500.0)
        )
        for height in (10, 100)
    },
}

# The paper's input channels, in its order.
CHANNELS = (
    *("u10", "v10", "u500", "v500", "u200", "v200"),
    *("t2m", "t925", "t850", "t700", "t500", "gh850", "rh2m", "sp"),
)
# What daily means lose: a static map for each pair of wind components.
WITHIN_DAY = {f"within_day_variance{height}": (f"u{height}", f"v{height}") for height in (10, 100)}
STATIC = ("terrain", "landmask", *WITHIN_DAY)
