"""What users take from an ensemble: summary maps, and series at sites."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ...core.errors import KMCastError
from ...core.grid import Grid
from ...core.regrid import Bilinear
from ...core.verification.quantities import SPEEDS
from ..pairing import START
from .writer import Piece, assemble

log = logging.getLogger(__name__)


def _speeds(variables: Mapping[str, xr.Variable]) -> dict[str, xr.Variable]:
    return {
        name: xr.Variable(
            variables[u].dims,
            np.hypot(variables[u].values, variables[v].values),
            {"standard_name": "wind_speed", "long_name": f"wind speed at {u.removeprefix('u')} m", "units": "m s-1"},
        )
        for name, (u, v) in SPEEDS.items()
        if u in variables and v in variables
    }


def summary_coords(quantiles: Sequence[float], thresholds: Sequence[float]) -> dict[str, xr.Variable]:
    return {
        "quantile": xr.Variable("quantile", np.unique(quantiles), {"long_name": "quantile level", "units": "1"}),
        "threshold": xr.Variable("threshold", np.unique(thresholds), {"long_name": "wind speed", "units": "m s-1"}),
    }


def summarise(piece: Piece, frame: xr.Dataset) -> Piece:
    """Mean and spread of each variable, and quantiles and exceedance probabilities of speed, over all members."""
    speeds, summary = _speeds(piece.variables), {}
    for name, members in {**piece.variables, **speeds}.items():
        values, what, units = members.values, members.attrs["long_name"], members.attrs["units"]
        found = {
            "mean": ((), values.mean(axis=0), "ensemble mean"),
            "spread": ((), values.std(axis=0, ddof=1), "ensemble standard deviation"),
        }
        extra = {}
        if name in speeds:
            # The Weibull positions give quantiles that a new member falls under with the stated probability.
            quantiles = np.quantile(values, frame["quantile"].values, axis=0, method="weibull")
            shares = (values >= frame["threshold"].values[:, None, None, None, None]).mean(axis=1)
            extra = {
                "quantile": (("quantile",), quantiles, "ensemble quantile"),
                "exceedance": (("threshold",), shares, "share of members at or above the threshold"),
            }
        for kind, (dims, array, meaning) in {**found, **extra}.items():
            attrs = {"long_name": f"{what}: {meaning}", "units": "1" if kind == "exceedance" else units}
            summary[f"{name}_{kind}"] = xr.Variable((*dims, *members.dims[1:]), array, attrs)
    return Piece(piece.region, summary)


class SiteSeries:
    """Every member at named positions, interpolated bilinearly from pieces as they pass."""

    def __init__(self, sites: pd.DataFrame, frame: xr.Dataset) -> None:
        self.frame, grid = frame, Grid.of(frame)
        rows, columns = grid.locate(sites["lat"].to_numpy(), sites["lon"].to_numpy())
        inside = grid.covers(rows, columns)
        if not inside.any():
            raise KMCastError(f"No site is on the predicted grid ({grid.bounds}). Check their lat and lon.")
        if not inside.all():
            log.warning(
                "These sites are off the grid, and left out: %s.", ", ".join(map(str, sites["station"][~inside]))
            )
        self.sites, self.interpolate = sites[inside], Bilinear.at(grid, rows[inside], columns[inside])
        self.pieces: list[Piece] = []

    def watch(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            at_sites = {
                name: xr.Variable((*part.dims[:2], "site"), self.interpolate(part.values), part.attrs)
                for name, part in piece.variables.items()
            }
            self.pieces.append(Piece(piece.region, at_sites | _speeds(at_sites)))
            yield piece

    def so_far(self) -> xr.Dataset:
        """The times that have not passed yet hold no meaningful values."""
        places = {name: ("site", self.sites[name].to_numpy()) for name in ("station", "lat", "lon")}
        frame = self.frame.drop_dims(Grid.of(self.frame).dims).assign_coords(places)
        return assemble(frame, self.pieces)

    def restore(self, earlier: xr.Dataset) -> None:
        """Go on from what `so_far` gave."""
        self.pieces = [Piece({}, {str(name): each.variable for name, each in earlier.data_vars.items()})]

    def table(self) -> pd.DataFrame:
        series = self.so_far()
        (samples,) = series["time"].dims
        table = series.to_dataframe(["site", samples, "member"]).reset_index()
        if "speed" in table:
            table["direction"] = np.degrees(np.arctan2(-table["u10"], -table["v10"])) % 360
        leading = [name for name in ("station", "lat", "lon", "time", START, "member") if name in table]
        return table[leading + [name for name in table.columns if name not in (*leading, "site", "sample")]]
