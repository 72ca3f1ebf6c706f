"""Regridding between random grids, against SciPy, pyproj and plain loops."""

import numpy as np
import pyproj
import pytest
from scipy.interpolate import RegularGridInterpolator

from kmcast.core.grid import Grid
from kmcast.core.regrid import Bilinear, CellMeans, covering_indices

pytestmark = pytest.mark.parametrize(
    "kinds", ["box box", "box lambert", "lambert box", "lambert lambert", "globe lambert", "globe box"]
)


def wrapped(lon):
    return (lon + 180) % 360 - 180


def positions(axis, values):
    """Fractional indices, carried on past the ends."""
    return RegularGridInterpolator((axis,), np.arange(len(axis)), bounds_error=False, fill_value=None)(
        values[..., None]
    )


def random_grid(random, kind, centre, degrees, most):
    """A grid about so many degrees wide, stored in any order; its own way to find points; and its cells' areas."""
    (height, width), (down, across) = random.integers(most // 3, most, 2), random.choice([1, -1], 2)
    middle = centre + random.uniform(-0.1, 0.1, 2) * degrees
    if kind == "lambert":
        cone = {"lat_1": middle[0] - 5, "lat_2": middle[0] + 5, "lon_0": wrapped(middle[1] + random.uniform(-40, 40))}
        projection = pyproj.Proj(proj="lcc", R=6_371_000, **cone)
        x, y = (
            origin + way * np.linspace(-55e3, 55e3, size) * degrees
            for origin, way, size in zip(projection(*middle[::-1]), (across, down), (width, height), strict=True)
        )
        lon, lat = projection(*np.meshgrid(x, y), inverse=True)

        def find(lat, lon):
            east, north = projection(np.array(lon), np.array(lat))
            return positions(y, north), positions(x, east)

        return Grid(lat, lon), find, 1 / projection.get_factors(lon, lat).areal_scale
    if kind == "globe":
        lat, lon = np.arange(-89.5, 90)[::down], (np.arange(360) + random.choice([0, -180, 0.5]))[::across]
    else:
        lat = middle[0] + down * degrees * np.linspace(-0.5, 0.5, height)
        lon = middle[1] + across * degrees * np.linspace(-0.5, 0.5, width)

    def find(own_lat, own_lon):
        return positions(lat, own_lat), positions(lon, lon.mean() + wrapped(own_lon - lon.mean()))

    return Grid(lat, wrapped(lon)), find, np.cos(np.radians(lat))[:, None] * np.ones(len(lon))


def cases(kinds, fine_degrees):
    """A coarse grid, and a fine one within it; a third of them on the date line, and a third at Greenwich."""
    for seed in range(9):
        random = np.random.default_rng(seed)
        centre = np.array(
            [random.choice([-1, 1]) * random.uniform(15, 55), [180, 0, random.uniform(-180, 180)][seed % 3]]
        )
        coarse, fine = kinds.split()
        yield random, random_grid(random, coarse, centre, 6, 30), random_grid(random, fine, centre, fine_degrees, 40)


def test_bilinear_equals_scipy_at_the_positions_that_the_projection_gives(kinds):
    for random, (coarse, find, _), (fine, *_) in cases(kinds, 1.5):
        fields = random.normal(size=(2, *coarse.shape))
        ringed = np.pad(fields, ((0, 0), (0, 0), (1, 1)), "wrap").transpose(1, 2, 0)
        axes = np.arange(coarse.shape[0]), np.arange(-1, coarse.shape[1] + 1)
        expected = RegularGridInterpolator(axes, ringed)(find(*fine.points)).transpose(2, 0, 1)
        interpolate = Bilinear.between(coarse, fine)
        # A curvilinear grid is known by its points alone, so the projection's curvature within a cell is lost.
        np.testing.assert_allclose(interpolate(fields), expected, atol=1e-5 if coarse.rectilinear else 0.02)
        np.testing.assert_allclose(interpolate.gather(fields), interpolate(fields), atol=1e-6)


def test_bilinear_keeps_a_grids_own_values_and_makes_no_new_extreme(kinds):
    for random, (coarse, *_), (fine, *_) in cases(kinds, 1.5):
        field = random.normal(size=fine.shape)
        np.testing.assert_allclose(Bilinear.between(fine, fine)(field), field, atol=1e-4)
        beyond_the_edges = Bilinear.between(fine, coarse.take(slice(0, 30), slice(0, 30)))(field)
        assert field.min() - 1e-5 <= beyond_the_edges.min() and beyond_the_edges.max() <= field.max() + 1e-5


def test_a_crop_of_the_source_or_a_window_of_the_target_changes_no_value(kinds):
    for random, (coarse, *_), (fine, *_) in cases(kinds, 1.5):
        field, interpolate = random.normal(size=coarse.shape), Bilinear.between(coarse, fine)
        rows, columns = covering_indices(coarse, fine)
        cropped = Bilinear.between(coarse.take(rows, columns), fine)(field[np.ix_(rows, columns)])
        np.testing.assert_allclose(cropped, interpolate(field), atol=5e-3)  # a crop may stop 0.001 cells short
        window = tuple(slice(*np.sort(random.choice(size, 2, replace=False))) for size in fine.shape)
        np.testing.assert_array_equal(interpolate.window(window)(field), interpolate(field)[window])


@pytest.mark.parametrize("fine_degrees", [2, 8], ids=["within", "overhanging"])
def test_cell_means_equal_a_loop_over_the_cells(kinds, fine_degrees):
    for random, (coarse, find, _), (fine, _, areas) in cases(kinds, fine_degrees):
        field, located = random.normal(size=fine.shape), np.array(find(*fine.points))
        rows, columns = np.rint(located).astype(int)
        found, expected = CellMeans(fine, coarse)(field), np.full(coarse.shape, np.nan)
        compared = np.ones(coarse.shape, bool)
        on_a_border = (np.abs(located % 1 - 0.5) < (2e-3 if coarse.rectilinear else 0.01)).any(axis=0)
        for row, column in set(zip(rows.flat, columns.flat, strict=True)):
            own = (rows == row) & (columns == column)
            if 0 <= row < coarse.shape[0] and 0 <= column < coarse.shape[1]:
                expected[row, column] = np.average(field[own], weights=areas[own])
        for shift in ([0.01, 0.01], [0.01, -0.01], [-0.01, 0.01], [-0.01, -0.01]):  # such points may go either way
            near = np.rint(located[:, on_a_border].T + shift).astype(int)
            compared[tuple(np.clip(near, 0, np.array(coarse.shape) - 1).T)] = False
        assert np.isfinite(expected[compared]).any()
        np.testing.assert_allclose(found[compared], expected[compared], atol=2e-3)


def test_cell_means_keep_the_area_and_the_integral(kinds):
    for random, (coarse, *_), (fine, *_) in cases(kinds, 1.5):
        field, means = random.normal(3, 1, fine.shape), CellMeans(fine, coarse)
        filled = means.coverage * coarse.cell_areas
        assert filled.sum() == pytest.approx(fine.cell_areas.sum())
        assert np.nansum(filled * means(field)) == pytest.approx((fine.cell_areas * field).sum(), rel=1e-5)
