import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import scoringrules
import xarray as xr

import kmcast
from kmcast.core.config.prediction import PredictOptions
from kmcast.data.simulation.ensemble import write_ensemble


def files(ensemble, truth):
    return [f"datasets.ensemble_path={ensemble}", f"datasets.truth_path={truth}"]


@pytest.fixture(scope="module")
def hindcasts(run, tmp_path_factory):
    """Far too narrow, and with a member, a lead, a point and the first truths missing."""
    folder = tmp_path_factory.mktemp("hindcasts")
    clean, truth = write_ensemble(folder, height=5, width=7, starts=120, leads=3, members=4)
    ensemble = xr.load_dataset(clean)
    mean = ensemble.t2m.mean("member")
    values = ensemble.t2m.values = 0.3 * (ensemble.t2m - mean).values + mean.values
    values[2, ::7], values[:, 3::11, 2], values[..., 0, 0] = np.nan, np.nan, np.nan
    ensemble.to_netcdf(folder / "narrow.nc")
    xr.load_dataset(truth).isel(time=slice(4, None)).to_netcdf(folder / "late.nc")
    data = files(folder / "narrow.nc", folder / "late.nc")
    log = run("experiment=trajectory", *data, "train.n_iter=150", "train.optimizer.lr=5e-3", f"output_dir={folder}")
    return SimpleNamespace(folder=folder, data=data, log=log, ensemble=ensemble, model=kmcast.Downscaler.load(folder))


def test_noise_widens_a_narrow_ensemble_and_gaps_are_counted(run, hindcasts):
    assert "forecasts have no truth, and are masked" in hindcasts.log
    assert "values of members are missing" in hindcasts.log
    run("mode=eval", *hindcasts.data, f"output_dir={hindcasts.folder}")
    scores = {
        name: own["t2m"] for name, own in json.loads((hindcasts.folder / "scores.json").read_text())["grid"].items()
    }
    assert list(scores) == ["model", "raw", "debiased", "linear", "linear_fair"]
    assert scores["debiased"]["spread_skill"] < 0.4
    assert 0.8 < scores["model"]["spread_skill"] < 1.2
    assert scores["model"]["crps"] < 0.9 * scores["debiased"]["crps"] < 0.9 * scores["raw"]["crps"]
    assert "<html" in (hindcasts.folder / "report.html").read_text()


def test_the_file_has_every_member_by_start_and_lead_and_keeps_its_gaps(run, hindcasts):
    run("mode=predict", f"predict.input={hindcasts.folder}/narrow.nc", f"output_dir={hindcasts.folder}")
    written, given = xr.load_dataset(hindcasts.folder / "prediction.nc"), hindcasts.ensemble
    assert written.t2m.dims == ("member", "start", "lead", "lat", "lon")
    np.testing.assert_array_equal(written.t2m.isnull(), given.t2m.isnull())
    np.testing.assert_array_equal(written.time, given.time)
    np.testing.assert_array_equal(written.t2m, hindcasts.model.predict(given).t2m)


@pytest.mark.parametrize("engine", ["onnx", "paddle"])
def test_a_member_is_exactly_the_same_in_any_company(hindcasts, engine):
    model, given = kmcast.Downscaler.load(hindcasts.folder, engine=engine), hindcasts.ensemble.isel(start=slice(9))
    together = model.predict(given).t2m
    for company in ([1], [3, 1], [1, 0, 2]):
        some = model.predict(given.isel(member=company)).t2m
        np.testing.assert_array_equal(some, together.isel(member=company))
    twins = model.predict(given.isel(member=[1, 1]).assign_coords(member=["one", "other"])).t2m
    assert np.abs(twins[0] - twins[1]).mean() > 0.3


def test_leads_inform_each_other_and_an_absent_one_is_as_a_missing_one(hindcasts):
    given = hindcasts.ensemble.isel(start=[1], member=[0])
    last = given.lead == given.lead[-1]
    usual, warmer, missing = (
        hindcasts.model.predict(given.assign(t2m=given.t2m.where(~last, given.t2m + change))).t2m[:, :, :2]
        for change in (0, 3, np.nan)
    )
    assert np.abs(usual - warmer).max() > 1e-3
    np.testing.assert_array_equal(hindcasts.model.predict(given.isel(lead=[0, 1])).t2m, missing)
    with pytest.raises(kmcast.KMCastError, match="leads that the model does not know"):
        hindcasts.model.predict(given.drop_vars("time").assign_coords(lead=given.lead * 5))


def test_a_hundred_members_stream_in_the_memory_of_ten(hindcasts, tmp_path):
    peaks = []
    for size in (10, 100):
        path = write_ensemble(tmp_path / str(size), height=5, width=7, starts=20, leads=3, members=size)[0]
        prediction = hindcasts.model.prepare(path, PredictOptions(), 0)
        tracemalloc.start()
        assert sum(len(piece.variables["t2m"]) for piece in prediction.pieces()) == size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_the_ensemble_transformer_mixes_members_and_keeps_to_its_size(run, hindcasts, tmp_path):
    options = ["model.recipe=ensemble", "datasets.members=3", "train.n_iter=10", f"output_dir={tmp_path}"]
    run("experiment=trajectory", *hindcasts.data, *options)
    model, given = kmcast.Downscaler.load(tmp_path), hindcasts.ensemble.isel(start=[1, 2])
    first, second = (model.predict(given.isel(member=company)).t2m[0] for company in ([0, 1, 2], [0, 1, 3]))
    assert np.abs(first - second).max() > 1e-5
    with pytest.raises(kmcast.KMCastError, match="fitted to 3 members.*predict.any_size"):
        model.predict(given)
    insisted = model.predict(given, any_size=True)
    np.testing.assert_allclose(
        insisted.t2m, kmcast.Downscaler.load(tmp_path, engine="paddle").predict(given, any_size=True).t2m, atol=1e-3
    )
    assert "fitted to 3 members" in insisted.attrs["kmcast_warnings"]


def test_the_linear_model_scales_departures_as_derived(run, tmp_path):
    rng, starts = (
        np.random.default_rng(0),
        np.datetime64("1950-01-01", "ns") + np.arange(12_000) * np.timedelta64(1, "D"),
    )
    signal, lead = rng.standard_normal(len(starts)), [np.timedelta64(1, "D")]
    members = 5 + signal[:, None] + rng.standard_normal((4, len(starts), 1))
    given = xr.Dataset({"index": (("member", "start", "lead"), members)}, {"start": starts, "lead": lead})
    given.to_netcdf(tmp_path / "ensemble.nc")
    xr.Dataset({"INDEX": ("time", signal + rng.standard_normal(len(starts)))}, {"time": starts + lead}).to_netcdf(
        tmp_path / "truth.nc"
    )
    fair = ["experiment=trajectory", "model.recipe=linear", "model.fair=true", f"output_dir={tmp_path}"]
    fair += files(tmp_path / "ensemble.nc", tmp_path / "truth.nc")
    assert "fewer than three members" in run(*fair, "datasets.members=2", fails=True)
    run(*fair)
    result = kmcast.Downscaler.load(tmp_path).predict(given.isel(start=slice(500)))["index"].values
    members = members[:, :500]
    assert np.polyfit(members.mean(axis=0).ravel() - 5, result.mean(axis=0).ravel(), 1) == pytest.approx(
        [0.8, 0], abs=0.05
    )
    np.testing.assert_allclose(result.std(axis=0) / members.std(axis=0), np.sqrt(1.2) * 4 / np.sqrt(6), rtol=0.05)


def test_a_downscaled_ensemble_can_be_calibrated(run, region, trained, tmp_path):
    coarse = kmcast.open_fields(region.coarse)
    runs = coarse.assign_coords(forecast_reference_time=coarse.time.dt.floor("12h")).isel(sample=slice(62))
    downscaled = kmcast.Downscaler.load(trained.model).predict(runs, members=3, steps=2)
    downscaled.to_netcdf(tmp_path / "members.nc")
    run(
        "experiment=trajectory",
        *files(tmp_path / "members.nc", region.fine),
        "train.n_iter=3",
        f"output_dir={tmp_path}",
    )
    result = kmcast.Downscaler.load(tmp_path, engine="paddle").predict(downscaled)
    assert result.v10.shape == (3, 16, 4, 27, 38)
    assert np.abs(result.v10.values.reshape(3, 64, 27, 38)[:, :62] - downscaled.v10.values).mean() < 0.5


def test_real_hindcasts_beat_the_removal_of_the_bias(run, shared, tmp_path):
    ensemble, truth = (next((shared / "data/subx").glob(pattern)) for pattern in ("GMAO*", "RMM1*"))
    options = [*files(ensemble, truth), f"output_dir={tmp_path}"]
    run("experiment=trajectory", *options, "datasets.held_out_from=2012", "train.n_iter=200", "train.val_freq=200")
    run("mode=eval", *options)
    scores = {name: own["RMM1"] for name, own in json.loads((tmp_path / "scores.json").read_text())["grid"].items()}
    assert scores["raw"]["crps"] == pytest.approx(0.559, abs=1e-3)
    assert scores["model"]["crps"] < scores["debiased"]["crps"]

    result = kmcast.Downscaler.load(tmp_path).predict(ensemble).sel(start=slice("2012", None))
    observed = xr.load_dataset(truth).rmm1.dropna("time").sel(time=result.time.dt.floor("D")).values
    crps = scoringrules.crps_ensemble(observed, result.RMM1.values, m_axis=0, estimator="fair", backend="numpy")
    assert scores["model"]["crps"] == pytest.approx(crps.mean(), rel=1e-4)
