"""Quantities of the wind vector."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..grid import EARTH_RADIUS_KM, Grid, wrap_longitude

SECTORS = 12


def direction_error(u: Floats, v: Floats, true_u: Floats, true_v: Floats) -> Floats:
    """Degrees, -180..180, by which a wind is turned clockwise from the true one."""
    return np.asarray(np.degrees(np.arctan2(u * true_v - v * true_u, u * true_u + v * true_v)))


def _centred_steps(values: Floats) -> tuple[Floats, Floats]:
    """Change across each inner point, from row to row and from column to column."""
    return values[..., 2:, 1:-1] - values[..., :-2, 1:-1], values[..., 1:-1, 2:] - values[..., 1:-1, :-2]


class Kinematics:
    """Divergence and vorticity of earth-relative wind at a grid's inner points, in s⁻¹, however the grid is turned."""

    def __init__(self, grid: Grid) -> None:
        lat, lon = grid.points
        radius, inner = 1000 * EARTH_RADIUS_KM, np.radians(lat[1:-1, 1:-1])
        north = [radius * np.radians(step) for step in _centred_steps(lat)]
        east = [radius * np.cos(inner) * np.radians(wrap_longitude(step)) for step in _centred_steps(lon)]
        jacobian = east[0] * north[1] - east[1] * north[0]
        self.eastward = np.array([north[1], -north[0]] / jacobian, np.float32)
        self.northward = np.array([-east[1], east[0]] / jacobian, np.float32)
        self.curvature = (np.tan(inner) / radius).astype(np.float32)

    def _gradient(self, field: Floats) -> list[Floats]:
        down, across = _centred_steps(field)
        return [weights[0] * down + weights[1] * across for weights in (self.eastward, self.northward)]

    def __call__(self, u: Floats, v: Floats) -> dict[str, Floats]:
        (du_dx, du_dy), (dv_dx, dv_dy) = self._gradient(u), self._gradient(v)
        return {
            "divergence": du_dx + dv_dy - self.curvature * v[..., 1:-1, 1:-1],
            "vorticity": dv_dx - du_dy + self.curvature * u[..., 1:-1, 1:-1],
        }


def wind_rose(u: Floats, v: Floats, edges: Sequence[float] = (), weights: Floats | None = None) -> Floats:
    """Shares of time as (point, sector, class of speed), from (point, time). Calms are spread over the sectors.

    The first sector is wind from the north, and they follow clockwise. `edges` lie between the classes.
    """
    speed, classes = np.hypot(u, v), len(edges) + 1
    known = np.isfinite(speed) * (1.0 if weights is None else weights)
    sector = np.floor(np.nan_to_num(np.arctan2(-u, -v)) * (SECTORS / (2 * np.pi)) + 0.5).astype(np.intp) % SECTORS
    cell = (np.arange(len(u))[:, None] * SECTORS + sector) * classes + np.digitize(speed, edges)
    counts = np.bincount(cell.ravel(), (known * (speed > 0)).ravel(), len(u) * SECTORS * classes)
    rose = counts.reshape(len(u), SECTORS, classes).astype(np.float64)
    rose[..., 0] += (known * (speed == 0)).sum(axis=1, keepdims=True) / SECTORS
    total = rose.sum(axis=(1, 2), keepdims=True)
    return np.asarray(rose / np.where(total > 0, total, np.nan))
