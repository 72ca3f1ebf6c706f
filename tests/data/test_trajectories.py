"""Ensembles by member, start and lead: reading, matching the truth, and writing them back."""

import logging

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import kmcast
from kmcast import KMCastError, open_fields
from kmcast.core.config.reading import ReadOptions
from kmcast.core.grid import Grid
from kmcast.data.ensembles.trajectories import Trajectories, Truth
from kmcast.data.writing.writer import assemble, write

OPTIONS, DAY = ReadOptions(), 86_400
STARTS = pd.date_range("2020-01-01", periods=5, freq="2D")
PLANE = {"lat": [10.0, 11, 12], "lon": [0.0, 1, 2, 3]}
VALUES = np.random.default_rng(0).normal(280, 3, (3, 5, 4, 3, 4)).astype(np.float32)


def ensemble(name="t2m", units="K"):
    leads = ("lead", [1, 2, 3, 4], {"units": "days"})
    coords = {"member": ["c", "a", "b"], "start": STARTS, "lead": leads, **PLANE}
    return xr.Dataset({name: (tuple(coords), VALUES.copy(), {"units": units})}, coords)


def truth(name="t2m", units="K", days=13):
    """Its value is 270 plus the day of the month."""
    values = np.broadcast_to(271.0 + np.arange(days)[:, None, None], (days, 3, 4))
    coords = {"time": pd.date_range("2020-01-01", periods=days), **PLANE}
    return xr.Dataset({name: (tuple(coords), values, {"units": units})}, coords)


def everything(forecast):
    return forecast.values(np.arange(len(forecast.members)), np.arange(len(forecast.starts)))


@pytest.fixture
def saved(tmp_path):
    def save(dataset, **how):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.nc"
        dataset.to_netcdf(path, **how)
        return path

    return save


@pytest.fixture(params=["file", "memory"])
def give(request, saved):
    return saved if request.param == "file" else lambda dataset: dataset


@pytest.mark.parametrize("order", [("member", ...), ("start", "member", ...), ("lon", "lead", "member", ...)])
def test_any_members_and_starts_in_any_stored_order(give, order):
    forecast = Trajectories.open(give(ensemble().transpose(*order)), OPTIONS)
    assert forecast.members.tolist() == ["c", "a", "b"]
    assert (forecast.leads / DAY).tolist() == [1, 2, 3, 4]
    for members, starts in (([0, 1, 2], [0, 1, 2, 3, 4]), ([2, 0], [4, 1, 2, 1]), ([1], [3]), ([1], [])):
        values = forecast.values(np.array(members), np.array(starts, int))
        assert values.dtype == np.float32
        np.testing.assert_array_equal(values[:, :, :, 0], VALUES[members][:, starts])


def test_members_and_leads_that_some_files_lack_are_nan(saved, caplog):
    whole = ensemble()
    files = [saved(whole.isel(start=[0, 1, 2, 3])), saved(whole.isel(start=[4], member=[0, 2], lead=[0, 1]))]
    forecast, expected = Trajectories.open(files, OPTIONS), VALUES.copy()
    expected[1, 4] = expected[:, 4, 2:] = np.nan
    np.testing.assert_array_equal(everything(forecast)[:, :, :, 0], expected)
    assert (forecast.positions[4] < 0).tolist() == [False, False, True, True]
    assert "1 of 3 members are missing" in caplog.text


def test_one_labelled_member_and_one_start(give):
    forecast = Trajectories.open(give(ensemble().isel(member=1, start=2)), OPTIONS)
    assert forecast.members.tolist() == ["a"]
    np.testing.assert_array_equal(everything(forecast)[0, 0, :, 0], VALUES[1, 2])


def test_text_labels_in_a_classic_file(saved):
    assert Trajectories.open(saved(ensemble(), format="NETCDF3_64BIT"), OPTIONS).members.tolist() == ["c", "a", "b"]


def test_known_variables_come_in_our_units(give):
    celsius = ensemble(units="degC")
    celsius.t2m.values -= 273.15
    forecast = Trajectories.open(give(celsius), OPTIONS, ["T2M"])
    np.testing.assert_allclose(everything(forecast)[:, :, :, 0], VALUES, atol=1e-4)
    assert forecast.data.t2m.units == "K"


def test_what_is_not_an_ensemble_forecast_is_refused(give):
    point = ensemble().isel(lat=0, lon=0, start=[0])
    for dataset, cause in (
        (ensemble().isel(member=0, drop=True), "no members"),
        (truth().expand_dims(member=[1, 2]), "no forecast starts"),
        (point.isel(member=[0] * 1001).assign_coords(member=np.arange(1001)), "1,001 members"),
        (
            point.isel(lead=[0] * 1001).assign_coords(lead=np.arange(1001).astype("m8[h]").astype("m8[ns]")),
            "1,001 leads",
        ),
    ):
        with pytest.raises(KMCastError, match=cause):
            Trajectories.open(give(dataset), OPTIONS)


def test_duplicates_are_refused_or_counted(saved, caplog):
    members, starts = (ensemble().isel({dim: [0, 1, 1]}) for dim in ("member", "start"))
    for given in (members, saved(members), starts):
        with pytest.raises(KMCastError, match="duplicate"):
            Trajectories.open(given, OPTIONS)
    assert len(Trajectories.open(saved(starts), OPTIONS).starts) == 2 and "4 times have duplicates" in caplog.text


def test_conforming_to_a_model(give, caplog):
    forecast = Trajectories.open(give(ensemble("TP", "mm").isel(lead=[0, 2])), OPTIONS)
    grid, leads = Grid(np.array([12.0, 11]), np.array([1.0, 2])), DAY * np.arange(1, 5)
    fitted = forecast.conformed(grid, leads, ["tp"])
    assert fitted.variables == ["TP"] and "lacks 2 of the model's 4 leads" in caplog.text
    values = everything(fitted)
    np.testing.assert_array_equal(values[:, :, ::2, 0], VALUES[:, :, ::2, 2:0:-1, 1:3])
    assert np.isnan(values[:, :, 1::2]).all()
    written = assemble(fitted.frame({}), [fitted.piece(values, slice(None), slice(None))])
    np.testing.assert_array_equal(written.TP, values[:, :, ::2, 0])
    for arguments, cause in (
        ((grid, leads[:2], ["tp"]), "does not know: 3 d"),
        ((Grid(grid.lat + 0.5, grid.lon), leads, ["tp"]), "not on the model's grid"),
        ((Grid.nowhere(), leads, ["tp"]), "a point without a position"),
        ((grid, leads, ["t2m"]), "has no t2m; its variables are TP"),
    ):
        with pytest.raises(KMCastError, match=cause):
            forecast.conformed(*arguments)


def test_the_truth_is_matched_by_valid_time_and_gaps_are_counted(give, caplog):
    forecast = Trajectories.open(ensemble("TP", "mm"), OPTIONS)
    observed = truth("tp", "mm", days=11).assign(t2m=truth(days=11).t2m)
    matched = Truth.open(give(observed.isel(lat=[2, 1, 0])), OPTIONS, forecast)
    day = STARTS.day.values[:, None] + np.arange(1, 5)
    assert matched.variables == ["TP"] and "2 of 20 forecasts have no truth" in caplog.text
    np.testing.assert_array_equal(matched.covered, day <= 11)
    np.testing.assert_array_equal(matched.values(np.arange(5))[:, :, 0, 0, 0], np.where(day <= 11, 270 + day, np.nan))


def test_a_truth_of_forecasts_serves_its_shortest_lead(give):
    forecast = Trajectories.open(ensemble(), OPTIONS)
    matched = Truth.open(give(ensemble().isel(member=0, drop=True)), OPTIONS, forecast)
    np.testing.assert_array_equal(matched.values(np.array([0]))[0, :, 0], VALUES[0, [0, 0, 1, 1], [0, 1, 0, 1]])


def test_a_truth_that_does_not_fit_is_refused(give):
    forecast = Trajectories.open(ensemble("tp", "mm"), OPTIONS)
    for dataset, cause in (
        (truth("tp", "mm", days=1), "covers none of the forecasts"),
        (truth("tp", "m"), "in 'm', and the ensemble in 'mm'"),
        (truth("rain", "mm"), "has no tp; its variables are rain.*names.tp"),
        (truth("tp", "mm").assign_coords(lat=[1.0, 2, 3]), "another grid"),
        (ensemble("tp", "mm"), "3 members"),
    ):
        with pytest.raises(KMCastError, match=cause):
            Truth.open(give(dataset), OPTIONS, forecast)
    assert Truth.open(give(truth("rain", "mm")), ReadOptions(names={"tp": "rain"}), forecast).variables == ["tp"]


def curvilinear(dataset):
    lon, lat = np.meshgrid(dataset.lon, dataset.lat)
    bare = dataset.drop_vars(["lat", "lon"]).rename(lat="y", lon="x")
    return bare.assign_coords(lat=(("y", "x"), lat), lon=(("y", "x"), lon))


def in_360_days(dataset):
    dim = "start" if "start" in dataset.dims else "time"
    return dataset.convert_calendar("360_day", dim=dim, align_on="date")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("t2m", curvilinear),
        ("tp", in_360_days),
        ("t2m", lambda dataset: dataset.isel(lat=1, lon=2)),
        ("t2m", lambda dataset: dataset.isel(lat=[1], lon=[2])),
        ("index", lambda dataset: dataset.isel(lat=1, lon=2, drop=True)),
    ],
)
def test_what_is_written_opens_again_and_is_scored(saved, tmp_path, name, change):
    forecast, observed = Trajectories.open(saved(change(ensemble(name))), OPTIONS), change(truth(name))
    values = everything(forecast)
    values[1, 2, 3] = np.nan
    pieces = [forecast.piece(values[at : at + 1], slice(at, at + 1), slice(None)) for at in range(3)]
    write(tmp_path / "out.nc", forecast.frame({"kmcast_seed": 1}), pieces)
    in_memory = assemble(forecast.frame({}), pieces)
    assert in_memory[name].ndim == (3 if forecast.grid.is_point else 5)
    errors = values.mean(axis=0) - Truth.open(observed, OPTIONS, forecast).values(np.arange(5))
    for result, true in ((tmp_path / "out.nc", saved(observed)), (in_memory, observed)):
        again = Trajectories.open(result, OPTIONS)
        np.testing.assert_array_equal(everything(again), values)
        for part in ("members", "starts", "leads", "calendar"):
            np.testing.assert_array_equal(getattr(again, part), getattr(forecast, part))
        np.testing.assert_array_equal(again.grid.points, forecast.grid.points)
        assert bool(again.data.attrs.get("placeholder_grid")) == (name == "index")
        scores = kmcast.verify(result, true)["grid"]["model"][name]
        assert scores["mae"] == pytest.approx(np.nanmean(np.abs(errors)), rel=1e-4)


def test_a_prediction_with_ragged_runs(shared, give):
    runs = open_fields(shared / "data/taiwan/runs.nc", ["t2m"]).isel(y=slice(5), x=slice(4)).load()
    prediction = runs.assign(t2m=runs.t2m.expand_dims(member=[0, 1]))
    forecast = Trajectories.open(give(prediction), OPTIONS)
    assert forecast.positions.shape == (16, 15) and (forecast.positions >= 0).sum() == 179
    np.testing.assert_array_equal(np.isfinite(everything(forecast)).all(axis=(0, 3, 4, 5)), forecast.positions >= 0)
    assert "terrain" in forecast.frame({})


@pytest.mark.parametrize("opening", [lambda path: path, lambda path: xr.load_dataset(path, decode_timedelta=False)])
def test_the_subx_hindcasts_score_as_published(shared, caplog, opening):
    hindcasts, observed = (opening(next(shared.glob(f"data/subx/{stem}*"))) for stem in ("GMAO", "RMM1"))
    forecast = Trajectories.open(hindcasts, OPTIONS)
    with caplog.at_level(logging.INFO):
        assert Truth.open(observed, OPTIONS, forecast).variables == ["RMM1"]
    assert forecast.positions.shape == (510, 45) and "paired by UTC day" in caplog.text
    late = forecast.data.isel(sample=forecast.data.forecast_reference_time.dt.year.values >= 2012)
    scores = kmcast.verify(late, observed)["grid"]["model"]["RMM1"]
    assert scores["crps"] == pytest.approx(0.559, abs=5e-4)
    assert scores["spread_skill"] == pytest.approx(0.70, abs=5e-3)
