"""`mode=correct` and the comparison of climates, on the simulated climate model and on real files."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import kmcast
from kmcast.core.config.defaults import default_config
from kmcast.data.correction import corrector
from kmcast.modes import correct as correct_mode

FITTED = {"historical_years": [2021, 2026], "reference_years": [2021, 2026]}


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("climate")
    size = "simulate.height=16 simulate.width=16 simulate.samples=2 simulate.climate_years=20"
    run("mode=simulate", *size.split(), "output_dir=.", cwd=folder)
    run(
        *["mode=correct", "correct.input=data/climate_model.nc", "correct.reference=data/climate_reference.nc"],
        *(f"correct.{key}={value}" for key, value in FITTED.items()),
        "output_dir=.",
        cwd=folder,
    )
    return folder


def correct(folder, box=None, **options):
    config = default_config()
    paths = {"input": folder / "data/climate_model.nc", "reference": folder / "data/climate_reference.nc"}
    config.correct = replace(config.correct, **(paths | FITTED | {"output": folder / "other.nc"} | options))
    config.region.box = box
    correct_mode.run(config)
    return xr.load_dataset(config.correct.output)


def test_correction_removes_the_bias_of_held_out_years_and_keeps_the_trend(run, folder):
    files = ["verify.forecast=corrected.nc", "verify.truth=data/climate_reference.nc"]
    files += ["verify.compare={raw:data/climate_model.nc}", "output_dir=scores"]
    run("mode=verify", "verify.paired=false", "verify.years=[2027,2040]", *files, cwd=folder)
    scores = json.loads((folder / "scores/scores.json").read_text())["grid"]
    for name in ("u10", "v10", "speed"):
        assert scores["raw"][name]["removed_by_model"] > 0.8
    for name, built_in in (("u10", -0.3), ("v10", -0.15)):
        assert scores["model"][name]["trend"] == pytest.approx(scores["raw"][name]["trend"], rel=0.1)
        assert scores["model"][name]["trend"] == pytest.approx(built_in, rel=0.2)
    assert scores["model"]["speed"]["direction_distance"] < 0.3 * scores["raw"]["speed"]["direction_distance"]
    assert "The data are simulated" in (folder / "scores/report.html").read_text()


def test_the_output_has_the_models_dates_on_the_references_grid(folder):
    output, model, reference = (
        kmcast.open_fields(folder / name) for name in ("corrected.nc", "data/climate_model.nc", "data/coarse.nc")
    )
    assert (output["time"].values == model["time"].values).all() and str(output["time"].values[59])[:10] == "2021-02-30"
    assert output["lat"].equals(reference["lat"]) and output.attrs["kmcast_daily_means"] == 1


def test_tiles_and_a_box_change_no_value(folder, monkeypatch):
    monkeypatch.setattr(corrector, "_TILE_VALUES", 50_000)
    monkeypatch.setattr(corrector, "_FIELD_VALUES", 10_000)
    part, whole = correct(folder, [-40.1, -39.9, 19.9, 20.1]), xr.load_dataset(folder / "corrected.nc")
    assert part["u10"].shape == (7200, 3, 3)
    # Rounding may swap the ranks of two near values.
    np.testing.assert_allclose(part["u10"], whole["u10"].sel(lat=part["lat"], lon=part["lon"]), atol=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference_years": [2021, 2021]}, "too short"),
        ({"historical_years": [1990, 2000]}, "covers 2021 to 2040"),
        ({"historical_years": None}, "Say which"),
        ({"box": [10, 12, 40, 42]}, "lies outside"),
    ],
)
def test_bad_corrections_are_refused(folder, options, cause):
    with pytest.raises(kmcast.KMCastError, match=cause):
        correct(folder, **options)


def test_an_input_is_never_replaced(folder):
    with pytest.raises(kmcast.KMCastError, match="one of the inputs"):
        correct(folder, output=folder / "data/climate_model.nc")


def test_real_monthly_cmip_files_are_compared_but_too_short_to_correct(shared, folder):
    paths = str(shared / "data/formats/cmip/?as_rect*")
    fields = kmcast.open_fields(paths)
    scores = kmcast.verify(fields.assign(u10=fields["u10"] + 1), paths, paired=False)["grid"]["model"]
    assert scores["u10"]["quantile_error"] == pytest.approx(1) and scores["v10"]["quantile_error"] == 0
    with pytest.raises(kmcast.KMCastError, match="too short"):
        correct(folder, input=paths, historical=paths, historical_years=None)


def days(seed, years, calendar="standard", shift=0.0):
    times = xr.date_range("2001-01-01T12", f"{2000 + years}-12-30T12", calendar=calendar)
    wind = np.random.default_rng(seed).normal(shift, 3, (2, len(times), 2, 2)).astype("f4")
    variables = {name: (("time", "lat", "lon"), values) for name, values in zip(("u10", "v10"), wind, strict=True)}
    return xr.Dataset(variables, {"time": times, "lat": [10.0, 11.0], "lon": [20.0, 21.0]})


def test_climate_scores_against_scipy():
    forecast, truth = days(0, 12, "360_day", shift=1), days(1, 11)
    own = kmcast.verify(forecast, truth, paired=False)["grid"]["model"]["u10"]
    columns = [each["u10"].values.reshape(-1, 4).T for each in (forecast, truth)]
    assert own["quantile_error"] == pytest.approx(np.mean(list(map(stats.wasserstein_distance, *columns))), rel=0.02)
    annual = forecast["u10"].groupby("time.year").mean(...)
    line = stats.linregress(annual["year"] / 10, annual)
    np.testing.assert_allclose([own["trend"], own["trend_margin"]], [line.slope, 2.228 * line.stderr], atol=1e-4)
    assert own["by"]["month"]["2"]["mean"] == pytest.approx(
        forecast["u10"].groupby("time.month").mean(...).values[1], abs=1e-5
    )
    assert "trend" not in kmcast.verify(days(0, 3), truth, paired=False)["grid"]["model"]["u10"]


def test_a_360_day_climate_against_hourly_stations_of_other_years(tmp_path):
    times = pd.date_range("1990-01-01", "1990-12-31T23", freq="h")
    swing = 5 * np.cos(2 * np.pi * times.hour / 24)
    table = pd.DataFrame({"station": "<b>", "time": times, "lat": 10.1, "lon": 20.9, "u10": 2 + swing, "v10": 0.0})
    forecast = days(0, 2, "360_day")
    scores = kmcast.verify(forecast, stations=table.iloc[108:], paired=False, output_dir=tmp_path)["stations"]
    assert scores["observed"]["speed"]["mean"] == pytest.approx(2)  # the speed of the daily mean wind
    assert scores["model"]["u10"]["bias"] == pytest.approx(forecast["u10"].values[:, 0, 1].mean() - 2, abs=0.01)
    assert "Against the stations" in (tmp_path / "report.html").read_text()
