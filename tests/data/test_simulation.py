import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scoringrules
import xarray as xr
from scipy import signal, stats

from kmcast.core.config.simulation import SimulationOptions
from kmcast.core.errors import KMCastError
from kmcast.core.variables import CHANNELS, VARIABLES
from kmcast.data.simulation import Region, best_crps, write_region
from kmcast.data.simulation.landscape import SEAWARD, make_landscape
from kmcast.data.simulation.noise import MEMORY_SECONDS, Turbulence
from kmcast.data.simulation.surface import surface_layer
from kmcast.data.simulation.weather import Weather

SMALL = SimulationOptions(height=24, width=32, samples=6)


def simulate(options, folder):
    return [xr.load_dataset(path) for path in write_region(options, folder)]


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    return simulate(replace(SMALL, samples=1250, step_hours=7), tmp_path_factory.mktemp("year"))


@pytest.fixture(scope="module")
def ground():
    return make_landscape((64, 96), 3.0, seed=0)


def mean_wind(ground, wind=0j, stability=0.5, heating=0.0):
    state = {"wind": wind, "wind500": wind, "temperature": 295, "stability": stability, "cloud": 0, "heating": heating}
    weather = Weather(**{name: np.full(ground.land.shape, value) for name, value in state.items()})
    return surface_layer(weather, ground).wind10


def test_files_are_labelled_complete_and_plausible(year):
    coarse, fine = year
    assert tuple(coarse) == CHANNELS
    assert set(fine) == {"u10", "v10", "t2m", "u100", "v100", "terrain", "landmask"}
    for file in year:
        assert file.source.startswith("Simulated")
        np.testing.assert_array_equal(file.time, np.datetime64("2021-01-01") + np.timedelta64(7, "h") * np.arange(1250))
        for name, field in file.items():
            low, high = VARIABLES[name].valid_range
            assert field.attrs == VARIABLES[name].attrs
            assert ((low <= field) & (field <= high)).all(), name
    assert (fine.terrain.where(fine.landmask == 0, 0) == 0).all()


@pytest.mark.parametrize("shape", [(8, 8), (13, 17), (9, 400), (331, 420)])
def test_any_grid_has_sea_and_mountains_inside_the_coarse_grid(shape, tmp_path):
    coarse, fine = simulate(SimulationOptions(*shape, samples=1), tmp_path)
    assert fine.u10.shape == (1, *shape)
    assert 0.2 < fine.landmask.mean() < 0.8
    assert fine.terrain.max() > 200
    np.testing.assert_allclose(np.diff(fine.lat) * 111.2, 3, rtol=1e-3)
    for axis in ("lat", "lon"):
        np.testing.assert_allclose(np.diff(coarse[axis]), 0.25)
        assert coarse[axis][0] < fine[axis][0] and fine[axis][-1] < coarse[axis][-1]
    assert all(np.isfinite(field).all() for file in (coarse, fine) for field in file.values())


def test_a_region_may_cross_the_date_line():
    west, east = (Region(replace(SMALL, longitude=longitude)) for longitude in (0, 180))
    assert east.fine_grid.lon.min() < -179 and 179 < east.fine_grid.lon.max() < 180
    np.testing.assert_allclose(east.sample(0)[0]["sp"], west.sample(0)[0]["sp"], rtol=1e-6)


def test_values_depend_on_the_seed_and_the_time_alone(tmp_path):
    short = simulate(SMALL, tmp_path / "short")
    longer = simulate(replace(SMALL, samples=20, start="2020-12-31T20:00+02:00"), tmp_path / "longer")
    other = simulate(replace(SMALL, seed=1), tmp_path / "other")
    for first, second, third in zip(short, longer, other, strict=True):
        xr.testing.assert_equal(first, second.sel(time=first.time))
        assert abs(first.u10 - third.u10).mean() > 0.5
    np.testing.assert_array_equal(Region(SMALL).sample(4)[1]["u10"], short[1].u10[4])


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(samples):
        tracemalloc.start()
        try:
            write_region(SimulationOptions(192, 256, samples, step_hours=24), tmp_path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60) < 1.1 * peak(20)


def test_an_interrupted_run_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(Region, "sample", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_region(SMALL, tmp_path)
    assert not list(tmp_path.iterdir())


def test_best_crps_is_the_score_of_an_ensemble_from_the_simulation():
    options, indices = replace(SMALL, samples=400), range(0, 400, 2)
    region = Region(options)
    draws = [[region.sample(index, member)[1] for member in range(5)] for index in indices]
    winds = np.array([[[fields["u10"], fields["v10"]] for fields in members] for members in draws])
    score = scoringrules.crps_ensemble(winds[:, 0], winds[:, 1:], m_axis=1, estimator="fair", backend="numpy")
    assert score.mean() == pytest.approx(best_crps(options, indices), rel=0.03)


def test_the_truth_is_gaussian_about_the_stated_distribution():
    region = Region(replace(SMALL, samples=1200, step_hours=13))
    errors, spreads = [], []
    for index in range(1200):
        _, fine = region.sample(index)
        layer = region.distribution(index)
        wind = (fine["u10"] + 1j * fine["v10"] - layer.wind10) / layer.wind_spread
        temperature = (fine["t2m"] - layer.temperature) / layer.temperature_spread
        point = index % 24, index % 31
        errors.append([wind.real[point], wind.imag[point], temperature[point]])
        spreads.append(layer.wind_spread[point])
    assert stats.kstest(errors, "norm").pvalue.min() > 0.01
    np.testing.assert_allclose(np.cov(errors, rowvar=False), np.eye(3), atol=0.12)
    assert np.quantile(spreads, 0.95) > 2 * np.quantile(spreads, 0.05)


def test_turbulence_has_a_five_thirds_spectrum_and_memory():
    turbulence = Turbulence((64, 256), spacing_km=1.0, step_seconds=3600, seed=0)
    eddies = np.array([turbulence.at(3600 * hour, member=0)[0].real for hour in range(200)])
    wavenumber, power = signal.periodogram(eddies, window="hann")
    inertial = (wavenumber > 1 / 32) & (wavenumber < 1 / 6)
    slope = stats.linregress(np.log(wavenumber[inertial]), np.log(power.mean(axis=(0, 1))[inertial])).slope
    assert slope == pytest.approx(-5 / 3, abs=0.15)
    lag_one = np.corrcoef(eddies[1:].ravel(), eddies[:-1].ravel())[0, 1]
    assert lag_one == pytest.approx(np.exp(-3600 / MEMORY_SECONDS), abs=0.03)


def test_weather_is_coherent_in_time_and_has_seasons(year):
    coarse, _ = year
    assert xr.corr(coarse.u10, coarse.u10.shift(time=1)) > 0.75
    assert abs(xr.corr(coarse.v500, coarse.v500.shift(time=50))) < 0.4
    seasons = coarse.t925.groupby("time.season").mean(...)
    assert seasons.sel(season="JJA") - seasons.sel(season="DJF") > 4


def test_the_upper_air_channels_explain_much_that_the_surface_wind_cannot(year):
    coarse, fine = year
    means = coarse.mean(("lat", "lon"))
    hour = 2 * np.pi * means.time.dt.hour.values / 24
    base = [np.ones_like(hour), means.u10.values, means.v10.values]
    targets = np.hstack([fine[name].values.reshape(len(hour), -1) for name in ("u10", "v10")])

    def held_out_error(more):
        features = np.array([a * b for a in base for b in [base[0], np.sin(hour), np.cos(hour), *more]]).T
        weights = np.linalg.lstsq(features[:1000], targets[:1000])[0]
        return np.mean((features[1000:] @ weights - targets[1000:]) ** 2)

    assert held_out_error([(means.t850 - means.t925).values, means.u500.values, means.v500.values]) < (
        0.8 * held_out_error([])
    )


def test_breezes_blow_onshore_and_uphill_by_day_and_back_at_night(ground):
    for heating in (1.0, -0.6):
        wind = mean_wind(ground, heating=heating)
        coast, slopes = abs(ground.onshore) > 0.8, (abs(ground.uphill) > 0.06) & (abs(ground.onshore) < 0.2)
        assert np.sign(heating) * (wind[coast] / ground.onshore[coast]).real.mean() > 2
        assert np.sign(heating) * (wind[slopes] / np.sign(ground.uphill[slopes])).real.mean() > 1


def test_stable_air_takes_the_gap_and_mixed_air_the_crests(ground):
    stable, mixed = (abs(mean_wind(ground, 6 * SEAWARD, stability)) for stability in (1.0, 0.0))
    gap, crests = ground.sea_jet > 0.7, ground.relief > 0.8
    assert stable[gap].mean() > 3 * stable[crests].mean()
    assert mixed[crests].mean() > mixed[gap].mean()


def test_terrain_flow_conserves_mass(ground):
    wind = 3 + 4j
    flow = ground.terrain_flow(np.full(ground.land.shape, wind))
    divergence = np.gradient(flow.real, axis=1) + np.gradient(flow.imag, axis=0)
    lifting = wind.real * np.gradient(ground.relief, axis=1) + wind.imag * np.gradient(ground.relief, axis=0)
    assert np.std(divergence - lifting) < 0.2 * np.std(lifting)


@pytest.mark.parametrize(
    ("name", "value"),
    [("height", 3), ("samples", 0), ("step_hours", 0.0), ("spacing_km", 50.0), ("start", "May"), ("latitude", 89.0)],
)
def test_bad_options_are_named(name, value, tmp_path):
    with pytest.raises(KMCastError, match=f"simulate.{name}"):
        write_region(replace(SMALL, **{name: value}), tmp_path)
