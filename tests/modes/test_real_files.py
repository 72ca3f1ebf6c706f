"""From the files that users have to a forecast."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import kmcast
from kmcast.core.config.simulation import SimulationOptions
from kmcast.core.grid import Grid
from kmcast.data.simulation import write_region


def write_wrfout(fine, folder):
    """One file a time, as WRF writes them, with the wind along a grid that is turned by 30°."""
    folder.mkdir()
    sine, cosine, dims = 0.5, 0.75**0.5, ("Time", "south_north", "west_east")
    lat, lon = Grid.of(fine).points
    stamps = fine.time.dt.strftime("%Y-%m-%d_%H:%M:%S").values
    for stamp, u, v in zip(stamps, fine.u10.values, fine.v10.values, strict=True):
        maps = {"XLAT": lat, "XLONG": lon, "HGT": fine.terrain.values, "LANDMASK": fine.landmask.values}
        maps |= {"U10": u * cosine + v * sine, "V10": v * cosine - u * sine, "SINALPHA": sine, "COSALPHA": cosine}
        variables = {name: (dims, np.broadcast_to(values, u.shape).astype("f")[None]) for name, values in maps.items()}
        wrfout = xr.Dataset(variables | {"Times": ("Time", np.array([stamp], "S19"))})
        wrfout.attrs["SIMULATION_START_DATE"] = str(stamps[0])
        wrfout.to_netcdf(folder / f"wrfout_d02_{stamp.replace(':', '_')}")


def test_a_14_channel_model_trained_on_wrfout_downscales_real_grib_files(run, shared, tmp_path):
    options = SimulationOptions(height=24, width=24, samples=40, latitude=52.25, longitude=21, start="2020-08-01")
    coarse, fine = write_region(options, tmp_path)
    write_wrfout(xr.load_dataset(fine), tmp_path / "wrfout")
    data = f"datasets.ds_gfs_path={coarse}", "datasets.ds_wrf_path=wrfout", "datasets.read.spin_up_hours=6"
    run("experiment=small", *data, "train.n_iter=10", cwd=tmp_path)
    gribs = shared / "data/formats/gfs/gfs.pgrb2.0p25.f0*"
    run("mode=predict", f"predict.input={gribs}", "speed.engine=paddle", cwd=tmp_path)

    card = json.loads((tmp_path / "outputs/model/model.json").read_text())
    assert (len(card["task"]["inputs"]), card["record"]["period"][0]) == (14, "2020-08-01T06:00:00")
    forecast = xr.load_dataset(tmp_path / "outputs/prediction.nc")
    assert forecast.time.dt.hour.values.tolist() == [12, 18, 0]
    assert set(forecast.forecast_reference_time.dt.hour.values) == {12}
    assert {"terrain", "landmask"} <= set(forecast)
    # Five simulated days teach no skill for real weather, but a channel in the wrong units would give a gale.
    assert 1 < np.hypot(forecast.u10, forecast.v10).mean() < 8


@pytest.fixture(scope="module")
def taiwan(run, shared, tmp_path_factory):
    def files(split):
        paths = (shared / f"data/taiwan/{split}_{kind}.nc" for kind in ("coarse", "fine"))
        return [f"datasets.ds_{name}_path={path}" for name, path in zip(("gfs", "wrf"), paths, strict=True)]

    folder = tmp_path_factory.mktemp("taiwan")
    run("experiment=small", *files("train"), "datasets.inputs=[u10,v10]", "train.n_iter=150", cwd=folder)
    return folder, files("test")


def test_a_taiwan_model_downscales_the_global_gfs_file(taiwan, shared):
    gfs = kmcast.open_fields(shared / "data/formats/gfs/gfs.t12z.pgrb2.0p25.f000")
    forecast = kmcast.Downscaler.load(taiwan[0] / "outputs").predict(gfs)
    smooth = (
        gfs.v10.isel(sample=0).sel(lat=slice(27, 21), lon=slice(119, 123)).interp(lat=forecast.lat, lon=forecast.lon)
    )
    mean = forecast.v10.mean("member").isel(time=0)
    assert xr.corr(mean, smooth) > 0.8
    assert float((mean - smooth).std()) > 0.2


def test_it_beats_bilinear_on_later_weather_on_the_grid_and_at_stations(run, taiwan, shared):
    folder, test_files = taiwan
    fine = kmcast.open_fields(shared / "data/taiwan/test_fine.nc")
    series = fine.isel(y=60, x=40).to_dataframe().drop_duplicates("time")[["time", "lat", "lon", "u10", "v10"]]
    pd.concat([series.assign(station="Peak"), series.assign(station="Elsewhere", lat=40.0)]).to_csv(
        folder / "s.csv", index=False
    )
    log = run("mode=eval", *test_files, "verify.stations=s.csv", "verify.report=false", "predict.members=4", cwd=folder)
    scores = json.loads((folder / "outputs/scores.json").read_text())
    assert scores["grid"]["model"]["u10"]["crps"] < 0.7 * scores["grid"]["bilinear"]["u10"]["crps"]
    assert {"model", "bilinear", "truth"} <= set(scores["stations"])
    assert "Elsewhere" in log
