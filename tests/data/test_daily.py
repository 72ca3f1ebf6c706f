import numpy as np
import pytest
import xarray as xr

import kmcast
from kmcast.data.daily import daily_means, period_means, within_day_variances


def series(count, hours=3, calendar="360_day", start="2001-02-28T06"):
    times = xr.date_range(start, periods=count, freq=f"{hours}h", calendar=calendar).values
    wind = np.random.default_rng(0).normal(2, 3, (2, count, 3, 4)).astype("f4")
    return xr.Dataset(
        {name: (("sample", "lat", "lon"), values) for name, values in zip(("u10", "v10"), wind, strict=True)},
        {"time": ("sample", times), "lat": np.arange(3.0), "lon": np.arange(4.0)},
    )


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "standard"])
def test_means_are_those_of_xarray_on_complete_days(calendar):
    fields = series(45, calendar=calendar).drop_isel(sample=17)
    means = daily_means(fields)
    days = fields.swap_dims(sample="time").resample(time="D")
    complete = (days.count()["u10"] == 8).all(["lat", "lon"])
    np.testing.assert_allclose(means["u10"], days.mean()["u10"][complete], atol=1e-6)
    np.testing.assert_array_equal(means["v10"].isel(sample=[2, 0], lat=1), means["v10"].values[[2, 0], 1])
    assert (means["time"].dt.day == complete["time"].dt.day.values[complete]).all()
    assert (means["time"].dt.hour == 12).all()
    assert means.attrs == {"kmcast_daily_means": 1, "kmcast_incomplete_periods": 3}


def test_runs_are_averaged_apart(shared):
    fields = kmcast.open_fields(shared / "data/taiwan/train_fine.nc")
    means = daily_means(fields)
    assert len(np.unique(means["time"])) < means.sizes["sample"] and "terrain" in means
    last = means.isel(sample=-1)
    own = (fields["forecast_reference_time"] == last["forecast_reference_time"]) & (
        fields["time"].dt.floor("D") == last["time"].dt.floor("D")
    )
    np.testing.assert_allclose(last["u10"], fields["u10"][own.values].mean("sample"), atol=1e-5)


def test_members_and_months():
    fields = xr.concat([series(70, 24, "noleap", "2001-01-01")] * 2, "member", coords="minimal", compat="override")
    months = period_means(fields, 30 * 86_400)
    assert months["u10"].shape == (2, 2, 3, 4)
    np.testing.assert_allclose(months["u10"][1, 1], fields["u10"][1, 31:59].mean("sample"), atol=1e-6)


def test_the_variance_restores_the_mean_square_speed_and_is_read_back(tmp_path):
    fields = series(40, start="2001-01-01")
    means, maps = daily_means(fields), within_day_variances(fields)
    squares = [(each["u10"] ** 2 + each["v10"] ** 2).mean("sample") for each in (fields, means)]
    np.testing.assert_allclose(squares[1] + maps["within_day_variance10"], squares[0], rtol=1e-5)
    means["within_day_variance10"] = ("lat", "lon"), maps["within_day_variance10"], {"units": "m2 s-2"}
    for name in ("u10", "v10"):
        means[name].attrs["units"] = "m s-1"
    means.swap_dims(sample="time").to_netcdf(tmp_path / "daily.nc")
    again = kmcast.open_fields(tmp_path / "daily.nc")
    np.testing.assert_array_equal(again["within_day_variance10"], maps["within_day_variance10"])
    assert within_day_variances(again) == {}


@pytest.mark.parametrize(("count", "hours", "cause"), [(5, 3, "no complete"), (9, 48, "2 d"), (1, 3, "single time")])
def test_records_without_a_whole_day_are_refused(count, hours, cause):
    with pytest.raises(kmcast.KMCastError, match=cause):
        daily_means(series(count, hours))
