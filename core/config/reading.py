"""Settings of the file readers: `datasets.read.*` for grids, `stations.*` for station tables."""

from dataclasses import dataclass


@dataclass
class ReadOptions:
    gfs_u_range: list[float] | None = None  # m/s that 0 and 1 stand for in the published GFS file
    wrf_u_range: list[float] | None = None  # the same for the published WRF file


@dataclass
class StationOptions:
    locations: str | None = None  # a second table with the stations' positions
