import json

import numpy as np
import pandas as pd
import pytest
import scoringrules
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

import kmcast
from kmcast.core.config.simulation import SimulationOptions
from kmcast.core.grid import Grid
from kmcast.core.regrid import Bilinear
from kmcast.data.simulation import write_region


@pytest.fixture(scope="module")
def downscaler(trained):
    return kmcast.Downscaler.load(trained.model)


@pytest.fixture(scope="module")
def coarse(region):
    return kmcast.open_fields(region.coarse).isel(sample=slice(-24, None)).load()


@pytest.fixture(scope="module")
def members(downscaler, coarse):
    return downscaler.predict(coarse, members=4)


@pytest.fixture(scope="module")
def coarse_file(region, tmp_path_factory):
    path = tmp_path_factory.mktemp("输入") / "coarse (end).nc"
    xr.open_dataset(region.coarse).isel(time=slice(-24, None)).to_netcdf(path)
    return path


def assert_close(first, second, tolerance=1e-4):
    for name in ("u10", "v10"):
        np.testing.assert_allclose(first[name], second[name], atol=tolerance, rtol=0)


def test_the_command_writes_what_python_returns_with_series_at_sites(run, trained, coarse_file, members, tmp_path):
    lat, lon = (points[5, 9] for points in Grid.of(members).points)
    (tmp_path / "sites.csv").write_text(f"name,lat,lon\n=Ridge,{lat},{lon}\nFar,0,0\n")
    where = [f"predict.input={coarse_file}", f"predict.output={tmp_path}/out.nc", f"predict.sites={tmp_path}/sites.csv"]
    assert "left out: Far" in run("mode=predict", trained.use, *where, "predict.members=4")
    written = xr.load_dataset(tmp_path / "out.nc")
    xr.testing.assert_allclose(written, members, atol=1e-4)
    assert written.u10.dims == ("member", "time", *Grid.of(written).dims)
    assert written.u10.attrs["standard_name"] == "eastward_wind"
    assert written.attrs["Conventions"].startswith("CF-")
    assert "simulated" in written.attrs["source"]

    table = pd.read_csv(tmp_path / "out_sites.csv")
    assert set(table.station) == {"'=Ridge"}
    np.testing.assert_allclose(table.speed, np.hypot(written.u10, written.v10)[:, :, 5, 9].T.values.ravel(), atol=1e-3)
    np.testing.assert_allclose(-table.speed * np.sin(np.radians(table.direction)), table.u10, atol=1e-3)


def test_results_do_not_depend_on_batch_size_order_company_or_engine(trained, downscaler, coarse, members):
    assert_close(downscaler.predict(coarse, members=4, batch_size=5), members)
    picked = [20, 3, 11]
    assert_close(downscaler.predict(coarse.isel(sample=picked), members=2), members.isel(time=picked, member=[0, 1]))
    eager = kmcast.Downscaler.load(trained.model, engine="paddle")
    assert_close(eager.predict(coarse.isel(sample=picked), members=4), members.isel(time=picked), 1e-3)
    assert np.abs(downscaler.predict(coarse, members=4, seed=1).u10 - members.u10).mean() > 0.1


def test_either_latitude_order_and_repeated_times(downscaler, coarse, members):
    twice = downscaler.predict(coarse.isel(sample=[4, 4], lat=slice(None, None, -1)), members=4)
    assert twice.u10.dims[1] == "sample"
    assert_close(twice, members.isel(time=[4, 4]))


def test_one_forecast_in_knots(downscaler, coarse, members):
    one = coarse.isel(sample=4).assign_coords(forecast_reference_time=coarse.time.values[0])
    knots = one.assign(u10=(one.u10 * 3600 / 1852).assign_attrs(units="knots"))
    assert_close(downscaler.predict(knots, members=4), members.isel(time=[4]))


def test_a_box_is_the_same_part_of_the_whole(downscaler, coarse, members):
    grid = Grid.of(members)
    box = grid.take(slice(10, 20), slice(25, None)).bounds
    part = downscaler.predict(coarse, members=4, box=[box.west, box.east, box.south, box.north])
    assert part.u10.size < members.u10.size / 4
    assert_close(part, members.isel(dict(zip(grid.dims, grid.window(box), strict=True))))


def test_tiles_change_nothing(run, tmp_path):
    coarse, fine = write_region(SimulationOptions(height=150, width=141, samples=4), tmp_path)
    data = f"datasets.ds_gfs_path={coarse}", f"datasets.ds_wrf_path={fine}"
    run("experiment=small", *data, "train.n_iter=10", f"output_dir={tmp_path}")
    model, first = kmcast.Downscaler.load(tmp_path, engine="paddle"), kmcast.open_fields(coarse).isel(sample=[0])
    whole, grid = model.predict(first, members=1), Grid.of(kmcast.open_fields(fine))
    assert_close(model.predict(first, members=1, tile=64), whole, 1e-3)
    box = grid.take(slice(130, 140), slice(5, 15)).bounds
    corner = model.predict(first, members=1, box=[box.west, box.east, box.south, box.north])
    assert_close(corner, whole.isel(dict(zip(grid.dims, grid.window(box), strict=True))), 1e-3)


def test_the_summary_is_that_of_the_members(downscaler, coarse, members):
    summary = downscaler.predict(coarse, members=4, summary=True, quantiles=[0.5], thresholds=[5])
    speed = np.hypot(members.u10, members.v10)
    np.testing.assert_allclose(summary.u10_mean, members.u10.mean("member"), atol=1e-4)
    np.testing.assert_allclose(summary.speed_spread, speed.std("member", ddof=1), atol=1e-4)
    np.testing.assert_allclose(summary.speed_quantile[0], speed.median("member"), atol=1e-4)
    np.testing.assert_allclose(summary.speed_exceedance[0], (speed >= 5).mean("member"), atol=1e-6)


def test_conserved_members_have_the_inputs_cell_means(downscaler, coarse):
    conserved = downscaler.predict(coarse.isel(sample=[0]), members=2, conserve=True)
    lat, lon = Grid.of(conserved).points
    cells = pd.DataFrame(
        {
            "lat": np.round(lat.ravel() * 4) / 4,
            "lon": np.round(lon.ravel() * 4) / 4,
            "area": np.cos(np.radians(lat.ravel())),
        }
    )
    sums = cells.assign(flux=cells.area * conserved.u10[1, 0].values.ravel()).groupby(["lat", "lon"]).sum()
    expected = [coarse.u10[0].sel(lat=at[0], lon=at[1]).item() for at in sums.index]
    np.testing.assert_allclose(sums.flux / sums.area, expected, atol=2e-3)


def test_unfamiliar_input_is_reported(downscaler, coarse, members):
    assert "kmcast_warnings" not in members.attrs
    finer = coarse.isel(sample=[0, 4]).interp(
        {axis: np.linspace(*coarse[axis].values[[0, -1]], 30) for axis in ("lat", "lon")}
    )
    warnings = downscaler.predict(finer.assign(u10=finer.u10 + 60), members=1).attrs["kmcast_warnings"]
    assert all(words in warnings for words in ("u10 spans", "resolution", "time step is 12 h"))


def test_yearly_files_resume_and_are_never_stale(run, region, trained, downscaler, tmp_path):
    command = ["mode=predict", trained.use, f"predict.input={region.coarse}", f"predict.output={tmp_path}/{{year}}.nc"]
    command += ["predict.members=1", "predict.steps=2"]
    run(*command)
    (tmp_path / "2021.nc").unlink()
    log = run(*command)
    assert "2020.nc is done already" in log
    assert "2021.nc is done already" not in log
    joined = xr.concat([xr.load_dataset(tmp_path / f"{year}.nc")[["u10", "v10"]] for year in (2020, 2021)], "time")
    assert_close(joined, downscaler.predict(region.coarse, members=1, steps=2))
    assert "done already" not in run(*command, "seed=1")


def test_eval_scores_the_held_out_end_as_an_independent_library_does(run, region, trained, coarse, members, tmp_path):
    run("mode=eval", trained.use, *region.data, "predict.members=4", f"output_dir={tmp_path}")
    scores = json.loads((tmp_path / "scores.json").read_text())["grid"]
    truth = xr.open_dataset(region.fine).u10[-24:].values
    crps = scoringrules.crps_ensemble(truth, members.u10.values, m_axis=0, estimator="fair", backend="numpy").mean()
    assert scores["model"]["u10"]["crps"] == pytest.approx(crps, rel=1e-4)
    interpolate = RegularGridInterpolator((coarse.lat.values, coarse.lon.values), coarse.u10.values.transpose(1, 2, 0))
    bilinear = interpolate(Grid.of(members).points).transpose(2, 0, 1)
    assert scores["bilinear"]["u10"]["mae"] == pytest.approx(np.abs(bilinear - truth).mean(), rel=1e-4)
    assert crps < 0.7 * scores["bilinear"]["u10"]["crps"]
    assert scores["regression"]["speed"]["crps"] < scores["bilinear"]["speed"]["crps"]
    assert "imulated" in (tmp_path / "report.html").read_text()


def test_a_member_keeps_its_small_scales_from_hour_to_hour_as_the_truth_does(region, coarse, members):
    def lag_one(fields):
        anomalies = fields - fields.mean(axis=0)
        return np.corrcoef(anomalies[1:].ravel(), anomalies[:-1].ravel())[0, 1]

    smooth = Bilinear.between(Grid.of(coarse), Grid.of(members))(coarse.u10.values)
    truth = xr.open_dataset(region.fine).u10[-24:].values
    assert lag_one(members.u10[0].values - smooth) == pytest.approx(lag_one(truth - smooth), abs=0.1)


def test_a_distilled_model_takes_one_evaluation_and_keeps_its_teachers_skill(
    run, region, trained, coarse, members, tmp_path
):
    run("mode=distill", trained.use, *region.data, "train.n_iter=300", f"output_dir={tmp_path}")
    student = kmcast.Downscaler.load(tmp_path / "model", engine="paddle")
    quick = student.predict(coarse, members=4)
    assert quick.attrs["kmcast_evaluations"] == 1
    truth = kmcast.open_fields(region.fine)
    taught, learned = (kmcast.verify(each, truth)["grid"]["model"]["u10"]["crps"] for each in (members, quick))
    assert learned < 1.05 * taught
    assert_close(student.predict(coarse, members=1), quick.isel(member=[0]))
    with pytest.raises(kmcast.KMCastError, match="one-step"):
        student.predict(coarse, steps=8)
