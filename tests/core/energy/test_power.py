import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from windpowerlib import density, power_output, wind_speed

import kmcast
from kmcast.core.config.energy import EnergyOptions
from kmcast.core.config.reading import StationOptions
from kmcast.core.energy.air import air_density, profile_factor
from kmcast.core.energy.period import Period
from kmcast.core.energy.resource import weibull
from kmcast.core.energy.within_day import speed_moments
from kmcast.core.metrics.wind import wind_rose
from kmcast.data.energy.turbines import library, open_turbine

NREL, GE = "NREL_Reference_5MW_126", "DOE_GE_1.5MW_77"
STANDARD = np.array(1.225)


def turbine(name, **options):
    return open_turbine(str(name), EnergyOptions(turbine=str(name), **options), StationOptions())


@pytest.mark.parametrize(("name", "expected", "last"), [(NREL, (1319.92, 1771.17), 5000), (GE, (556.30, 742.33), 1499)])
def test_known_powers_and_zero_outside_the_running_range(name, expected, last):
    power = turbine(name).power(np.array([0, 2, 2.99, 7.25, 8, 24.9, 25.01, 40]), STANDARD)
    np.testing.assert_allclose(power, [0, 0, 0, *expected, last, 0, 0], atol=0.1)


def test_every_curve_in_the_library_is_sound():
    for name in library():
        try:
            found = open_turbine(name, EnergyOptions(), StationOptions())
        except kmcast.KMCastError as error:
            assert "energy.rated_kw" in str(error)
            found = turbine(name, rated_kw=1000)
        power = found.power(np.arange(0, 70, 0.1), STANDARD)
        assert power.min() == power[0] == power[-1] == 0 and 0.7 < power.max() / found.rated_kw < 1.7, name


def test_agrees_with_windpowerlib():
    random, own = np.random.default_rng(0), turbine(NREL)
    speed, air = pd.Series(random.uniform(3.3, 23, 500)), pd.Series(random.uniform(0.95, 1.3, 500))
    expected = power_output.power_curve(speed, pd.Series(own.speeds), pd.Series(own.powers), air, True)
    np.testing.assert_allclose(own.power(speed.to_numpy(), air.to_numpy()), expected, atol=2)
    log, power = (profile_factor(EnergyOptions(profile=law), 10, 90, np.array(0.1)) for law in ("log", "power"))
    assert log == pytest.approx(wind_speed.logarithmic_profile(1, 10, 90, 0.1))
    assert power == pytest.approx(wind_speed.hellman(1, 10, 90))
    theirs = density.ideal_gas(98_000, 0, 90, 280 - 0.0065 * 88)
    assert air_density(np.array(0), 90, np.array(280), np.array(98_000)) == pytest.approx(theirs, rel=1e-3)


def test_density_is_that_of_the_standard_atmosphere():
    np.testing.assert_allclose(air_density(np.array([-100, 900, 2900]), 100), [1.225, 1.1116, 0.9091], atol=2e-4)


def test_weibull_recovers_its_parameters():
    known = stats.weibull_min(1.7, scale=8)
    np.testing.assert_allclose(weibull(np.array(known.mean()), np.array(known.moment(3))), (8, 1.7), rtol=1e-4)


@pytest.mark.parametrize("speed", [0, 2, 7, 24])
def test_a_day_is_averaged_over_the_rice_distribution(speed):
    rice, own = stats.rice(speed / 2, scale=2), turbine(GE)
    np.testing.assert_allclose(speed_moments(np.array(speed), np.array(8.0)), [rice.mean(), rice.moment(3)], rtol=1e-3)
    drawn = own.power(rice.rvs(200_000, random_state=0), np.array(1.1)).mean()
    assert own.daily_power(np.array([speed]), np.array(1.1), 8) == pytest.approx(drawn, rel=0.01)


def test_daily_energy_is_near_that_of_real_hourly_wind(shared):
    reports = kmcast.open_stations(shared / "data/formats/stations/725755-24101-2014").dropna(subset="u10")
    whole = reports.groupby(reports["time"].dt.floor("D")).filter(lambda day: len(day) == 24)
    wind, own = 1.38 * (whole["u10"] + 1j * whole["v10"]).to_numpy().reshape(-1, 24), turbine(NREL)
    variance, tested = wind[::2].var(axis=1).mean(), wind[1::2]
    true, speed = own.power(np.abs(tested), STANDARD).mean(), np.abs(tested.mean(axis=1))
    assert own.power(speed, STANDARD).mean() < 0.75 * true
    assert own.daily_power(speed, STANDARD, variance).mean() == pytest.approx(true, rel=0.1)


def test_a_year_and_a_half_weighs_each_month_once_and_half_a_year_is_not_annual():
    def period(days):
        times = xr.DataArray(xr.date_range("2001-01-01", periods=days, calendar="360_day").values)
        return Period(times, np.zeros(days, int), 86_400), times.dt.month.values

    longer, months = period(540)
    assert longer.annual and longer.weights[months == 1].sum() == pytest.approx(31 / 365.25)
    assert not period(180)[0].annual and not period(340)[0].annual


def test_the_rose_is_by_where_the_wind_comes_from():
    rose = wind_rose(np.array([[0, -5, -5, 0, np.nan]]), np.array([[-1, 0, 0, 0, 1]]), [3])[0]
    np.testing.assert_allclose([rose[0, 0], rose[3, 1], rose[6, 0], rose.sum()], [13 / 48, 0.5, 1 / 48, 1])


@pytest.mark.parametrize(
    "text",
    [
        "Wind Speed [m/s],Power [kW]\n3,0\n8,750.5\n12,2000\n25,2000\n26,0\n",
        "\ufeffMy turbine\r\n\r\nPower (MW);wind_speed\r\n2;25\r\n2;12\r\n0,7505;8\r\n0;3\r\n;\r\nSource: maker\r\n",
        "speed (km/h)\tCp\tpower_w\n10.8\t0\t-50\n28.8\t0.4\t750500\n43.2\t0.3\t2000000\n90\t0.1\t2000000\n",
    ],
)
def test_own_curves_in_any_dialect(tmp_path, text):
    (tmp_path / "curve.csv").write_bytes(text.encode())
    found = turbine(tmp_path / "curve.csv")
    np.testing.assert_allclose(found.power(np.array([2, 8, 24, 25.5]), STANDARD), [0, 750.5, 2000, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "no header"),
        ("speed,power\n3,0\n8,0.7\n25,2\n", "State the units"),
        ("speed,power\n3,0\n8,700000\n25,2000000\n", "State the units"),
        ("speed,power\n3,0\n8,700\n8,710\n25,2000\n", "two powers"),
        ("speed,power\n3,0\n8,\n25,2000\n", "line 3"),
        ("speed,power\n3,0\n8,750,5\n25,2000\n", "decimal comma"),
        ("speed,power [-]\n3,0\n8,0.5\n25,1\n", "rated_kw"),
    ],
)
def test_doubtful_curves_are_refused(tmp_path, text, cause):
    (tmp_path / "curve.csv").write_text(text)
    with pytest.raises(kmcast.KMCastError, match=cause):
        turbine(tmp_path / "curve.csv")
