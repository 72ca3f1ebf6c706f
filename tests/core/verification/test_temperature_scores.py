"""The scores of a temperature forecast, on the grid and at stations, against brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kmcast
from kmcast.core.verification.tallies import changes

STARTS, LEADS = 3, 9  # six hours apart
POINTS = {"low": (1, 2, 50.0), "high": (4, 6, 1500.0)}


def brute_force(errors):
    errors = errors[np.isfinite(errors)]
    return {
        "bias": errors.mean(),
        "mae": abs(errors).mean(),
        "rmse": np.sqrt((errors**2).mean()),
        "within_tolerance": (abs(errors) <= 2).mean(),
        "count": errors.size,
    }


def assert_scores(found, errors):
    expected = brute_force(errors)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=2e-4)


@pytest.fixture(scope="module")
def runs(fields):
    """Overlapping runs in shuffled order, a truth with a gap, and the truth of each sample."""
    rng = np.random.default_rng(0)
    series = rng.normal(290, 15, (STARTS + LEADS, 8, 8))
    series[5, 1, 2] = np.nan
    truth = fields(t2m=series).assign(terrain=(("lat", "lon"), np.tile(250.0 * np.arange(8), (8, 1))))
    start, lead = np.divmod(rng.permutation(STARTS * LEADS), LEADS)
    true, times = truth.t2m.values[start + lead], truth.time.values
    forecast = fields(t2m=30 + 0.9 * np.nan_to_num(true, nan=290) + rng.normal(size=(3, *true.shape))).assign_coords(
        time=("sample", times[start + lead]), forecast_reference_time=("sample", times[start])
    )
    return forecast, truth, true, start, lead


@pytest.fixture(scope="module")
def folder(runs, station, tmp_path_factory):
    forecast, truth, *_ = runs
    tables = [
        station(name, truth.lat.values[row], truth.lon.values[at], truth.time.values, t2m=truth.t2m[:, row, at])
        for name, (row, at, _) in POINTS.items()
    ]
    table = pd.concat(each.assign(elevation=place[2]) for each, place in zip(tables, POINTS.values(), strict=True))
    folder = tmp_path_factory.mktemp("scores")
    kmcast.verify(forecast, truth, stations=table, chunk_samples=4, output_dir=folder)
    return folder


def daily_changes(values, start, lead):
    table = np.empty((STARTS, LEADS, *values.shape[1:]))
    table[start, lead] = values
    return table[:, 4:] - table[:, :-4]


@pytest.mark.parametrize("place", ["grid", "stations"])
def test_every_score_of_temperature(runs, folder, place):
    forecast, truth, true, start, lead = runs
    members, high = forecast.t2m.values, (truth.terrain.values >= 1000)
    if place == "stations":
        members, true, high = (each[..., [1, 4], [2, 6]] for each in (members, true, high))
    mean, own = members.mean(axis=0), json.loads((folder / "scores.json").read_text())[place]["model"]["t2m"]
    errors = mean - true
    assert_scores(own, errors)
    assert_scores(own["by"]["lead_hours"]["12"], errors[lead == 2])
    assert_scores(own["by"]["month"]["2"], errors[forecast.time.dt.month == 2])
    assert_scores(own["by"]["hour"]["6"], errors[forecast.time.dt.hour == 6])
    assert_scores(own["by"]["elevation"]["1000-2000 m"], errors[:, high])
    assert_scores(own["events"][">=308.15"], errors[true >= 308.15])
    assert_scores(own["events"]["<=273.15"], errors[true <= 273.15])
    assert_scores(own["change_errors"]["24"], daily_changes(mean, start, lead) - daily_changes(true, start, lead))

    values = members[:, np.isfinite(true)], true[np.isfinite(true)]
    edges = np.linspace(min(map(np.min, values)), max(map(np.max, values)), 101)
    ours, theirs = (np.histogram(each, edges)[0] for each in values)
    theirs = np.where(theirs == 0, np.minimum(0.5, ours / 3), theirs)
    assert own["kl_divergence"] == pytest.approx(stats.entropy(ours, theirs), rel=0.1)
    assert ("welch_distance" in own and "spectral_distance" in own) == (place == "grid")


def test_the_report_has_them_on_the_grid_and_at_stations(folder):
    for part in (folder / "report.html").read_text().split(">Stations</h2>", 1):
        for words in ("Within tolerance", "KL divergence", "truth has the event", "change over the lag"):
            assert words in part
        for group in ("Lead time, h: 12", "Month: 2", "Hour of day, UTC: 6", "Elevation: 1000-2000 m"):
            assert group in part
    assert set(pd.read_csv(folder / "scores_changes.csv").place) == {"grid", "stations"}


def test_changes_use_fewer_points_when_too_many_samples_would_wait(fields, monkeypatch):
    monkeypatch.setattr(changes, "_MOST_WAITING", 5 * 150)
    truth = fields(t2m=np.full((6, 16, 16), 280))
    drifting = truth.assign(t2m=truth.t2m + np.arange(6)[:, None, None])
    found = kmcast.verify(drifting, truth)["grid"]["model"]["t2m"]["change_errors"]["24"]
    assert found["bias"] == 4 and 2 * 128 <= found["count"] < 2 * 256
