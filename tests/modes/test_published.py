"""The published checkpoint and data, on stand-ins in their format with the reference's made-up weights."""

import json
import os
import pickle
import zlib

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xarray as xr

import kmcast
from kmcast.core.config.defaults import default_config
from kmcast.model.device import Device
from kmcast.model.engines.eager import PaddleEngine
from kmcast.model.methods import samplers
from kmcast.model.networks import Architecture
from kmcast.model.published import PublishedCheckpoint
from kmcast.model.store import load_model
from kmcast.model.training.checkpoint import load_checkpoint
from kmcast.modes.support.recipes import new_method


def made_up(key, shape):
    z = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
    if len(shape) == 1:
        return (0.1 * z + key.endswith("weight")).astype("f")
    return (z / np.sqrt(shape[0] if len(shape) == 2 else np.prod(shape[1:]))).astype("f")


def write_data(folder):
    rng = np.random.default_rng(0)
    (folder / "dataset").mkdir()
    coarse = rng.uniform(0.4, 0.6, (2, 12, 16, 32)).astype("f")
    for name, values in (("GFS", coarse), ("WRF", coarse + rng.normal(0, 0.01, coarse.shape).astype("f"))):
        xr.Dataset({f"{name}13110": (("uv", "time", "lat", "lon"), values)}).to_netcdf(
            folder / f"dataset/{name}_all_spinup.nc"
        )


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    weights, names, adam = {"betas": np.linspace(1e-6, 1e-2, 2000)}, {}, {}
    for row in pd.read_csv(shared / "released/tensors.tsv", sep="\t").dropna().itertuples():
        shape = tuple(map(int, row.shape.split("x")))
        weights[row.key], names[row.key] = made_up(row.key, shape), row.optimizer_name
        slots = {"moment1": np.zeros(shape, "f"), "moment2": np.ones(shape, "f")}
        for slot, value in (slots | {f"beta{n}_pow_acc": np.zeros(1, "f") for n in (1, 2)}).items():
            key = f"{row.optimizer_name}_{slot}_0"
            adam[key] = key, value
    (folder / "I597500_E184_gen.pdparams").write_bytes(
        pickle.dumps(weights | {"StructuredToParameterName@@": names}, 4)
    )
    state = {"epoch": 184, "iter": 597_500, "scheduler": None, "optimizer": adam}
    (folder / "I597500_E184_opt.pdparams").write_bytes(pickle.dumps(state, 4))
    write_data(folder)
    return folder


@pytest.fixture(scope="module")
def expected(shared):
    return dict(np.load(shared / "released/expected.npz"))


USE = "eval.pretrained_model_path=./I597500_E184"


def test_the_network_and_an_ancestral_step_match_the_reference(folder, expected):
    config, weights = default_config(), PublishedCheckpoint(folder / "I597500_E184").weights
    device = Device.open(config.speed)
    engine = PaddleEngine(Architecture("sr3", 3, 1, config.model.unet).build(device.operators(), weights), device)
    fields = np.concatenate([expected["condition"], expected["x_t"]], axis=1)
    np.testing.assert_allclose(engine(fields, expected["noise_level"][:, None]), expected["epsilon"], atol=1e-4)

    method = new_method("published", config.model)
    rising = method.ancestral_sigmas()[::-1]
    for case, step in enumerate(expected["t"]):
        one = {name: values[case : case + 1] for name, values in expected.items()}
        network, sigma, to = (
            method.denoiser(engine, one["condition"], 1),
            rising[step],
            rising[step - 1] if step else 0.0,
        )

        def denoise(x, level, network=network, sigma=sigma):
            return network(x, level) if level == sigma else x  # stop after one step

        x = samplers.ancestral(denoise, one["x_t"] * np.hypot(1, sigma), np.array([sigma, to]), lambda _, z=one["z"]: z)
        np.testing.assert_allclose(x / np.hypot(1, to), one["x_previous"], atol=1e-4)


def test_the_exported_graph_matches_the_reference(run, folder, expected):
    run("mode=export", USE, cwd=folder)
    session = onnxruntime.InferenceSession(folder / "outputs/model.onnx")
    assert [each.name for each in session.get_inputs()] == ["fields", "level"]
    fields = np.concatenate([expected["condition"], expected["x_t"]], axis=1)
    (noise,) = session.run(None, {"fields": fields, "level": expected["noise_level"][:, None]})
    np.testing.assert_allclose(noise, expected["epsilon"], atol=1e-4)


def test_the_weights_are_evaluated_in_metres_per_second_with_no_other_option(run, folder):
    run("mode=eval", USE, cwd=folder)
    scores = json.loads((folder / "outputs/scores.json").read_text())["grid"]
    gfs = xr.open_dataset(folder / "dataset/GFS_all_spinup.nc").GFS13110[1, -2:] * (34.886944 + 34.006493) - 34.006493
    wrf = xr.open_dataset(folder / "dataset/WRF_all_spinup.nc").WRF13110[1, -2:] * (39.674255 + 36.528397) - 36.528397
    assert list(scores["model"]) == ["v10"]
    assert scores["bilinear"]["v10"]["mae"] == pytest.approx(float(abs(gfs - wrf).mean()), rel=1e-4)

    prediction = kmcast.Downscaler.load(folder / "I597500_E184").predict(
        folder / "dataset/GFS_all_spinup.nc", members=1
    )
    difference = prediction.v10[0, -2:].values - gfs.values
    assert -33.123 < difference.min() < difference.max() < 57.771
    each_field = np.sqrt(np.square(prediction.v10[0, -2:].values - wrf.values).mean(axis=(1, 2)))
    assert scores["model"]["v10"]["mean_field_rmse"] == pytest.approx(each_field.mean(), rel=1e-2)


def test_training_continues_from_the_checkpoint_and_its_optimizer(run, folder):
    assert "597,500" in run(USE, "output_dir=more", fails=True, cwd=folder)
    run(USE, "train.n_iter=597502", "output_dir=more", cwd=folder)
    model, before = load_model(folder / "more/model"), PublishedCheckpoint(folder / "I597500_E184").weights
    assert (model.record["steps"], model.method.name) == (597_502, "published")
    # A fresh Adam would move every weight by 1e-4 a step; the stored second moments of 1 damp that.
    assert 0 < np.abs(model.weights["after.conv1.weight"] - before["after.conv1.weight"]).mean() < 1e-5
    assert load_checkpoint(folder / "more/checkpoint.safetensors").arrays["adam"]["first.weight.moment2"].min() > 0.99


def test_weights_that_do_not_fit_and_physical_input_are_refused(run, folder, region):
    assert "do not fit" in run("mode=eval", USE, "model.unet.res_blocks=1", fails=True, cwd=folder)
    assert "gfs_u_range" in run("mode=predict", USE, f"predict.input={region.coarse}", fails=True, cwd=folder)


def test_the_published_recipe_trains_on_v_and_samples_ancestrally(run, tmp_path):
    write_data(tmp_path)
    small = ["model.unet.inner_channel=8", "model.unet.channel_multiplier=[1,2]", "train.n_iter=3"]
    assert "the target is v alone" in run(*small, "output_dir=paper", cwd=tmp_path)
    assert load_model(tmp_path / "paper/model").task.inputs == ["u10_scaled", "v10"]
    assert "10 samples to train on, 0 for validation" in run("experiment=published", *small, cwd=tmp_path)
    task = load_model(tmp_path / "outputs/model").task
    assert (task.residual_offset.item(), task.residual_scale.item()) == pytest.approx((-33.122757, 90.893357))
    run(
        "experiment=published",
        "mode=eval",
        "model.beta_schedule.eval.n_timestep=30",
        "speed.engine=paddle",
        cwd=tmp_path,
    )
    assert '"Network evaluations per member": 30' in json.dumps(
        json.loads((tmp_path / "outputs/scores.json").read_text())
    )


class Trap:
    def __reduce__(self):
        return os.mkdir, ("trapped",)


@pytest.mark.parametrize(
    "content", [pickle.dumps({"x": Trap()}), pickle.dumps({"x": np.array([None])}), b"<html>", b""]
)
def test_a_checkpoint_can_hold_arrays_of_numbers_and_nothing_else(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x_gen.pdparams").write_bytes(content)
    with pytest.raises(kmcast.KMCastError, match="not a readable checkpoint"):
        PublishedCheckpoint(tmp_path / "x")
    assert not (tmp_path / "trapped").exists()
