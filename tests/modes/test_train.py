import json
import shutil

import numpy as np
import pytest
import xarray as xr
from filelock import FileLock
from safetensors.numpy import load_file

import kmcast
from kmcast.core.config.defaults import default_config
from kmcast.model.store import load_model
from kmcast.modes.support.synthetic import synthetic_model


def assert_same_files(first, second, name="weights"):
    first, second = (load_file(folder / f"{name}.safetensors") for folder in (first, second))
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key], key)


def test_the_defaults_are_the_papers():
    config = default_config()
    model = synthetic_model(config)
    assert (model.architecture.inputs, model.architecture.outputs) == (16, 2)
    # The published network has 23,158,177, with 13 inputs and one output fewer.
    assert sum(weight.size for weight in model.weights.values()) == 23_158_177 + 13 * 32 * 9 + 32 * 9 + 1
    assert model.method.training_schedule == {
        "schedule": "linear",
        "n_timestep": 2000,
        "linear_start": 1e-6,
        "linear_end": 1e-2,
    }
    assert (config.train.n_iter, config.train.optimizer.lr, config.model.unet.dropout) == (580_000, 1e-4, 0.2)
    assert (config.datasets.train.batch_size, config.datasets.train.patch) == (4, [192, 256])


def test_training_leaves_a_model_and_curves(trained):
    assert {path.name for path in trained.model.iterdir()} == {
        "model.json",
        "weights.safetensors",
        "fields.safetensors",
    }
    card = json.loads((trained.model / "model.json").read_text())
    assert (card["format_version"], len(card["task"]["inputs"]), card["record"]["simulated"]) == (1, 14, True)
    assert "108 samples to train on, 12 for validation and 24 held out" in trained.log
    curves = b"".join(path.read_bytes() for path in (trained.folder / "tensorboard").iterdir())
    assert b"train/loss" in curves
    assert b"validation/crps" in curves


def test_a_finished_run_is_left_alone_until_its_budget_is_raised(run, region, trained, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "run")
    same = [*region.tiny, f"output_dir={folder}"]
    assert "is finished" in run(*same, "train.n_iter=200")
    assert "lr was 0.002, and is now 0.01" in run(*same, "train.n_iter=300", "train.optimizer.lr=0.01", fails=True)
    with FileLock(folder / ".lock"):
        assert "Another run" in run(*same, "train.n_iter=300", fails=True)
    assert_same_files(folder / "model", trained.model)
    assert "Resuming from step 200" in run(*same, "train.n_iter=210")
    assert load_model(folder / "model").record["steps"] == 210


def test_the_held_out_end_does_not_reach_the_model_but_changed_data_is_noticed(run, region, trained, tmp_path):
    fine = xr.load_dataset(region.fine)
    fine["u10"][-24:] += 9
    fine.to_netcdf(tmp_path / "end.nc")
    run(*region.tiny, f"datasets.ds_wrf_path={tmp_path}/end.nc", "train.n_iter=200", f"output_dir={tmp_path}")
    for name in ("weights", "fields"):
        assert_same_files(tmp_path / "model", trained.model, name)

    fine["u10"][50, 3, 3] += 1
    fine.to_netcdf(tmp_path / "middle.nc")
    changed = [f"datasets.ds_wrf_path={tmp_path}/middle.nc", "train.n_iter=300", f"output_dir={tmp_path}"]
    assert "the data's checksum was" in run(*region.tiny, *changed, fails=True)
    fine.assign(terrain=fine.terrain.copy(data=fine.terrain.values / 2)).to_netcdf(tmp_path / "middle.nc")
    assert "static fields" in run(*region.tiny, *changed, fails=True)


def test_training_goes_on_from_a_model_with_its_settings_compiled_and_prefetched(run, region, trained, tmp_path):
    quick = ["speed.compile=true", "datasets.train.num_workers=2", "train.n_iter=4", "datasets.val_samples=60"]
    run(trained.use, *region.data, *quick, f"output_dir={tmp_path}")
    before, after = load_model(trained.model), load_model(tmp_path / "model")
    assert after.record["settings"] == before.record["settings"] | {"datasets.val_samples": 60}
    assert after.record["period"] == before.record["period"]  # it has still seen all that its parent has
    assert 0 < np.abs(after.weights["last.weight"] - before.weights["last.weight"]).max() < 0.01


def test_a_time_budget_ends_the_run_and_is_remembered(run, region, tmp_path):
    arguments = [*region.tiny, "train.max_minutes=0.12", f"output_dir={tmp_path}"]
    run(*arguments)
    assert load_model(tmp_path / "model").record["steps"] < 5000
    assert "is finished" in run(*arguments)


def test_the_papers_recipe_trains_on_a_box_of_fine_data_alone(run, region, tmp_path):
    fine = xr.open_dataset(region.fine)
    west, south = float(fine.lon.mean()), float(fine.lat.mean())
    small = ["model.unet.inner_channel=8", "model.unet.channel_multiplier=[1,2]", "model.unet.res_blocks=1"]
    data = [f"datasets.ds_wrf_path={region.fine}", "datasets.ds_gfs_path=null", f"output_dir={tmp_path}"]
    log = run(*small, *data, f"region.box=[{west},0,{south},60]", "train.n_iter=6", "train.accumulate=2")
    model = load_model(tmp_path / "model")
    assert "meets the fine grid in {}×{} points".format(*model.task.fine.shape) in log
    assert model.task.fine.bounds.west >= west - 0.03
    assert (model.task.inputs, model.record["coarsened_input"]) == (["u10", "v10", "t2m"], True)
    assert "coarsen" in run(
        "mode=eval", data[0], data[2], "speed.engine=paddle", "predict.members=2", "verify.report=false"
    )


@pytest.mark.filterwarnings("ignore:.*time step")
def test_the_daily_model_averages_whole_days(run, region, tmp_path):
    run("experiment=[small,daily]", *region.data, "train.n_iter=20", f"output_dir={tmp_path}")
    fine = xr.load_dataset(region.fine)
    days = fine[["u10", "v10"]].resample(time="1D")
    task = load_model(tmp_path / "model").task
    assert (task.inputs, task.time_step) == (["u10", "v10"], 86_400)
    lost = sum(days.var()[name][:14].mean("time") for name in ("u10", "v10"))  # 3 days held out, 1 for validation
    np.testing.assert_allclose(task.static["within_day_variance10"], lost, rtol=1e-3)

    coarse = kmcast.open_fields(region.coarse).isel(sample=slice(20))  # two days and a half
    prediction = kmcast.Downscaler.load(tmp_path, engine="paddle").predict(coarse, members=4)
    assert (prediction.sizes["time"], prediction.attrs["kmcast_daily_means"]) == (2, 1)
    assert np.abs(prediction.u10.mean("member").values - days.mean().u10[:2].values).mean() < 0.6
