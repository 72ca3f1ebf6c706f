"""The readers against values taken from real files with other tools."""

import logging
import shutil

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr

from kmcast import KMCastError, open_fields
from kmcast.core.config.reading import ReadOptions
from kmcast.core.variables import CHANNELS

GFS = {
    "gfs.grb": (
        (40, -105, "2011-10-11T00"),
        "-1.88 -0.04 9.45 1.04 14.51 -0.67 287.00 295.20 290.50 275.80 258.40 1462.72 35.70 84130.40",
    ),
    "gfs.pgrb2.0p25.f000": (
        (52.25, 21, "2020-08-04T12"),
        "-2.86 -2.77 5.50 11.63 20.15 35.24 291.20 287.60 284.13 276.59 262.80 1444.95 88.10 99737.78",
    ),
    "gfs.pgrb2.0p25.f006": (
        (52.25, 21, "2020-08-04T18"),
        "1.48 -4.60 12.67 13.50 17.71 30.21 290.60 285.90 283.30 276.00 263.10 1464.52 85.80 100038.31",
    ),
    "gfs.pgrb2.0p25.f012": (
        (52.25, 21, "2020-08-05T00"),
        "1.05 -3.43 11.95 15.73 23.67 17.97 288.60 285.00 282.30 275.74 261.79 1494.63 80.00 100485.31",
    ),
    "gfs.t12z.pgrb2.0p25.f000": ((42.5, 14.25, "2021-06-04T12"), "-4.55 -0.73"),
    "GFS_test.nc": (
        (40, -105, "2010-10-26T12"),
        "1.16 0.57 15.17 -7.98 60.09 -20.66 272.7 281.3 276.8 267.2 250.1 1378.52",
    ),
}


@pytest.fixture(scope="module")
def formats(shared):
    return shared / "data" / "formats"


def wind(fields, *index):
    return float(fields.u10[index]), float(fields.v10[index])


@pytest.mark.parametrize("name", GFS)
def test_gfs_channels(formats, name):
    (lat, lon, time), values = GFS[name]
    expected = dict(zip(CHANNELS, map(float, values.split()), strict=False))
    fields = open_fields(formats / "gfs" / name)
    assert [channel for channel in CHANNELS if channel in fields] == list(expected)
    assert list(fields.time.values) == [np.datetime64(time)]
    point = fields.sel(lat=lat, lon=lon).isel(sample=0)
    assert {channel: float(point[channel]) for channel in expected} == pytest.approx(expected, abs=0.011)


def test_a_gfs_run_is_one_forecast_and_leaves_no_index_files(formats, tmp_path):
    for path in formats.glob("gfs/gfs.pgrb2*"):
        shutil.copy(path, tmp_path)
    (tmp_path / "gfs.pgrb2.0p25.f000.idx").write_text("1:0:d=2020080412:PRMSL:mean sea level:anl:")
    before = set(tmp_path.iterdir())
    fields = open_fields(tmp_path, CHANNELS).load()
    assert (fields.forecast_reference_time == np.datetime64("2020-08-04T12")).all()
    np.testing.assert_allclose(fields.u10.sel(lat=52.25, lon=21), [-2.86, 1.48, 1.05], atol=0.006)
    assert fields.lat[0] < fields.lat[-1]
    assert {"terrain", "landmask"} <= set(fields)
    assert set(tmp_path.iterdir()) == before


def test_a_global_grid_keeps_its_rows_and_is_rolled(formats):
    fields = open_fields(formats / "gfs/gfs.t12z.pgrb2.0p25.f000")
    np.testing.assert_array_equal(fields.lat, np.linspace(90, -90, 721))
    np.testing.assert_array_equal(fields.lon, np.arange(-180, 180, 0.25))
    across_both_meridians = np.array([1438, 1439, 0, 1, 719, 720])
    part = fields.u10.isel(lat=slice(100, 110), lon=across_both_meridians).values
    np.testing.assert_array_equal(part, fields.u10.values[:, 100:110, across_both_meridians])


@pytest.mark.parametrize("name", ["sp", "rh2m"])
def test_sea_level_pressure_and_isobaric_humidity_are_not_surface_fields(formats, name):
    with pytest.raises(KMCastError, match=rf"GFS_test.nc has no {name}\. It holds .*Pressure_reduced_to_MSL"):
        open_fields(formats / "gfs/GFS_test.nc", [name])


def test_sea_level_pressure_cannot_be_mapped_to_surface_pressure(formats):
    with pytest.raises(KMCastError, match="is sea-level pressure"):
        open_fields(formats / "gfs/GFS_test.nc", options=ReadOptions(names={"sp": "Pressure_reduced_to_MSL_msl"}))


def test_era5_files_are_unpacked_each_with_its_own_scale(formats, tmp_path):
    fields = open_fields(formats / "era5/era5_gssha_*.nc")
    fields.to_netcdf(tmp_path / "joined.nc")
    for joined in fields, open_fields(tmp_path / "joined.nc"):
        assert wind(joined, 0, 2, 3) == pytest.approx((-2.4593, 0.4651), abs=1e-4)
        assert wind(joined, 24, 2, 3) == pytest.approx((-1.8156, 0.5072), abs=1e-4)
    assert fields.lon[0] == -112.25


def test_era5_humidity_follows_from_the_dew_point(formats):
    path = formats / "era5/era5_gssha_20160102.nc"
    with xr.open_dataset(path) as stored:
        dew, air = (np.exp(17.625 * (t - 273.15) / (t - 30.11)).values for t in (stored.d2m, stored.t2m))  # Magnus
    np.testing.assert_allclose(open_fields(path).rh2m, 100 * dew / air, atol=0.3)


def test_era5_from_the_new_data_store(formats):
    fields = open_fields(formats / "era5/data_stream-oper_stepType-instant.nc")
    assert wind(fields, 0, 2, 3) == pytest.approx((-0.5546, 1.1284), abs=1e-4)
    assert fields.u10.dims == ("sample", "lat", "lon")
    assert fields.time[0] == np.datetime64("2025-05-24T03")


def test_cmip_with_one_variable_a_file(formats):
    fields = open_fields(formats / "cmip")
    assert fields.sizes == {"sample": 12, "lat": 96, "lon": 192}
    assert wind(fields.sel(lon=5.625), 0, 2) == pytest.approx((-3.4536, -2.7796), abs=1e-4)  # stored column 3


def test_a_360_day_axis(formats):
    (path,) = formats.glob("cmip/mrsos*")
    fields = open_fields(path, options=ReadOptions(names={"u10": "mrsos"}, units={"mrsos": "m/s"}))
    assert fields.time.values[89] == cftime.Datetime360Day(2006, 2, 30, 12)
    assert list(open_fields(path)) == ["mrsos"]
    with pytest.raises(KMCastError, match="has no u10. It holds .*mrsos"):
        open_fields(path, ["u10"])


def test_wrf_wind_is_turned_by_the_bearings_of_its_grid(formats):
    fields = open_fields(formats / "wrf/test_wrf_*")
    assert wind(fields, 0, 2, 3) == pytest.approx((-1.072, -6.917), abs=1e-3)
    assert wind(fields, 1, 2, 3) == pytest.approx((-1.217, -6.815), abs=1e-3)
    np.testing.assert_array_equal(fields.time, np.array(["2014-10-01T00", "2014-10-01T01"], "M8[h]"))
    as_stored = open_fields(formats / "wrf/test_wrf_*", options=ReadOptions(wind_relative_to="earth"))
    assert wind(as_stored, 0, 2, 3) == pytest.approx((-3.3329, -6.1552), abs=1e-4)
    assert wind(as_stored, 1, 2, 3) == pytest.approx((-3.4357, -6.0103), abs=1e-4)


def test_an_extract_of_wrfout_is_still_turned(formats, tmp_path):
    with xr.open_dataset(formats / "wrf/test_wrf_2014-10-01_00_00_00") as stored:
        stored[["U10", "V10", "XLAT", "XLONG"]].rename(XLAT="lat", XLONG="lon").to_netcdf(tmp_path / "both.nc")
        stored[["U10", "Times", "XLAT", "XLONG"]].to_netcdf(tmp_path / "one.nc")
    assert wind(open_fields(tmp_path / "both.nc"), 0, 2, 3) == pytest.approx((-1.072, -6.917), abs=1e-3)
    with pytest.raises(KMCastError, match="both components are needed"):
        open_fields(tmp_path / "one.nc", ["u10"])


def test_wrf_with_stored_angles_and_a_restart(formats):
    path = formats / "wrf/wrf_d01_allvars_cropped.nc"
    fields = open_fields(path, ["u10", "v10"])
    assert wind(fields, 3, 2, 3) == pytest.approx((1.5894, 3.6035), abs=1e-4)
    assert wind(open_fields(path, options=ReadOptions(wind_relative_to="earth")), 3, 2, 3) == pytest.approx(
        (1.6050, 3.5966), abs=1e-4
    )
    assert float(fields.terrain[2, 3]) == pytest.approx(5161.6, abs=0.05)
    assert fields.landmask.dims == ("y", "x")
    assert fields.time[0] == np.datetime64("2005-09-21T00")
    assert fields.forecast_reference_time[0] == np.datetime64("2005-09-20T12")


def test_bearings_agree_with_the_angles_that_wrf_stores(formats, tmp_path):
    path = formats / "wrf/wrf_d01_allvars_cropped.nc"
    with netCDF4.Dataset(shutil.copyfile(path, tmp_path / "wrfout"), "a") as file:
        file["SINALPHA"][:] = file["COSALPHA"][:] = 0
    np.testing.assert_allclose(open_fields(tmp_path / "wrfout").u10, open_fields(path).u10, atol=2e-3)


def test_wrf_spin_up_counts_from_the_start_of_the_simulation(formats, caplog):
    path = formats / "wrf/wrf_d01_allvars_cropped.nc"
    with caplog.at_level(logging.INFO):
        fields = open_fields(path, options=ReadOptions(spin_up_hours=18))
    assert fields.time[0] == np.datetime64("2005-09-21T06")
    assert wind(fields, 1, 2, 3) == pytest.approx((1.5894, 3.6035), abs=1e-4)
    assert "dropped 2 samples that are within the spin-up" in caplog.text
    with pytest.raises(KMCastError, match="no usable times.*spin_up_hours"):
        open_fields(path, options=ReadOptions(spin_up_hours=48))
    assert "forecast_reference_time" not in open_fields(path, options=ReadOptions(wrf_is_forecast=False)).coords


def test_a_moving_nest_and_mixed_domains_are_refused(formats):
    with pytest.raises(KMCastError, match="ci_test_file.nc.*moving nest"):
        open_fields(formats / "wrf/ci_test_file.nc")
    with pytest.raises(KMCastError, match="test_wrf.*wrf_d01.*different grids"):
        open_fields([formats / "wrf/test_wrf_*", formats / "wrf/wrf_d01*"])


@pytest.mark.parametrize("name", ["taiwan/test_fine.nc", "taiwan/train_coarse.nc", "swiss_hourly/hourly_fine.nc"])
def test_cf_files_match_xarray(shared, name):
    fields = open_fields(shared / "data" / name)
    with xr.open_dataset(shared / "data" / name) as expected:
        assert set(fields.variables) == set(expected.variables)
        assert fields.attrs["source"] == expected.attrs["source"]
        np.testing.assert_array_equal(fields.time, expected.time)
        for variable in ("lat", "lon", *fields):
            np.testing.assert_allclose(fields[variable], expected[variable], atol=1e-4)


def test_starts_by_leads_are_flattened_without_the_absent_forecasts(shared):
    fields = open_fields(shared / "data/taiwan/runs.nc", ["u10"])
    with xr.open_dataset(shared / "data/taiwan/runs.nc") as runs:
        expected = runs.u10.stack(sample=("init", "lead")).dropna("sample", how="all").transpose("sample", ...)
    np.testing.assert_allclose(fields.u10, expected, atol=1e-5)
    np.testing.assert_array_equal(fields.time, expected.valid_time)
    np.testing.assert_array_equal(fields.forecast_reference_time, expected.init)
