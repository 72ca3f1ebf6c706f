"""Settings of the file readers: `datasets.read.*` for grids, `stations.*` for station tables."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ReadOptions:
    names: dict[str, str] = field(default_factory=dict)  # our name (or lat, lon, time) -> the name in the files
    units: dict[str, str] = field(default_factory=dict)  # name in the files, or ours -> its real units
    wind_relative_to: str | None = None  # earth or grid; unset, each file's metadata says
    spin_up_hours: float = 0.0  # dropped from the start of each wrfout simulation
    wrf_is_forecast: bool = True  # false: wrfout has no forecast start, and so pairs by valid time alone
    gfs_u_range: list[float] | None = None  # m/s that 0 and 1 stand for in the published GFS file
    wrf_u_range: list[float] | None = None  # the same for the published WRF file


@dataclass
class StationOptions:
    locations: str | None = None  # a second table with the stations' positions
    positions: dict[str, Any] = field(default_factory=dict)  # name -> {lat, lon, elevation, aliases}
    columns: dict[str, str] = field(default_factory=dict)  # our name -> the heading in the table
    speed_units: str | None = None  # for headings that state none; unset, m/s
    temperature_units: str | None = None  # for headings that state none; unset, °C or K by size
    time_zone: str | None = None  # of times that state none: Asia/Shanghai, or +08:00; unset, UTC
    date_order: str | None = None  # dmy, mdy or ymd, where the dates leave it open
    decimal: str | None = None  # "." or ",", where the numbers leave it open
    encoding: str = "utf-8-sig"  # gb18030 for Chinese Excel, cp1252 for western Excel, utf-16
    missing: list[str] = field(default_factory=list)  # more cell values that mean "not measured"
    good_flags: list[str] = field(default_factory=list)  # the codes in a quality column that pass
    height: float | None = None  # of the anemometers, m; unset, the table's own, else 10
    roughness: float = 0.03  # m, in the logarithmic profile that brings other heights to 10 m
