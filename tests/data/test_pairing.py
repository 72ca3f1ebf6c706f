import numpy as np
import pytest
import xarray as xr

from kmcast.core.errors import KMCastError
from kmcast.data.pairing import pair_samples, split_samples


def samples(hours, starts=None):
    def as_times(values):
        return "sample", np.datetime64("2024-01-01T00", "ns") + np.array(values) * np.timedelta64(1, "h")

    return xr.Dataset(
        coords={"time": as_times(hours)} | ({"forecast_reference_time": as_times(starts)} if starts else {})
    )


def test_forecasts_pair_by_start_and_valid_time():
    first, second = pair_samples(samples([6, 6, 12], [0, 3, 0]), samples([12, 6, 6, 9], [3, 3, 0, 0]))
    assert (first.tolist(), second.tolist()) == ([0, 1], [2, 1])


def test_every_forecast_pairs_with_the_analysis_of_its_time():
    first, second = pair_samples(samples([6, 6, 12], [0, 3, 0]), samples([12, 6]))
    assert (first.tolist(), second.tolist()) == ([0, 1, 2], [1, 1, 0])


def test_an_analysis_pairs_with_the_shortest_lead():
    assert pair_samples(samples([6]), samples([6, 6], [0, 3]))[1].tolist() == [1]


def test_runs_from_other_starts_are_refused_with_the_cause():
    with pytest.raises(KMCastError, match="none from the same forecast start"):
        pair_samples(samples([6], [0]), samples([6], [3]))


def test_daily_means_stamped_at_noon_pair_with_those_stamped_at_midnight(caplog):
    first, second = pair_samples(samples([12, 36, 60], [0, 0, 0]), samples([48, 24, 0]))
    assert (first.tolist(), second.tolist()) == ([0, 1, 2], [2, 1, 0])
    assert "paired by UTC day" in caplog.text


@pytest.mark.parametrize(
    ("forecast", "truth"),
    [
        (samples([12, 36]), samples([0, 24])),  # not forecasts
        (samples([12, 36], [0, 24]), samples([0, 24])),  # a single lead
        (samples([36, 60], [12, 12]), samples([24, 48])),  # whole days from noon
        (samples([12, 60], [0, 0]), samples([0, 24, 48])),
        (samples([12, 36], [0, 0]), samples([0, 48])),
        (samples([12, 36], [0, 0]).assign(x=((), 0, {"cell_methods": "time: point"})), samples([0, 24])),
    ],
)
def test_nothing_else_pairs_half_a_day_apart(forecast, truth):
    with pytest.raises(KMCastError, match="no common times"):
        pair_samples(forecast, truth)


@pytest.mark.parametrize("seed", range(10))
def test_a_valid_time_is_in_one_split_only_and_the_splits_follow_each_other(seed):
    seconds = np.random.default_rng(seed).integers(0, 40, 150)
    split = split_samples(seconds, None)
    assert sorted(np.concatenate([split.train, split.validation, split.held_out])) == list(range(150))
    assert seconds[split.train].max() < seconds[split.validation].min()
    assert seconds[split.validation].max() < seconds[split.held_out].min()
    assert len(split.held_out) >= 25


def test_the_papers_set_holds_out_its_last_2000():
    assert split_samples(np.arange(13_110), None).held_out.tolist() == list(range(11_110, 13_110))
