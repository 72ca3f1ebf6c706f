"""Matching station observations to the samples in time, and to the grid in space."""

import numpy as np
import pandas as pd

from ..arrays import Floats, Indices
from ..errors import KMCastError
from ..listing import listed
from ..regrid import Bilinear
from ..times import DAY, calendar_of, time_step, to_seconds
from .loading import Fields, with_speeds
from .quantities import SPEEDS
from .setting import Groups, Setting

_KEYS = ("station", "time", "lat", "lon")
_QUARTERS = 4


def _nearest(seconds: Indices, values: Floats, wanted: Indices, tolerance: float) -> Floats:
    """The value nearest in time to each wanted time, the earlier on a tie; NaN beyond the tolerance."""
    later = np.minimum(np.searchsorted(seconds, wanted), len(seconds) - 1)
    earlier = np.maximum(later - 1, 0)
    best = np.where(np.abs(wanted - seconds[earlier]) <= np.abs(seconds[later] - wanted), earlier, later)
    return np.where(np.abs(seconds[best] - wanted) <= tolerance, values[best], np.nan)


def _daily_means(seconds: Indices, values: Floats, wanted: Indices, already_daily: bool) -> Floats:
    """The mean of each wanted time's UTC day. A day needs a report in each quarter, and its quarters weigh the same."""
    parts = 1 if already_daily else _QUARTERS
    hourly = pd.Series(values).groupby(seconds // 3600).mean()  # extra reports in bad weather get no extra weight
    by_part = hourly.groupby(hourly.index.to_numpy() * parts // 24).mean()
    days = by_part.groupby(by_part.index.to_numpy() // parts)
    return np.asarray(days.mean()[days.count() == parts].reindex(wanted // DAY))


class Stations:
    """The stations that lie on the grid, with their observations as (sample, station) for each variable."""

    def __init__(self, table: pd.DataFrame, setting: Setting) -> None:
        self._check(table, setting)
        self.setting, options = setting, setting.options
        table = table.assign(station=table["station"].astype(str)).dropna(subset="time")
        places = (
            table.reindex(columns=[*_KEYS, "elevation"])
            .groupby("station", sort=False)[["lat", "lon", "elevation"]]
            .median()
        )
        placed = places.dropna(subset=["lat", "lon"])
        rows, columns = setting.grid.locate(placed["lat"].to_numpy(), placed["lon"].to_numpy())
        inside = setting.grid.covers(rows, columns, margin=0)
        self.places = placed[inside]
        self.names: list[str] = list(self.places.index)
        self.outside: list[str] = list(placed.index[~inside])
        self.unplaced: list[str] = list(places.index.difference(placed.index))
        if options.station_interpolation == "nearest":
            rows, columns = np.rint(rows), np.rint(columns)
        self.sampling = Bilinear.at(setting.grid, rows[inside], columns[inside])

        self.day_apart = setting.step == DAY and not np.ptp(setting.seconds % DAY)
        stated = options.station_daily_means
        self.daily = self.day_apart and setting.starts is None if stated is None else stated
        self.daily_stations: list[str] = []
        self.observed = self._observations(table[table["station"].isin(self.names)])
        self.unmatched = [
            name
            for at, name in enumerate(self.names)
            if all(np.isnan(seen[:, at]).all() for seen in self.observed.values())
        ]

    @staticmethod
    def _check(table: pd.DataFrame, setting: Setting) -> None:
        if absent := [name for name in _KEYS if name not in table]:
            raise KMCastError(f"The station table has no {', '.join(absent)}. Read it with kmcast.open_stations.")
        if not (setting.real_times and setting.real_grid):
            raise KMCastError(
                "These fields lack real times or coordinates, so no station matches. Unset verify.stations."
            )
        if (calendar := calendar_of(setting.times)) not in ("standard", "proleptic_gregorian"):
            raise KMCastError(f"Days of a {calendar} calendar do not match station days. Unset verify.stations.")

    def _observations(self, table: pd.DataFrame) -> dict[str, Floats]:
        setting, column_of = self.setting, {name: at for at, name in enumerate(self.names)}
        variables = [name for name in table.select_dtypes("number") if name not in (*_KEYS, "elevation")]
        observed = {str(name): np.full((len(setting), len(self.names)), np.nan, np.float32) for name in variables}
        table = table.assign(time=to_seconds(pd.to_datetime(table["time"], utc=True).dt.tz_localize(None).to_numpy()))
        for station, reports in table.sort_values("time", kind="stable").groupby("station", sort=False):
            seconds = reports["time"].to_numpy()
            already_daily = time_step(seconds) == DAY and not np.ptp(seconds % DAY)
            if already_daily:
                self.daily_stations.append(str(station))
            for name, matrix in observed.items():
                values = reports[name].to_numpy(float, na_value=np.nan)
                if (known := np.isfinite(values)).any():
                    series = seconds[known], values[known], setting.seconds
                    tolerance = 60 * setting.options.station_tolerance_minutes
                    matched = _daily_means(*series, already_daily) if self.daily else _nearest(*series, tolerance)
                    matrix[:, column_of[str(station)]] = matched
        for speed, (u, v) in SPEEDS.items():
            if u in observed and v in observed:
                # A daily forecast's speed is that of its mean wind, which is less than the mean of the speeds.
                of_vector, own = np.hypot(observed[u], observed[v]), None if self.daily else observed.get(speed)
                observed[speed] = of_vector if own is None else np.where(np.isnan(own), of_vector, own)
        return {name: matrix for name, matrix in observed.items() if np.isfinite(matrix).any()}

    def sample(self, fields: Fields) -> Fields:
        """A source's values at the stations: (member, sample, station). Speed follows from the sampled wind."""
        values = {}
        for name, members in fields.items():
            if name not in SPEEDS or not set(SPEEDS[name]) <= set(fields):
                values[name] = self.sampling.gather(members)
        return with_speeds(values)

    @property
    def groups(self) -> Groups:
        bands = self.setting.elevation_bands(self.places["elevation"].to_numpy(float, na_value=np.nan))
        return {"station": {name: np.array([at]) for at, name in enumerate(self.names)}, "elevation": bands}

    @property
    def matching(self) -> str:
        options = self.setting.options
        where = "nearest grid point" if options.station_interpolation == "nearest" else "bilinear interpolation"
        when = f"nearest report within {options.station_tolerance_minutes:g} minutes"
        return f"{where}; {'means of UTC days with a report in every quarter' if self.daily else when}"

    def warnings(self) -> list[str]:
        left_out = {
            "outside the grid": self.outside,
            "without a position": self.unplaced,
            f"without a report that matches a scored time ({self.matching})": self.unmatched,
        }
        warnings = [f"Stations {why} are not scored: {listed(names)}." for why, names in left_out.items() if names]
        if self.day_apart and self.setting.options.station_daily_means is None:
            taken = "daily means" if self.daily else "instants"
            warnings.append(
                f"The samples are a day apart, and are compared with stations as {taken}. If that is wrong, set "
                f"verify.station_daily_means={str(not self.daily).lower()}."
            )
        if self.daily_stations and not self.daily:
            warnings.append(
                f"Stations that report once a day are read as instants, not means: {listed(self.daily_stations)}."
            )
        return warnings
