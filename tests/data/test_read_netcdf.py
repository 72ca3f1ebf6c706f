"""The dialects and traps of NetCDF, on small files that xarray writes."""

import logging

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kmcast import KMCastError, open_fields
from kmcast.core.config.reading import ReadOptions
from kmcast.core.published import GFS_V_RANGE, WRF_V_RANGE

VALUES = np.random.default_rng(0).uniform(1, 9, (4, 3, 5))
TIMES = pd.date_range("2024-01-01", periods=4, freq="3h")
DIMS = ("time", "lat", "lon")
EAST = {"standard_name": "eastward_wind", "units": "m s-1"}


def dataset(variables, **coords):
    return xr.Dataset(variables, {"time": TIMES, "lat": [10.0, 11, 12], "lon": np.arange(5.0)} | coords)


@pytest.fixture
def read(tmp_path):
    def through_a_file(stored, variables=None, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.nc"
        stored.to_netcdf(path)
        return open_fields(path, variables, options=ReadOptions(**options))

    return through_a_file


@pytest.mark.parametrize(
    ("name", "units", "stored", "ours", "expected"),
    [
        ("u10", "knots", 10, "u10", 5.14444),
        ("U10M", "km h-1", 36, "u10", 10),
        ("ugrd10m", "m/s", 3, "u10", 3),
        ("UGRD_500mb", "m/s", 3, "u500", 3),
        ("ua100m", "m s-1", 3, "u100", 3),
        ("10m_u_component_of_wind", "m s**-1", 3, "u10", 3),
        ("tas", "degC", 15, "t2m", 288.15),
        ("T_2M", "degrees Fahrenheit", 59, "t2m", 288.15),
        ("TMP_2maboveground", "K", 280, "t2m", 280),
        ("ta850", "K", 280, "t850", 280),
        ("ps", "hPa", 1000, "sp", 1e5),
        ("z850", "m**2 s**-2", 14709.975, "gh850", 1500),
        ("hurs", "1", 0.8, "rh2m", 80),
        ("hus850", "g/kg", 8, "q850", 0.008),
        ("sftlf", "%", 100, "landmask", 1),
    ],
)
def test_names_and_units(read, name, units, stored, ours, expected):
    fields = read(dataset({name: (DIMS, np.full(VALUES.shape, stored), {"units": units})}))
    assert list(fields) == [ours]
    assert fields[ours].dtype == np.float32
    np.testing.assert_allclose(fields[ours], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "attrs", "coords"),
    [
        ("ua10", EAST, {}),  # CMIP counts in hPa
        ("u200", {"long_name": "200 metre U wind component"}, {}),
        ("u", EAST, {"plev": ((), 10.0, {"units": "hPa"})}),
        ("wind", EAST, {"height": ((), 80.0, {"units": "m"})}),
        ("wind", EAST | {"long_name": "Eastward wind at 850 hPa"}, {}),
        ("wind", EAST, {"level": 850}),
        ("wind", EAST | {"level": "850"}, {}),
        ("t", {"standard_name": "air_temperature", "GRIB_typeOfLevel": "surface"}, {}),
        ("ua850", EAST, {}),
        ("tasmax", {"standard_name": "air_temperature", "cell_methods": "time: maximum"}, {}),
        ("psl", {"standard_name": "air_pressure_at_mean_sea_level"}, {}),
        ("sp", {"standard_name": "air_pressure_at_mean_sea_level"}, {}),
        ("ps", {"long_name": "Sea-level pressure"}, {}),
    ],
)
def test_look_alikes_are_not_taken(read, name, attrs, coords):
    stored = dataset({name: (DIMS, VALUES, attrs)}, **coords)
    if name in ("u200", "sp"):  # under its own name, it would pass for ours
        with pytest.raises(KMCastError, match=f"no variable that KMCast knows. It holds .*{name}"):
            read(stored)
    else:
        assert list(read(stored)) == [name]


def test_unknown_variables_come_when_named_or_alone(read):
    rain = {"tp": (DIMS, VALUES, {"units": "mm"})}
    both = dataset(rain | {"u10": (DIMS, VALUES, EAST)})
    assert list(read(both)) == ["u10"]
    assert list(read(both, ["TP", "u10"])) == ["tp", "u10"]
    assert read(both, ["rain"], names={"rain": "tp"}, units={"tp": "kg m-2"}).rain.units == "kg m-2"
    alone = read(dataset(rain))
    assert alone.tp.attrs == {"units": "mm"}
    np.testing.assert_allclose(alone.tp, VALUES, rtol=1e-6)
    for typo in ("pt", "U10"):
        with pytest.raises(KMCastError, match=f"knows no variable {typo}.*It holds tp, u10"):
            read(both, [typo])


def test_an_unknown_variable_has_the_same_units_in_every_file(tmp_path):
    for units, hours in (("m", 0), ("mm", 12)):
        later = TIMES + pd.Timedelta(hours, "h")
        dataset({"tp": (DIMS, VALUES, {"units": units})}, time=later).to_netcdf(tmp_path / f"{units}.nc")
    with pytest.raises(KMCastError, match="mm.nc has tp in 'mm', and an earlier file in 'm'"):
        open_fields(tmp_path)


@pytest.mark.parametrize("select", [{"lat": 1, "lon": 2}, {"lat": [1], "lon": [2]}, {"lat": 1, "lon": 2, "drop": True}])
def test_a_series_at_a_point_is_a_grid_of_one(read, select):
    fields = read(dataset({"tas": (DIMS, VALUES, {"units": "degC"})}).isel(**select))
    np.testing.assert_allclose(fields.t2m, VALUES[:, 1:2, 2:3] + 273.15, rtol=1e-6)
    placed = "drop" not in select
    assert (fields.lat.item(), fields.lon.item()) == ((11, 2) if placed else (0, 0))
    assert fields.attrs == ({} if placed else {"placeholder_grid": 1})


def test_a_grid_without_coordinates_is_not_mistaken_for_a_point(read):
    stored = dataset({"u10": (DIMS, VALUES, EAST), "count": ("time", np.arange(4))})
    with pytest.raises(KMCastError, match="no latitude or longitude that is known"):
        read(stored.rename(lat="row", lon="column"))


def test_levels_are_chosen_by_value_in_any_dimension_order(read):
    levels = np.stack([VALUES, VALUES + 10, VALUES + 20])
    stored = dataset({"ua": (("plev", *DIMS), levels, EAST)}, plev=("plev", [1000, 20000, 50000], {"units": "Pa"}))
    fields = read(stored.transpose("lon", "time", "plev", "lat"))
    assert list(fields) == ["u500", "u200"]
    np.testing.assert_allclose(fields.u500, VALUES + 20, rtol=1e-6)


def test_a_standard_name_without_a_level_is_read_with_a_warning(read, caplog):
    np.testing.assert_allclose(read(dataset({"zonal": (DIMS, VALUES, EAST)})).u10, VALUES, rtol=1e-6)
    assert "zonal states no level" in caplog.text


def test_scalar_heights_that_xarray_attaches_to_every_variable(read):
    heights = {f"height{metres}": ((), metres, {"units": "m"}) for metres in (2, 10)}
    air = {"standard_name": "air_temperature", "units": "degC"}
    assert list(read(dataset({"zonal": (DIMS, VALUES, EAST), "air": (DIMS, VALUES, air)}, **heights))) == ["u10", "t2m"]


def test_rivals_need_a_mapping(read):
    stored = dataset({"a": (DIMS, VALUES, EAST), "b": (DIMS, VALUES + 1, EAST)})
    with pytest.raises(KMCastError, match="both a and b could be u10"):
        read(stored)
    renamed = stored.rename(lat="row", lon="column")
    fields = read(renamed, names={"u10": "b", "lat": "row", "lon": "column"}, units={"b": "cm/s"})
    np.testing.assert_allclose(fields.u10, (VALUES + 1) / 100, rtol=1e-6)


def test_wrong_unknown_and_absent_units(read):
    with pytest.raises(KMCastError, match=r"0\.nc: t2m runs from .* outside the physical range"):
        read(dataset({"t2m": (DIMS, VALUES, {"units": "K"})})).load()
    with pytest.raises(KMCastError, match="'Beaufort', which cannot be converted"):
        read(dataset({"u10": (DIMS, VALUES, {"units": "Beaufort"})}))
    with pytest.raises(KMCastError, match="fraction or a percentage"):
        read(dataset({"rh2m": (DIMS, VALUES)}))


def test_fill_values_and_era5_versions(read):
    final = np.arange(4)[:, None, None] < 3
    versions = np.stack([np.where(final, VALUES, np.nan), np.where(final, np.nan, VALUES)], axis=1)
    versions[0, :, 0, 0] = np.nan
    stored = dataset({"u10": (("time", "expver", "lat", "lon"), versions, EAST)}, expver=[1, 5])
    stored.u10.encoding = {"dtype": "int16", "scale_factor": 1e-3, "add_offset": 5.0, "_FillValue": -32767}
    np.testing.assert_allclose(read(stored).u10, np.where(VALUES[0, 0, 0] == VALUES, np.nan, VALUES), atol=1e-3)


def test_speed_and_direction_give_components(read):
    speed, direction = (DIMS, VALUES, {"units": "m/s"}), (DIMS, 0 * VALUES + 270, {"units": "degrees"})
    fields = read(dataset({"si10": speed, "wdir10": direction}))
    np.testing.assert_allclose([fields.u10, fields.v10], [VALUES, 0 * VALUES], atol=1e-5)


@pytest.mark.parametrize(
    ("stored", "served", "columns"),
    [
        ([0, 72, 144, 216, 288], [-144, -72, 0, 72, 144], [3, 4, 0, 1, 2]),
        ([0, 90, 180, 270, 360], [-180, -90, 0, 90], [2, 3, 0, 1]),
        ([178, 179, 180, 181, 182], [178, 179, -180, -179, -178], [0, 1, 2, 3, 4]),
        ([358, 359, 0, 1, 2], [-2, -1, 0, 1, 2], [0, 1, 2, 3, 4]),
        ([0, 1, 2, 358, 359], [-2, -1, 0, 1, 2], [3, 4, 0, 1, 2]),
        ([-180, -179, 177, 178, 179], [177, 178, 179, -180, -179], [2, 3, 4, 0, 1]),
    ],
)
def test_longitudes_end_up_contiguous(read, stored, served, columns):
    fields = read(dataset({"u10": (DIMS, VALUES, EAST)}, lon=stored))
    np.testing.assert_array_equal(fields.lon, served)
    np.testing.assert_allclose(fields.u10, VALUES[..., columns], rtol=1e-6)


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
def test_calendars_and_distant_years(read, calendar):
    times = xr.date_range("2299-02-27", periods=4, calendar=calendar, use_cftime=True)
    fields = read(dataset({"uas": (DIMS, VALUES, EAST)}, time=times))
    assert [str(time)[:10] for time in fields.time.values] == list(times.strftime("%Y-%m-%d"))


def test_times_that_give_no_dates(read):
    variables = {"u10": (DIMS, VALUES, EAST)}
    with pytest.raises(KMCastError, match="no fixed length"):
        read(dataset(variables, time=("time", np.arange(4), {"units": "months since 2000-01-01"})))
    with pytest.raises(KMCastError, match="has no time coordinate"):
        read(dataset(variables, time=np.arange(4)))


@pytest.mark.parametrize("with_valid_time", [False, True])
def test_cfgrib_layout_where_time_is_the_start(read, with_valid_time):
    steps = pd.to_timedelta([0, 6], "h")
    stored = dataset(
        {"u10": (("time", "step", "lat", "lon"), VALUES.reshape(2, 2, 3, 5), EAST)}, time=TIMES[:2], step=steps
    )
    fields = read(stored.assign_coords(valid_time=stored.time + stored.step) if with_valid_time else stored)
    np.testing.assert_array_equal(fields.time.dt.hour, [0, 6, 3, 9])
    np.testing.assert_array_equal(fields.forecast_reference_time.dt.hour, [0, 0, 3, 3])
    np.testing.assert_allclose(fields.u10, VALUES, rtol=1e-6)


@pytest.mark.parametrize("members", [1, 3])
def test_a_prediction_keeps_its_members_repeated_times_and_attributes(read, members):
    values = VALUES + 200 * np.arange(members)[:, None, None, None]  # an untrained model's output is still read
    stored = dataset(
        {"u100": (("member", "sample", "lat", "lon"), values, EAST), "terrain": (DIMS[1:], VALUES[0], {"units": "m"})},
        time=("sample", TIMES[[1, 1, 0, 0]]),
    )
    fields = read(stored.assign_attrs(kmcast_seed=3), ["u100"])
    assert fields.u100.dims == ("member", "sample", "lat", "lon")
    np.testing.assert_allclose(fields.u100, values, rtol=1e-6)
    np.testing.assert_array_equal(fields.time, stored.time)
    np.testing.assert_allclose(fields.terrain, VALUES[0], rtol=1e-6)
    assert fields.attrs == {"kmcast_seed": 3}


@pytest.mark.parametrize(
    "arrange", [lambda x: x, lambda x: x.isel(rlon=slice(None, None, -1)), lambda x: x.transpose()]
)
def test_wind_along_a_rotated_pole_grid_without_coordinates(read, arrange):
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    attrs = {"units": "m/s", "grid_mapping": "pole", "long_name": "wind at 10 m"}
    dims = ("time", "rlat", "rlon")
    stored = xr.Dataset(
        {
            "along": (dims, 0 * VALUES, attrs | {"standard_name": "x_wind"}),
            "across": (dims, 0 * VALUES + 10, attrs | {"standard_name": "y_wind"}),
            "pole": ((), 0, pole | {"grid_mapping_name": "rotated_latitude_longitude"}),
        },
        {"time": TIMES, "rlat": [5, 5.1, 5.2], "rlon": -20 + 0.1 * np.arange(5)},
    )
    fields = read(arrange(stored))
    # Wind along y points at the rotated pole: the initial bearing of the great circle to it.
    lat, turn, pole_lat = np.radians(fields.lat.values), np.radians(-162 - fields.lon.values), np.radians(39.25)
    bearing = np.arctan2(np.sin(turn), np.cos(lat) * np.tan(pole_lat) - np.sin(lat) * np.cos(turn))
    assert np.abs(bearing).min() > 0.3
    np.testing.assert_allclose([fields.u10[0], fields.v10[0]], [10 * np.sin(bearing), 10 * np.cos(bearing)], atol=1e-3)


def test_a_projection_in_kilometres(read):
    lambert = {"standard_parallel": 25.0, "longitude_of_central_meridian": 265.0, "latitude_of_projection_origin": 25.0}
    stored = xr.Dataset(
        {
            "t2m": (("time", "y", "x"), VALUES + 280, {"units": "K", "grid_mapping": "crs"}),
            "crs": ((), 0, lambert | {"grid_mapping_name": "lambert_conformal_conic", "earth_radius": 6371229.0}),
        },
        {"time": TIMES, "y": ("y", [0, 12, 24], {"units": "km"}), "x": ("x", 12 * np.arange(5), {"units": "km"})},
    )
    fields = read(stored)
    np.testing.assert_allclose(fields.lat[:, 0], 25 + np.degrees(np.array([0, 12, 24]) / 6371.229), atol=1e-4)
    np.testing.assert_allclose(fields.lon[:, 0], -95)


def test_wrf_initial_zeros_are_dropped(read, caplog):
    dims, stamps = ("Time", "south_north", "west_east"), TIMES.strftime("%Y-%m-%d_%H:%M:%S")
    wind = (dims, VALUES * (np.arange(4) > 0)[:, None, None], {"units": "m s-1"})
    lon, lat = np.meshgrid(np.arange(5.0), np.arange(3.0))
    variables = {"U10": wind, "V10": wind, "XLAT": (dims[1:], lat), "XLONG": (dims[1:], lon)}
    stored = xr.Dataset(variables | {"Times": ("Time", np.array(stamps, "S"))}, attrs={"START_DATE": stamps[0]})
    with caplog.at_level(logging.INFO):
        np.testing.assert_array_equal(read(stored).time, TIMES[1:])
    assert "still zero" in caplog.text


def test_zarr(tmp_path):
    pytest.importorskip("zarr")
    dataset({"u10": (DIMS, VALUES, EAST)}).to_zarr(tmp_path / "store.zarr")
    fields = open_fields(tmp_path)
    np.testing.assert_allclose(fields.u10[1:, 1], VALUES[1:, 1], rtol=1e-6)
    np.testing.assert_array_equal(fields.time, TIMES)


SCALED = np.random.default_rng(1).random((3, 2, 194, 258), np.float32)


def published(name, **coords):
    return xr.Dataset({name: (("uv", "n", "lat", "lon"), SCALED)}, coords)


@pytest.mark.parametrize(("name", "limits", "served"), [("GFS", GFS_V_RANGE, ["u10_scaled"]), ("WRF", WRF_V_RANGE, [])])
def test_published_files_give_v_alone_on_placeholders(read, name, limits, served):
    stored = published(f"{name}13110", lat=np.arange(194), lon=np.arange(258))
    fields = read(stored)
    assert list(fields) == ["v10", *served]
    np.testing.assert_allclose(fields.v10, np.interp(SCALED[1, :, :192, :256], (0, 1), limits), atol=1e-4)
    assert fields.attrs == {"published": 1, "placeholder_grid": 1, "placeholder_times": 1}
    assert fields.time[1] == np.datetime64("1970-01-01T03")
    with pytest.raises(KMCastError, match=f"not published.*{name.lower()}_u_range"):
        read(stored, ["u10"])


def test_published_files_with_coordinates_and_a_range_for_u(read):
    stored = published("GFS13110", n=TIMES[[0, 0]], lat=np.linspace(8, 13, 194), lon=np.linspace(282, 289, 258))
    fields = read(stored, ["u10", "u10_scaled"], gfs_u_range=[-30, 10])
    np.testing.assert_array_equal(fields.u10_scaled, SCALED[0, :, :192, :256])
    np.testing.assert_allclose(fields.u10, 40 * fields.u10_scaled - 30, atol=1e-5)
    assert fields.attrs == {"published": 1}
    assert fields.lon[0] == -78
