import numpy as np
import pandas as pd
import pytest
import xarray as xr

import kmcast
from kmcast.core.config.defaults import default_config
from kmcast.core.config.energy import EnergyOptions
from kmcast.data import chunks
from kmcast.data.energy import site_winds
from kmcast.modes import energy as energy_mode

SITES = "name,lat,lon\nA,10.5,20.5\n"


def wind(path, speeds, step="h", height=100, **static):
    """Westerlies of these speeds, as (member, time), on a small grid."""
    speeds = np.array(speeds, "f4")[..., None, None] * np.ones((3, 3), "f4")
    dims, times = (
        ("member", "time", "lat", "lon"),
        xr.date_range("2001-01-01", periods=speeds.shape[1], freq=step, calendar="360_day"),
    )
    variables = {
        f"{name}{height}": (dims, values, {"units": "m s-1"})
        for name, values in zip("uv", (speeds, 0 * speeds), strict=True)
    }
    variables |= {name: (dims[2:], np.full((3, 3), value), {"units": units}) for name, (value, units) in static.items()}
    xr.Dataset(variables, {"time": times, "lat": [10.0, 11, 12], "lon": [20.0, 21, 22]}).to_netcdf(path)
    return str(path)


@pytest.fixture
def energy(tmp_path, monkeypatch):
    """`mode=energy` without its figures, which are slow."""
    monkeypatch.setattr(energy_mode, "resource_section", lambda *_: None)
    monkeypatch.setattr(energy_mode, "write_energy_report", lambda *_: None)

    def run(path, sites=SITES, **options):
        (tmp_path / "sites.csv").write_text(sites)
        config = default_config()
        config.output_dir = str(tmp_path)
        config.energy = EnergyOptions(path, sites=tmp_path / "sites.csv", **{"hub_height": 100} | options)
        energy_mode.run(config)
        return {key: pd.read_csv(tmp_path / f"energy_{key}.csv") for key in ("sites", "series", "ramps", "roses")}

    return run


def test_power_ramps_and_maps_in_closed_form(energy, tmp_path):
    found = energy(wind(tmp_path / "wind.nc", [[0, 8, 8, 30], [8, 8, 8, 8]]), air_density=1.225)
    site = found["sites"].iloc[0]
    assert site["capacity_factor"] == pytest.approx(0.75 * 1771.17 / 5000)
    assert site["record_energy_mwh"] == pytest.approx(3 * 1.77117) and np.isnan(site["annual_energy_mwh"])
    np.testing.assert_allclose(found["series"]["ramp_up_0.2"], [np.nan, 0.5, 0, 0])
    np.testing.assert_allclose(found["series"]["power_kw_q0.1"], [0, 1771.17, 1771.17, 0])
    np.testing.assert_allclose(found["ramps"]["probability_down"], [1 / 6, 0])
    assert found["roses"].query("from_degrees == 270 and lowest_speed == 6")["share"].item() == 0.75
    maps = xr.load_dataset(tmp_path / "energy.nc")
    np.testing.assert_allclose(maps["power_density"], 0.5 * 1.225 * (6 * 8**3 + 30**3) / 8, rtol=1e-5)
    np.testing.assert_allclose(maps["weibull_shape"], site["weibull_shape"], rtol=1e-4)


def test_each_site_has_its_own_turbines_and_ground(energy, tmp_path):
    sites = "name;lat;lon;Turbine;Hub height (m);count;z0\nA;10;20;DOE_GE_1.5MW_77;80;3;0,1\nB;11;21;;;;\n"
    path = wind(tmp_path / "wind.nc", [[5, 5]], height=10, terrain=(900, "m"), landmask=(0, "1"))
    found = energy(path, sites)["sites"]
    np.testing.assert_allclose(found["mean_speed"], 5 * np.log([800, 5e5]) / np.log([100, 5e4]), rtol=1e-5)
    assert found["rated_kw"].tolist() == [4500, 5000] and found["air_density"][1] == pytest.approx(1.1116, abs=2e-4)


def test_chunks_of_times_and_tiles_of_sites_change_no_value(energy, tmp_path, monkeypatch):
    path = wind(tmp_path / "wind.nc", np.random.default_rng(0).uniform(0, 20, (3, 11)))
    sites = "name,lat,lon\n" + "".join(f"站{number},10.{number},21.{number}\n" for number in range(7))
    fields = xr.load_dataset(path)
    fields["u100"].values *= np.linspace(0.5, 1, 9, dtype="f4").reshape(3, 3)
    fields.to_netcdf(varied := tmp_path / "varied.nc")
    whole = energy(varied, sites, truth=path)
    monkeypatch.setattr(chunks, "_VALUES_AT_ONCE", 300)
    monkeypatch.setattr(site_winds, "_TILE_VALUES", 200)
    for key, table in energy(varied, sites, truth=path).items():
        pd.testing.assert_frame_equal(table, whole[key])
    expected = fields["u100"].mean(["member", "time"]).interp(lat=10.6, lon=21.6).item()
    assert whole["sites"]["mean_speed"].iloc[-2] == pytest.approx(expected, rel=1e-5)
    assert (tmp_path / "energy_series.csv").read_bytes().count(b"\xef\xbb\xbf") == 1


def test_daily_means_need_the_variation_within_a_day(energy, tmp_path):
    calm = np.zeros((1, 360))
    with pytest.raises(kmcast.KMCastError, match="wrong energy"):
        energy(coarse := wind(tmp_path / "coarse.nc", calm, "D"))
    path = wind(tmp_path / "wind.nc", calm, "D", within_day_variance100=(36, "m2 s-2"))
    found = energy(path, coarse=coarse)["sites"]
    # Scatter about a calm is Rayleigh.
    np.testing.assert_allclose(found[["weibull_scale", "weibull_shape"]], [[6, 2]] * 2, rtol=1e-3)
    np.testing.assert_allclose(found["annual_energy_mwh"], found["mean_power_kw"] * 8.766)
    assert found["mean_power_kw"][0] == energy(coarse, within_day_std=6)["sites"]["mean_power_kw"][0] > 500


@pytest.mark.parametrize(
    ("sites", "speeds", "cause"),
    [
        ("name,lat,lon\nFar,40,20\n", [5, 5], "off the grid.*Far"),
        ("name,lat,lon,turbine\nA,10,20,NREL_5MW\n", [5, 5], "nearest names.*NREL_Reference_5MW_126"),
        ("name,lat,lon,hub height (ft)\nA,10,20,260\n", [5, 5], "not known"),
        ("name,lat,lon,count\nA,10,20,2.5\n", [5, 5], "whole numbers"),
        (SITES, [5, np.nan], "no u100 at the site 'A' at 2001-01-01 01:00"),
        (SITES, [5], "single time"),
        pytest.param(f"name,lat,lon,turbine\nA,10,20,~{'x' * 300}\n", [5, 5], "nearest names", id="no file's name"),
        pytest.param("lat,lon\n" + "10,20\n" * 10_001, [5, 5], "takes 10,000", id="too many sites"),
    ],
)
def test_bad_input_is_refused(energy, tmp_path, sites, speeds, cause):
    with pytest.raises(kmcast.KMCastError, match=cause):
        energy(wind(tmp_path / "wind.nc", [speeds]), sites)


def test_the_command_on_real_overlapping_forecasts(run, shared, tmp_path):
    data = shared / "data/taiwan"
    lat, lon = (float(kmcast.open_fields(data / "train_fine.nc")[name][70, 8]) for name in ("lat", "lon"))
    (tmp_path / "sites.csv").write_text(f"name,lat,lon\n=<b>海峽,{lat},{lon}\n")
    files = {"input": "train_fine.nc", "coarse": "train_coarse.nc", "truth": "train_fine.nc"}
    said = run(
        "mode=energy",
        *(f"energy.{key}={data / name}" for key, name in files.items()),
        "energy.sites=sites.csv",
        cwd=tmp_path,
    )
    sites = pd.read_csv(tmp_path / "outputs/energy_sites.csv").set_index("source")
    assert "no annual energy" in said and sites["site"]["model"] == "'=<b>海峽"
    series = pd.read_csv(tmp_path / "outputs/energy_series.csv").query("source == 'coarse'")
    by_time = series.groupby("time")["power_kw"].mean()
    assert sites["mean_power_kw"]["coarse"] == pytest.approx(by_time.mean(), abs=0.01) and len(by_time) == 33
    report = (tmp_path / "outputs/report.html").read_text()
    assert "=&lt;b&gt;海峽" in report and "from 10 m by the log law" in report
