"""Full disks, damaged and hostile files, stale caches, and sizes past the limits."""

import json
import resource
import shutil

import numpy as np
import pytest
import xarray as xr

import kmcast
from kmcast.model.store import load_model, save_model
from kmcast.model.training.checkpoint import load_checkpoint


def contents(folder):
    return {path: path.read_bytes() for path in [*folder.glob("checkpoint*"), *folder.glob("model/*")]}


@pytest.fixture
def copied(region, trained, tmp_path):
    """The finished run, and the options that train it a little further."""
    folder = shutil.copytree(trained.folder, tmp_path / "run")
    return folder, [*region.tiny, f"output_dir={folder}", "train.n_iter=204"]


def test_a_full_disk_leaves_the_last_checkpoint_and_model(run, region, tmp_path):
    options = [*region.tiny, "model.unet.inner_channel=64", "datasets.train.data_len=8", f"output_dir={tmp_path}"]
    run(*options, "train.n_iter=2")
    before = contents(tmp_path)
    for room, place in ((4_000_000, "checkpoint.safetensors"), (10_000, str(tmp_path))):
        message = run(*options, "train.n_iter=4", fails=True, limits={resource.RLIMIT_FSIZE: room})
        assert f"{place} could not be written" in message
        assert contents(tmp_path) == before
        assert not list(tmp_path.glob(".*partial"))


def test_a_disk_that_fills_under_the_curves_ends_the_run(start, wait_for, region, tmp_path):
    with start(
        *region.tiny, "train.print_freq=1", "train.save_checkpoint_freq=100000", f"output_dir={tmp_path}"
    ) as job:
        wait_for(lambda: sum(path.stat().st_size for path in tmp_path.glob("tensorboard/*")) > 500, job)
        resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (500, 500))
        assert "tensorboard could not be written" in job.communicate(timeout=120)[0]


def test_a_full_disk_leaves_the_earlier_prediction(run, region, trained, tmp_path):
    options = [
        "mode=predict",
        trained.use,
        f"predict.input={region.coarse}",
        "predict.steps=1",
        f"output_dir={tmp_path}",
    ]
    run(*options, "predict.members=1")
    before = (tmp_path / "prediction.nc").read_bytes()
    assert "disk has room" in run(
        *options, "predict.members=2", fails=True, limits={resource.RLIMIT_FSIZE: len(before)}
    )
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"prediction.nc": before}


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-4] + b"oops", lambda _: b""]
)
def test_a_damaged_checkpoint_is_named(trained, tmp_path, damage):
    (tmp_path / "bad.safetensors").write_bytes(damage((trained.folder / "checkpoint.safetensors").read_bytes()))
    with pytest.raises(kmcast.KMCastError, match="bad.safetensors is damaged"):
        load_checkpoint(tmp_path / "bad.safetensors")


def test_two_checkpoints_are_kept_with_the_best_weights_and_the_older_stands_in(run, copied):
    folder, options = copied
    best = load_checkpoint(folder / "checkpoint.safetensors").arrays["best"]
    run(*options, "train.save_checkpoint_freq=1")
    assert sorted(path.name for path in folder.glob("checkpoint*")) == [
        f"checkpoint{part}.safetensors" for part in (".previous", "")
    ]
    last = load_checkpoint(folder / "checkpoint.safetensors")
    assert last.progress.best_step > 200 or np.array_equal(last.arrays["best"]["last.weight"], best["last.weight"])

    (folder / "checkpoint.safetensors").write_bytes(b"cut")
    log = run(*options, "train.n_iter=206")
    assert "checkpoint.safetensors is damaged" in log
    assert "Resuming from step 204" in log
    assert (folder / "checkpoint.damaged").read_bytes() == b"cut"


def test_a_loss_that_is_not_finite_never_replaces_a_checkpoint(run, region, tmp_path):
    options = [*region.tiny, "train.optimizer.lr=1e6", "train.optimizer.decay=false", "train.save_checkpoint_freq=1"]
    message = run(*options, "train.n_iter=60", "datasets.validation_samples=0", f"output_dir={tmp_path}", fails=True)
    assert "diverged" in message
    assert not (tmp_path / "model").exists()
    saved = load_checkpoint(tmp_path / "checkpoint.safetensors")
    assert f"by step {saved.progress.step + 1}:" in message
    assert all(np.isfinite(array).all() for group in saved.arrays.values() for array in group.values())


def test_the_cache_serves_neither_another_models_graph_nor_a_damaged_one(region, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("KMCAST_CACHE", str(tmp_path / "cache"))
    folder, one = shutil.copytree(trained.model, tmp_path / "model"), kmcast.open_fields(region.coarse).isel(sample=[0])

    def predicted(engine):
        return kmcast.Downscaler.load(folder, engine=engine).predict(one, members=1, steps=1).u10

    before, model = predicted("onnx"), load_model(folder)
    (graph,) = (tmp_path / "cache").rglob("*.onnx")
    graph.write_bytes(graph.read_bytes()[:-999])
    np.testing.assert_array_equal(predicted("onnx"), before)
    model.weights["last.bias"] = model.weights["last.bias"] + 1
    save_model(model, folder)
    np.testing.assert_allclose(predicted("onnx"), predicted("paddle"), atol=1e-3)
    assert np.abs(predicted("onnx") - before).mean() > 0.1


def edited(trained, folder, edit):
    card = shutil.copytree(trained.model, folder) / "model.json"
    edit(content := json.loads(card.read_text()))
    card.write_text(json.dumps(content))
    return folder


def test_a_model_cannot_choose_where_training_reads_or_writes(run, region, trained, tmp_path):
    def redirect(card):
        card["record"]["settings"] |= {"output_dir": str(tmp_path / "elsewhere"), "datasets.analysis_path": "../secret"}
        card["sha256"]["../outside"] = ""

    model = edited(trained, tmp_path / "given", redirect)
    run(f"eval.pretrained_model_path={model}", *region.data, "train.n_iter=1", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["given", "outputs"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda card: card["method"].update(name="os.system"), "damaged"),
        (lambda card: card["architecture"].update(kind="subprocess"), "damaged"),
        (lambda card: card["architecture"].update(inputs=10**12), "damaged"),
        (lambda card: card["architecture"]["unet"].update(inner_channel=10**6), "out of range"),
        (lambda card: card["method"].update(steps=10**12), "out of range"),
        (lambda card: card.update(format_version=2), "Upgrade"),
    ],
)
def test_an_altered_model_is_refused_before_it_is_built(trained, tmp_path, edit, words):
    with pytest.raises(kmcast.KMCastError, match=words):
        kmcast.Downscaler.load(edited(trained, tmp_path / "model", edit))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["predict.members=1001"], "1,000"),
        (["predict.steps=10001"], "10,000"),
        (["model.unet.inner_channel=1024"], "2,048"),
        (["datasets.ds_wrf_path=vast.nc"], "4,194,304"),
        (["datasets.ds_wrf_path=large.nc", "datasets.train.batch_size=4096"], "16,777,216"),
    ],
)
def test_sizes_past_the_limits_are_refused_in_little_memory_and_time(run, tmp_path, options, words):
    import netCDF4

    for name, side in (("vast", 60_000), ("large", 300)):
        with netCDF4.Dataset(tmp_path / f"{name}.nc", "w") as file:  # the winds are never written, so it stays small
            for axis, values in {
                "time": np.arange(9),
                "lat": np.linspace(0, 9, side),
                "lon": np.linspace(0, 9, side),
            }.items():
                file.createDimension(axis, len(values))
                file.createVariable(axis, "f8", axis)[:] = values
            file["time"].units = "days since 2020-01-01"
            for wind in ("u10", "v10"):
                file.createVariable(wind, "f4", ("time", "lat", "lon"), zlib=True).units = "m s-1"
    limits = {resource.RLIMIT_DATA: 2**30, resource.RLIMIT_CPU: 20}
    assert words in run("datasets.ds_gfs_path=null", *options, fails=True, cwd=tmp_path, limits=limits)


def test_a_result_too_large_for_memory_is_refused_from_python(region, trained):
    one = xr.load_dataset(region.coarse).isel(time=0, drop=True)
    endless = one.expand_dims(time=xr.date_range("2000", periods=500_000, freq="3h"))
    with pytest.raises(kmcast.KMCastError, match="stream to a file"):
        kmcast.Downscaler.load(trained.model).predict(endless, members=1000)
