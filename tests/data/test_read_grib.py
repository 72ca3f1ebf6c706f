"""GRIB files that ecCodes writes, with values known in advance."""

import numpy as np
import pytest

from kmcast import KMCastError, open_fields

eccodes = pytest.importorskip("eccodes")

VALUES = np.arange(12.0).reshape(3, 4)
BOX = {
    **{"Ni": 4, "Nj": 3, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1},
    **{"latitudeOfFirstGridPointInDegrees": 52, "latitudeOfLastGridPointInDegrees": 50},
    **{"longitudeOfFirstGridPointInDegrees": 358, "longitudeOfLastGridPointInDegrees": 1},
}
U10 = {"typeOfLevel": "heightAboveGround", "level": 10, "shortName": "10u"}
V10 = U10 | {"shortName": "10v"}


def message(keys, values=VALUES, sample="regular_ll_sfc_grib2", grid=BOX):
    handle = eccodes.codes_grib_new_from_samples(sample)
    for key, value in ({"dataDate": 20240229, "dataTime": 600, "bitsPerValue": 24} | grid | keys).items():
        eccodes.codes_set(handle, key, value)
    if values is not None:
        eccodes.codes_set_values(handle, np.ravel(values))
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


@pytest.fixture
def grib(tmp_path):
    def write(*messages):
        (tmp_path / "forecast").write_bytes(b"".join(messages))
        return tmp_path / "forecast"

    return write


def test_runs_leads_and_members_in_one_file(grib):
    path = grib(
        *(
            message(
                {"productDefinitionTemplateNumber": 1, "number": member, "dataTime": 100 * run, "step": lead} | U10,
                VALUES + run + lead + 50 * member,
            )
            for run in (0, 6)
            for member in (0, 1)
            for lead in (0, 6)
        )
    )
    fields = open_fields(path)
    assert fields.u10.dims == ("member", "sample", "lat", "lon")
    np.testing.assert_array_equal(fields.time.dt.hour, [0, 6, 6, 12])
    np.testing.assert_array_equal(fields.forecast_reference_time.dt.hour, [0, 0, 6, 6])
    np.testing.assert_allclose(fields.u10[:, :, 0, 0], [[0, 6, 6, 12], [50, 56, 56, 62]])
    np.testing.assert_array_equal(fields.lon, [-2, -1, 0, 1])


def test_other_levels_and_statistics_are_not_the_10_m_wind(grib):
    at_10_hpa = message({"typeOfLevel": "isobaricInhPa", "level": 10, "shortName": "u"}, VALUES + 30)
    maximum = message(U10 | {"stepType": "max", "stepRange": "0-6"}, VALUES + 20)
    fields = open_fields(grib(at_10_hpa, maximum, b"TTAA00 KWBC 290600\r\r\n", message(U10), b"\0" * 5000))
    np.testing.assert_allclose(fields.u10, [VALUES])
    with pytest.raises(KMCastError, match="forecast has no u10. It holds 2 other fields"):
        open_fields(grib(at_10_hpa, maximum), ["u10"])


def test_edition_1_and_geopotential(grib):
    height = message({"level": 850, "shortName": "z", "step": 3}, 9.80665 * (1400 + VALUES), "regular_ll_pl_grib1")
    fields = open_fields(grib(height, message({"shortName": "10u", "step": 3}, sample="regular_ll_sfc_grib1")))
    np.testing.assert_allclose(fields.gh850, [1400 + VALUES], atol=1e-2)
    np.testing.assert_allclose(fields.u10, [VALUES], atol=1e-4)
    assert fields.time == np.datetime64("2024-02-29T09")


def test_a_bitmap_gives_nan_and_columns_may_come_first(grib):
    masked = message(U10 | {"bitmapPresent": 1}, np.where(VALUES == 5, 9999, VALUES))
    np.testing.assert_allclose(open_fields(grib(masked)).u10[0], np.where(VALUES == 5, np.nan, VALUES))
    np.testing.assert_allclose(open_fields(grib(message(U10 | {"jPointsAreConsecutive": 1}, VALUES.T))).u10[0], VALUES)


def test_wind_on_a_lambert_grid_is_turned_by_the_cone_angle(grib):
    lambert = {
        **{"gridType": "lambert", "shapeOfTheEarth": 6, "Nx": 4, "Ny": 3, "DxInMetres": 3000, "DyInMetres": 3000},
        **{"latitudeOfFirstGridPointInDegrees": 40, "longitudeOfFirstGridPointInDegrees": 240, "LoVInDegrees": 262.5},
        **{"Latin1InDegrees": 38.5, "Latin2InDegrees": 38.5, "LaDInDegrees": 38.5},
        **{"jScansPositively": 1, "uvRelativeToGrid": 1},
    }
    fields = open_fields(grib(message(U10, VALUES, grid=lambert), message(V10, 0 * VALUES, grid=lambert)))
    angle = np.sin(np.radians(38.5)) * np.radians(-97.5 - fields.lon.values)
    np.testing.assert_allclose(fields.u10[0], VALUES * np.cos(angle), atol=1e-3)
    np.testing.assert_allclose(fields.v10[0], VALUES * np.sin(angle), atol=1e-3)


@pytest.mark.parametrize("sample", ["regular_ll_sfc_grib1", "regular_ll_sfc_grib2"])
def test_a_cut_anywhere_within_a_message_is_caught(grib, sample):
    first, second = (message({"paramId": parameter}, sample=sample) for parameter in (165, 166))
    for kept in range(1, len(second)):
        with pytest.raises(KMCastError, match="forecast is truncated"):
            open_fields(grib(first, second[:kept]))
    fields = open_fields(grib(first, second))
    grib(first, second[:-20])
    with pytest.raises(KMCastError, match="forecast is truncated.*since it was opened"):
        fields.load()


def test_truncated_files_and_reduced_grids_are_refused(grib):
    with pytest.raises(KMCastError, match="forecast is truncated.*download it again"):
        open_fields(grib(message(U10), message(V10)[:-9]))
    with pytest.raises(KMCastError, match="reduced_gg grid"):
        open_fields(grib(message(U10, None, "reduced_gg_pl_32_grib2", {})))
