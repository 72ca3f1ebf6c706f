import numpy as np
import pyproj
import pytest
from scipy.interpolate import RegularGridInterpolator

from kmcast.core.errors import KMCastError
from kmcast.core.grid import Box, Grid, wrap_longitude
from kmcast.core.regrid import Bilinear, CellMeans, covering_indices, require_cover


def lambert(centre):
    projection = pyproj.Proj(proj="lcc", lat_1=30, lat_2=60, lat_0=45, lon_0=centre - 15)
    x0, y0 = projection(centre, 45)
    lon, lat = projection(*np.meshgrid(x0 + 3000.0 * np.arange(-20, 20), y0 + 3000.0 * np.arange(30)), inverse=True)
    return Grid(lat, lon), lambda rows, columns: projection(x0 + 3000 * (columns - 20), y0 + 3000 * rows, inverse=True)


@pytest.mark.parametrize("centre", [10, 0, 180])
@pytest.mark.parametrize("order", [1, -1])
def test_bilinear_equals_scipy_across_both_meridians_and_latitude_orders(centre, order):
    lat, lon = np.arange(43, 48, 0.25), centre + np.arange(-3, 3, 0.25)
    field = np.random.default_rng(0).normal(size=(len(lat), len(lon)))
    fine, _ = lambert(centre)
    expected = RegularGridInterpolator((lat, lon), field)((fine.lat, centre + wrap_longitude(fine.lon - centre)))
    coarse = Grid(lat[::order], wrap_longitude(lon))
    np.testing.assert_allclose(Bilinear.between(coarse, fine)(field[::order]), expected, atol=1e-6)


def test_a_crop_of_a_global_grid_runs_across_its_seam():
    globe, (fine, _) = Grid(np.arange(90, -90.1, -1.0), np.arange(-180, 180.0)), lambert(180)
    field = np.random.default_rng(0).normal(size=globe.shape)
    rows, columns = covering_indices(globe, fine)
    assert len(columns) < 6
    cropped = Bilinear.between(globe.take(rows, columns), fine)(field[rows][:, columns])
    np.testing.assert_allclose(cropped, Bilinear.between(globe, fine)(field), atol=1e-6)


def test_points_on_a_lambert_grid_are_found_where_the_projection_puts_them():
    grid, place = lambert(180)
    rows, columns = np.random.default_rng(0).uniform(0, (29, 39), (100, 2)).T
    lon, lat = place(rows, columns)
    np.testing.assert_allclose(grid.locate(lat, lon), (rows, columns), atol=1e-3)
    assert not grid.covers(*grid.locate(np.array([-45.4, 48.0]), np.array([0.0, 180.0]))).any()


def test_cell_means_weight_by_the_cosine_of_latitude():
    fine, coarse = Grid(np.arange(50.5, 70), np.arange(0.5, 20)), Grid(np.array([55.0, 65]), np.array([5.0, 15]))
    field = np.random.default_rng(0).normal(size=fine.shape) + np.arange(20)[:, None]
    weights = np.cos(np.radians(fine.points[0]))
    expected = (field * weights).reshape(2, 10, 2, 10).sum((1, 3)) / weights.reshape(2, 10, 2, 10).sum((1, 3))
    np.testing.assert_allclose(CellMeans(fine, coarse)(field), expected, atol=1e-3)


def test_a_coarse_grid_must_cover_the_fine_one():
    with pytest.raises(KMCastError, match="gfs.nc does not cover"):
        require_cover(Grid(np.arange(43, 45.1, 0.25), np.arange(7, 13, 0.25)), lambert(10)[0], "gfs.nc")


def test_a_box_may_cross_the_date_line_and_overrun_the_grid():
    grid = Grid(np.arange(10.0), wrap_longitude(np.arange(175.0, 186)))
    assert grid.window(Box(178, -178, 7, 50)) == (slice(7, 10), slice(3, 8))
    assert grid.window(Box(0, 10, 0, 5)) is None
