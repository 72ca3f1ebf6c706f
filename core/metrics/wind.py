"""Quantities of the wind vector."""

import numpy as np

from ..arrays import Floats
from ..grid import EARTH_RADIUS_KM, Grid, wrap_longitude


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
