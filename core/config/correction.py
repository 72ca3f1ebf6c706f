"""Settings of bias correction: `correct.*`."""

from dataclasses import dataclass
from typing import Any


@dataclass
class CorrectOptions:
    # Each of these takes a file, a glob or a list.
    input: Any = None  # the climate model's output to correct
    historical: Any = None  # the same model in the reference's climate; unset, the input
    reference: Any = None  # the climate to map onto, usually GFS
    output: str | None = None  # unset: corrected.nc in output_dir

    historical_years: list[int] | None = None  # first and last; unset, all
    reference_years: list[int] | None = None
    variables: list[str] | None = None  # unset: all that the three share
    method: str = "qdm"  # quantile delta mapping, which keeps the model's trend; or eqm, empirical quantile mapping
    group: str = "season"  # or month, or year
    quantiles: int = 50
    window_years: int = 30  # qdm ranks each value among so many years around it
    detrend: bool = True  # and does so with their linear trend removed
    min_years: float = 2.0  # of each group, in the reference and in the historical run
