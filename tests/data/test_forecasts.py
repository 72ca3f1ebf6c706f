import numpy as np
import pytest
import xarray as xr

from kmcast import KMCastError
from kmcast.data.forecasts import analysis_positions, interpolated, shifted
from kmcast.data.pairs import Fields

HOUR, ZERO = np.timedelta64(1, "h"), np.datetime64("2024-01-01", "ns")


def fields(valid, starts=None):
    values = np.random.default_rng(0).normal(290, 5, (len(valid), 2, 3)).astype("f")
    coords = {"time": ("sample", ZERO + HOUR * np.array(valid)), "lat": [20.0, 21], "lon": [100.0, 101, 102]}
    if starts is not None:
        coords["forecast_reference_time"] = "sample", ZERO + HOUR * np.array(starts)
    return Fields(xr.Dataset({"t2m": (("sample", "lat", "lon"), values)}, coords), "runs")


def hours(given, name="time"):
    return ((given.data[name].values - ZERO) // HOUR).tolist()


def test_interpolation_is_linear_within_a_run_and_leaves_long_gaps():
    given = fields([6, 0, 3, 3, 9, 6, 30], starts=[0, 0, 0, 3, 3, 3, 3])
    result = interpolated(given, 3600)
    assert hours(result) == [*range(7), *range(3, 10), 30]
    assert hours(result, "forecast_reference_time") == [0] * 7 + [3] * 8
    series = given.data.t2m.values[:, 1, 2]
    wanted = [
        *np.interp(range(7), [0, 3, 6], series[[1, 2, 0]]),
        *np.interp(range(3, 10), [3, 6, 9], series[[3, 5, 4]]),
    ]
    np.testing.assert_allclose(result.data.t2m[:, 1, 2], [*wanted, series[6]], rtol=1e-6)


def test_interpolation_never_blends_two_runs_or_makes_forecasts_of_analyses():
    assert hours(interpolated(fields([6, 12], starts=[0, 6]), 3600)) == [6, 12]
    analyses = interpolated(fields([0, 6], starts=[0, 6]), 3 * 3600)
    assert (hours(analyses), "forecast_reference_time" in analyses.data.coords) == ([0, 3, 6], False)


def test_a_shift_turns_leads_13_to_84_into_1_to_72():
    given = fields(range(85), starts=[0] * 85)
    result = shifted(given, 12 * 3600)
    assert (hours(result), set(hours(result, "forecast_reference_time"))) == (list(range(13, 85)), {12})
    np.testing.assert_array_equal(result.data.t2m, given.data.t2m[13:])
    with pytest.raises(KMCastError, match="needs forecasts"):
        shifted(fields([0, 1]), 3600)


@pytest.mark.parametrize("seed", range(10))
def test_the_analysis_is_the_last_one_that_is_not_after_the_runs_start(seed):
    rng, delay = np.random.default_rng(seed), 12 * (seed % 2)
    starts, held = rng.integers(0, 200, 40), rng.permutation(220)[:50]
    forecasts = fields(starts + rng.integers(13, 80, 40), starts)
    found = analysis_positions(shifted(forecasts, 3600 * delay), fields(held), 3600 * delay)
    wanted = [max((hour for hour in held if start - 6 <= hour <= start), default=None) for start in starts]
    assert [held[position] if position >= 0 else None for position in found] == wanted


def test_among_runs_the_analysis_is_the_shortest_lead():
    runs = fields([12, 12, 12, 18], starts=[0, 12, 6, 12])
    assert analysis_positions(fields([24], starts=[12]), runs, 0).tolist() == [1]
