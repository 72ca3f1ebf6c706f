"""Settings of the verifier: `verify.*`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class VerifyOptions:
    # Each of these takes a file, a glob or a list.
    forecast: Any = None
    truth: Any = None
    stations: Any = None
    coarse: Any = None  # the forecast's input, for the bilinear baseline and coarse consistency
    climatology: Any = None  # fields on the fine grid, whose monthly means define anomalies and a baseline
    compare: Any = None  # more forecasts for the same report: {name: files}
    variables: list[str] | None = None  # unset: all that the forecast and the truth share

    paired: bool = True  # false: compare climates, with no pairing in time
    years: list[int] | None = None  # first and last of the climates; unset, all
    truth_years: list[int] | None = None  # those of the truth and the stations; unset, verify.years

    # By variable, in its SI units; a variable that is not named keeps its default.
    tolerance: Any = None  # {speed: 1.5}: the error that counts as a hit
    thresholds: Any = None  # {speed: [8, 12]}: events at or above
    thresholds_below: Any = None  # {t2m: [273.15]}: events at or below

    neighbourhoods: list[int] = field(default_factory=lambda: [1, 5, 15])  # FSS window widths, cells
    elevation_bands: list[float] = field(default_factory=lambda: [200.0, 1000.0, 2000.0])  # their edges, m
    lag_hours: list[float] = field(default_factory=lambda: [24.0])  # of ramps, beside the data's own step
    return_periods: list[float] = field(default_factory=lambda: [10.0, 50.0])  # years
    block_length: int | None = None  # valid times in a bootstrap block; unset: from the record's length and step

    station_interpolation: str = "nearest"  # or bilinear
    station_tolerance_minutes: float = 30.0
    station_daily_means: bool | None = None  # unset: where the forecast is daily

    chunk_samples: int | None = None  # samples in memory at once; unset: from the grid's size
    report: bool = True  # false: scores.json and the CSV tables only

    # For the data card.
    paradigm: str | None = None
    truth_kind: str | None = None
