import json
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import kmcast
from kmcast.model.store import load_model

HOUR = np.timedelta64(1, "h")


@pytest.fixture(scope="module")
def forecaster(run, region, tmp_path_factory):
    """Trained on daily runs of 36 h, six-hourly, which arrive 12 h late."""
    folder, coarse = tmp_path_factory.mktemp("psdnet"), xr.load_dataset(region.coarse)
    starts, leads = coarse.time.values[:-12:8], np.arange(0, 37, 6) * HOUR
    valid = xr.DataArray(starts[:, None] + leads, coords={"init": starts, "lead": leads})
    runs = coarse[["t2m", "t850", "t500", "u10"]].sel(time=valid).rename(time="valid_time")
    runs["q850"] = (0.008 + 1e-4 * (runs.t850 - 280)).drop_attrs().assign_attrs(units="kg kg-1")
    runs.drop_encoding().to_netcdf(folder / "runs.nc")
    data = [f"datasets.ds_gfs_path={folder}/runs.nc", f"datasets.ds_wrf_path={region.fine}", f"output_dir={folder}"]
    timing = ["datasets.lead_shift_hours=12", "datasets.interpolate_hours=3"]
    log = run("experiment=psdnet", *data, *timing, "train.n_iter=30", "train.val_freq=15", "train.optimizer.lr=1e-3")
    return SimpleNamespace(folder=folder, runs=folder / "runs.nc", data=data, log=log)


def test_it_takes_the_six_inputs_and_says_its_size(forecaster):
    model = load_model(forecaster.folder / "model")
    assert {"t2m", "t850", "q850", "t500", "terrain", "analysis of t2m"} < set(model.task.channels)
    assert "u10" not in model.task.channels
    assert "model.rrdb.blocks=1 and model.rrdb.features=32" in forecaster.log
    assert [model.record["settings"][f"train.{name}"] for name in ("loss.psd", "loss.kl")] == [0.5, 0.3]


def test_only_the_analysis_at_the_runs_start_matters(forecaster, region):
    model, fine = kmcast.Downscaler.load(forecaster.folder), xr.load_dataset(region.fine)
    runs = kmcast.open_fields(forecaster.runs)
    start = runs.forecast_reference_time.values[-1]
    one_run = runs.isel(sample=runs.forecast_reference_time.values == start)
    usual = model.predict(one_run, analysis=fine)
    assert usual.t2m.shape[:2] == (1, 8)
    np.testing.assert_array_equal(usual.time - usual.forecast_reference_time, np.arange(3, 25, 3) * HOUR)

    def with_warmer(times):
        return model.predict(one_run, analysis=fine.assign(t2m=fine.t2m.where(~times, fine.t2m + 5))).t2m

    np.testing.assert_array_equal(with_warmer(fine.time != start), usual.t2m)
    assert np.abs(with_warmer(fine.time == start) - usual.t2m).max() > 1e-3
    with pytest.raises(kmcast.KMCastError, match="A later one is never used"):
        model.predict(one_run, analysis=fine.sel(time=fine.time > start))
    with pytest.raises(kmcast.KMCastError, match="predict.analysis"):
        model.predict(one_run)


def test_the_scores_are_those_of_the_predicted_file(run, forecaster, region):
    run("mode=eval", *forecaster.data, "eval.split=all")
    run("mode=predict", f"predict.input={forecaster.runs}", f"predict.analysis={region.fine}", forecaster.data[2])
    scores = json.loads((forecaster.folder / "scores.json").read_text())["grid"]
    predicted = xr.load_dataset(forecaster.folder / "prediction.nc").t2m[0]
    errors = np.abs(predicted.values - xr.load_dataset(region.fine).t2m.sel(time=predicted.time.values).values)
    own = scores["model"]["t2m"]
    assert (own["mae"], own["within_tolerance"]) == pytest.approx((errors.mean(), (errors <= 2).mean()), rel=1e-4)
    assert own["mae"] < 0.7 * scores["bilinear"]["t2m"]["mae"]
    assert len(own["by"]["lead_hours"]) == 8
    assert scores["regression"]["t2m"]["spread_skill"] is None


def test_the_papers_size_trains(run, region, tmp_path):
    brief = ["train.n_iter=2", "datasets.train.batch_size=1", "datasets.train.patch=[16,16]"]
    log = run("experiment=psdnet_paper", *region.data, *brief, f"output_dir={tmp_path}")
    assert "features=64: the paper's size" in log
    assert "The analysis is not an input" in log
    assert load_model(tmp_path / "model").task.channels == ["t2m", "t850", "t500", "terrain"]


def test_a_multirun_gives_diffusion_each_weight_in_a_folder_of_its_own(run, region, tmp_path):
    run(
        "--multirun",
        *region.tiny,
        "train.n_iter=3",
        "train.loss.psd=0,0.5",
        "train.loss.kl=0,0.3",
        f"output_dir={tmp_path}",
    )
    models = [load_model(each / "model") for each in sorted(tmp_path.iterdir())]
    asked = {tuple(each.record["settings"][f"train.loss.{name}"] for name in ("psd", "kl")) for each in models}
    assert asked == {(0, 0), (0, 0.3), (0.5, 0), (0.5, 0.3)}
    assert len({each.weights["last.weight"].tobytes() for each in models}) == 4
