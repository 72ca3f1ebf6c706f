import numpy as np
import pytest
import xarray as xr

from kmcast.data.correction.mapping import QuantileMap, windows


@pytest.fixture(scope="module")
def samples():
    random = np.random.default_rng(0)
    return random.gamma(4, 1.5, (2, 900)), random.normal(3, 2, (2, 900)), random.normal(4, 2.6, (2, 900))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["EmpiricalQuantileMapping", "QuantileDeltaMapping"])
def test_agrees_with_xsdba(samples, method):
    import xsdba

    times = xr.date_range("2001-01-01", periods=900, calendar="360_day")
    reference, historical, future = (
        xr.DataArray(values, {"time": times}, ("point", "time"), attrs={"units": "m s-1"}) for values in samples
    )
    trained = getattr(xsdba, method).train(reference, historical, nquantiles=50, kind="+", group="time")
    expected = trained.adjust(future, interp="linear", extrapolation="constant").transpose("point", "time")
    mapping = QuantileMap.fit(samples[1], samples[0], 50)
    years = times.year
    found = mapping.empirical(samples[2]) if "Empirical" in method else mapping.delta(samples[2], years, 30, False)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_new_extreme_keeps_its_distance_from_the_last_quantile(samples):
    mapping = QuantileMap.fit(samples[1], samples[0], 50)
    np.testing.assert_allclose(np.diff(mapping.empirical(np.array([[20.0, 30.0]] * 2))), 10)


def test_delta_mapping_keeps_a_trend_that_empirical_mapping_doubles():
    random, years = np.random.default_rng(1), np.repeat(np.arange(70), 90)
    mapping = QuantileMap.fit(random.normal(0, 1, (1, 9000)), random.normal(2, 2, (1, 9000)), 50)
    run = random.normal(0, 1, (1, len(years))) + 0.02 * (years - 35)
    raw, delta, empirical = (
        np.polyfit(years, values[0], 1)[0]
        for values in (run, mapping.delta(run, years, 30, True), mapping.empirical(run))
    )
    assert delta == pytest.approx(raw, rel=0.03)
    assert empirical == pytest.approx(2 * raw, rel=0.1)


def test_equal_values_stay_equal(samples):
    packed = samples[2].round()
    mapped = QuantileMap.fit(samples[1], samples[0], 50).delta(packed, np.zeros(900, int), 30, True)
    assert len(np.unique(mapped[0])) == len(np.unique(packed[0]))


@pytest.mark.parametrize("count", [1, 30, 31, 95])
def test_windows_hold_each_year_once(count):
    own, around = np.array(list(windows(np.arange(count), 30))).swapaxes(0, 1)
    assert (own.sum(axis=0) == 1).all() and (around >= own).all() and (around.sum(axis=1) == min(count, 30)).all()
