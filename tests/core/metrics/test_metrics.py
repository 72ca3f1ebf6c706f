"""The plain functions, against other implementations and closed forms."""

import numpy as np
import pytest
import scoringrules
from scipy import signal, stats

from kmcast.core.grid import EARTH_RADIUS_KM, Grid
from kmcast.core.metrics import spectra
from kmcast.core.metrics.bootstrap import BlockBootstrap, default_block_length
from kmcast.core.metrics.distribution import Histogram, kl_divergence
from kmcast.core.metrics.ensemble import fair_crps, rank_counts, sort_members
from kmcast.core.metrics.extremes import gev_levels, return_levels, tail_dependence
from kmcast.core.metrics.structure import correlation_length, window_sums
from kmcast.core.metrics.wind import Kinematics, direction_error


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def histogram_of(*parts):
    histogram = Histogram()
    for part in parts:
        histogram.add(np.float32(part))
    return histogram


def test_members_are_sorted_at_every_size(rng):
    for size in range(1, 28):
        members = rng.normal(size=(size, 300))
        np.testing.assert_array_equal(sort_members(members), np.sort(members, axis=0))


@pytest.mark.parametrize("size", [2, 3, 8, 50])
def test_fair_crps_matches_scoringrules(rng, size):
    members, truth = rng.normal(size=(size, 40)), rng.normal(size=40)
    expected = scoringrules.crps_ensemble(truth, members.T, estimator="fair", backend="numpy")
    np.testing.assert_allclose(fair_crps(members, truth), expected, atol=1e-12)


def test_fair_crps_of_one_member_and_of_a_gap():
    np.testing.assert_array_equal(fair_crps(np.array([[1, 5]]), np.array([3, 4])), [2, 1])
    assert np.isnan(fair_crps(np.array([1.0, np.nan, 2.0]), np.array(0.0)))


def test_ties_share_their_ranks():
    np.testing.assert_allclose(rank_counts(np.array([[0.0], [1], [1], [2]]), np.ones(1)), [0, 1 / 3, 1 / 3, 1 / 3, 0])


def test_window_sums_match_a_convolution(rng):
    field = rng.normal(size=(20, 17))
    for width in (1, 2, 7, 12, 17):
        np.testing.assert_allclose(
            window_sums(field, width), signal.convolve2d(field, np.ones((width, width)), "valid")
        )


@pytest.mark.parametrize("width", [33, 64, 150])
def test_welch_matches_scipy(rng, width):
    fields = rng.normal(size=(2, 5, width)).cumsum(axis=-1)
    frequencies, expected = signal.welch(fields, fs=1 / 3, nperseg=min(64, width))
    np.testing.assert_allclose(spectra.welch_spectrum(fields, 3.0), [frequencies, expected.mean(axis=(0, 1))])


def test_radial_spectrum_has_the_right_slope_and_level_on_oblong_cells(rng):
    spacing, shape = (3.0, 2.0), (96, 128)
    radius = np.hypot(np.fft.fftfreq(96, 3.0)[:, None], np.fft.fftfreq(128, 2.0))
    radius[0, 0] = np.inf
    fields = np.fft.ifft2(np.fft.fft2(rng.normal(size=(60, *shape))) * radius ** (-4 / 3)).real
    wavenumber, density = spectra.radial_spectrum(spectra.mean_power(fields), 128, spacing)
    assert spectra.spectral_slope(wavenumber, density, 1 / 48) == pytest.approx(-5 / 3, abs=0.05)
    np.testing.assert_allclose(density[10:], 2 * np.pi * 6 * wavenumber[10:] ** (-5 / 3), rtol=0.1)


def test_spectral_distance_of_a_doubled_field_is_six_decibels(rng):
    fields = rng.normal(size=(3, 12, 9))
    assert spectra.spectral_distance(2 * fields + 7, fields) == pytest.approx(20 * np.log10(2))


def test_correlation_length_of_an_exponential():
    distance = np.arange(1.0, 60)
    assert correlation_length(distance, 2 * (1 - np.exp(-distance / 20.5)), 2) == pytest.approx(20.5, abs=0.02)
    assert np.isnan(correlation_length(distance[:5], 1 - np.exp(-distance[:5] / 20), 1))


def test_histogram_gives_quantiles_in_any_order(rng):
    parts = [np.zeros(3), rng.normal(size=50_000) * 1e-3, rng.normal(-3, 5, 50_000), rng.normal(290, 1, 50_000)]
    levels, values = np.array([0.01, 0.5, 0.99]), np.concatenate(parts)
    histogram = histogram_of(*parts)
    np.testing.assert_array_equal(histogram.counts, histogram_of(*parts[::-1]).counts)
    np.testing.assert_allclose(histogram.quantiles(levels), np.quantile(values, levels), atol=np.ptp(values) / 8000)
    assert histogram.std == pytest.approx(values.std(), rel=1e-3)


def test_kl_divergence_of_two_normals(rng):
    narrow, wide = histogram_of(rng.normal(0.5, 1, 400_000)), histogram_of(rng.normal(0, 2, 400_000))
    assert kl_divergence(narrow, wide) == pytest.approx(np.log(2) + 1.25 / 8 - 0.5, abs=0.005)
    assert kl_divergence(wide, wide) == pytest.approx(0, abs=1e-9)
    assert 5 < kl_divergence(histogram_of(rng.normal(50, 1, 1000)), narrow) < np.inf


def test_tail_dependence(rng):
    first, second = rng.normal(size=(2, 200_000))
    assert tail_dependence(first, second) == pytest.approx(0.05, abs=0.01)
    assert tail_dependence(first, np.exp(first)) == 1


@pytest.mark.parametrize("shape", [-0.15, 0.0, 0.2])
def test_return_levels_match_scipy(rng, shape):
    law, periods = stats.genextreme(shape, 20, 3), np.array([10, 50])
    np.testing.assert_allclose(gev_levels(law.rvs(100_000, rng), periods), law.isf(1 / periods), rtol=0.01)
    level = return_levels(law.rvs(60, rng), [10])["levels"]["10"]
    assert level["low"] < law.isf(0.1) < level["high"]
    assert "9 complete years" in return_levels(law.rvs(9, rng), [10])["refused"]


def test_direction_error_is_clockwise_and_wraps():
    def wind(degrees):
        return -np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))

    assert direction_error(*wind(10), *wind(350)) == pytest.approx(20)


def test_kinematics_of_a_solid_rotation_on_a_turned_grid():
    rows, columns = np.mgrid[:12, :14] * 0.03
    grid = Grid(50 - 0.8 * rows + 0.6 * columns, (179.8 + 0.6 * rows + 0.8 * columns + 180) % 360 - 180)
    cosine, expected = np.cos(np.radians(grid.lat)), 2e-5 * np.sin(np.radians(grid.lat[1:-1, 1:-1]))
    wind, calm = 1e-5 * 1000 * EARTH_RADIUS_KM * cosine, np.zeros(grid.shape)
    zonal, meridional = Kinematics(grid)(wind, calm), Kinematics(grid)(calm, wind)
    np.testing.assert_allclose([zonal["vorticity"], -meridional["divergence"]], [expected] * 2, rtol=1e-3)
    np.testing.assert_allclose([zonal["divergence"], meridional["vorticity"]], 0, atol=1e-9)


@pytest.mark.parametrize(("times", "memory"), [(10, 0.0), (200, 0.7)])
def test_skill_interval_covers_the_true_skill(rng, times, memory):
    def coverage(block_length):
        bootstrap, hits = BlockBootstrap(times, block_length), 0
        for _ in range(200):
            own, other = (
                level + 0.05 * signal.lfilter([1], [1, -memory], rng.normal(size=times)) for level in (0.8, 1)
            )
            skill = bootstrap.skill(bootstrap.totals(own), bootstrap.totals(other), times)
            hits += skill["low"] < 0.2 < skill["high"]
        return hits / 200

    assert 0.88 < coverage(default_block_length(times, 4)) < 0.995
    assert not memory or coverage(1) < 0.75
