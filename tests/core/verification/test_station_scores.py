import numpy as np
import pandas as pd
import pytest

import kmcast

approx = pytest.approx


@pytest.fixture
def plane(fields):
    """u10 is 10 × row + column, and v10 the sample's number."""
    sample, row, column = np.mgrid[:3, :4, :5]
    return lambda step="6h": fields(step, u10=10 * row + column, v10=sample)


def at_stations(forecast, table, **options):
    return kmcast.verify(forecast, stations=table, **options)["stations"]["model"]


@pytest.mark.parametrize(("method", "expected"), [("nearest", 13), ("bilinear", 15.75)])
def test_interpolation(plane, station, method, expected):
    table = station(lat=10 + 0.03 * 1.3, lon=100 + 0.03 * 2.75, u10=0.0)
    assert at_stations(plane(), table, station_interpolation=method)["u10"]["bias"] == approx(expected, abs=1e-4)


def test_the_nearest_valid_report_within_the_tolerance_is_taken(plane, station):
    times = ["2020-01-30 23:50", "2020-01-31", "2020-01-31 00:20", "2020-01-31 06:45"]
    table = station(time=times, v10=[5, np.nan, 7, 3])
    assert at_stations(plane(), table)["v10"]["bias"] == -5
    assert at_stations(plane(), table, station_tolerance_minutes=60)["v10"]["bias"] == -3.5
    local = table.assign(time=table.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Shanghai"))
    assert at_stations(plane(), local)["v10"]["bias"] == -5


def test_variable_wind_scores_speed_alone(plane, station):
    own = at_stations(plane(), station(u10=np.nan, v10=np.nan, speed=2.0))
    assert list(own) == ["speed"] and own["speed"]["bias"] == 10


def test_daily_data_meets_the_mean_wind_of_complete_days(plane, station):
    hours = pd.date_range("2020-01-31", periods=36, freq="h")
    table = station(time=hours, u10=np.where(hours.hour < 12, 5.0, -1.0), v10=0.0, speed=3.0)
    result = kmcast.verify(plane("D"), stations=table)
    own = result["stations"]["model"]
    assert (own["u10"]["count"], own["u10"]["bias"], own["speed"]["bias"]) == (1, 10, 10)
    assert "as daily means" in result["warnings"][0]
    assert at_stations(plane("D"), table, station_daily_means=False)["u10"]["bias"] == 7
    assert at_stations(plane("D"), table[hours.hour == 0])["u10"]["count"] == 2


def test_stations_off_the_grid_are_listed_and_never_snapped(plane, station):
    tables = [station(u10=1.0), station("edge", lat=9.995, u10=1.0), station("lost", lat=np.nan, u10=1.0)]
    result = kmcast.verify(plane(), stations=pd.concat([*tables, station("old", time=["1999-01-01"], u10=1.0)]))
    listed = [result["data"]["stations"][key] for key in ("scored", "outside", "without_position", "without_reports")]
    assert listed == [["A"], ["edge"], ["lost"], ["old"]] and "grid" not in result
    with pytest.raises(kmcast.KMCastError, match="outside the grid are not scored: edge"):
        kmcast.verify(plane(), stations=tables[1])
    assert "stations" not in kmcast.verify(plane(), plane(), stations=tables[1])


def test_model_coarse_input_and_fine_model_stand_side_by_side(case, station):
    forecast, truth, coarse = case
    seen = truth.isel(lat=1, lon=2)
    table = pd.concat(
        [station(name, time=seen.time.values, t2m=seen.t2m + shift) for name, shift in (("A", 1), ("B", -3))]
    )
    result = kmcast.verify(forecast, truth, coarse=coarse, stations=table, chunk_samples=5)["stations"]
    assert set(result) == {"model", "bilinear", "truth"}
    assert result["truth"]["t2m"]["mae"] == approx(2) and result["truth"]["t2m"]["by"]["station"]["B"][
        "bias"
    ] == approx(3)
    error = forecast.t2m.isel(lat=1, lon=2).mean("member") - seen.t2m - 1
    assert result["model"]["t2m"]["by"]["station"]["A"]["rmse"] == approx(float(np.sqrt((error**2).mean())), rel=1e-4)
