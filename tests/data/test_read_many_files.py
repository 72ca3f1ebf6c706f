"""Paths, joining files, damaged files, and what laziness promises."""

import logging
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from omegaconf import OmegaConf

from kmcast import KMCastError, open_fields
from kmcast.core.config.reading import ReadOptions, StationOptions
from kmcast.data.readers import MissingFiles, expand_paths
from kmcast.data.readers.netcdf import handles, stored

PATTERN = np.arange(20.0).reshape(4, 5) / 100


def write(path, hours, names=("u10", "v10"), attrs=None, coords=None, offset=0, **keywords):
    """Each field is its hour plus `PATTERN`."""
    values = np.add.outer(np.array(hours) + offset, PATTERN).astype(np.float32)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")
    variables = {name: (("time", "lat", "lon"), values, {"units": "m/s"}) for name in names}
    coords = {"time": times, "lat": np.arange(4.0), "lon": np.arange(5.0)} | (coords or {})
    path.parent.mkdir(exist_ok=True, parents=True)
    xr.Dataset(variables, coords, attrs).to_netcdf(path, **keywords)
    return path


def hours_of(fields, name="u10"):
    return fields[name][..., 0, 0].values.tolist()


@pytest.fixture
def reads(monkeypatch):
    """The variable and key of each read from a file."""
    made, read_raw = [], stored.read_raw
    monkeypatch.setattr(stored, "read_raw", lambda *given: made.append(given[1:3]) or read_raw(*given))
    return made


def test_lists_keep_their_order_and_folders_and_globs_are_sorted(tmp_path):
    late, early, deep = (write(tmp_path / name, [hour]) for hour, name in enumerate(["b[1].nc", "a.nc", "run/c.nc"]))
    (tmp_path / ".hidden").touch()
    assert expand_paths(tmp_path) == [early, late, deep]
    assert expand_paths([str(late), tmp_path / "*.nc"]) == [late, early]
    (tmp_path / "README.txt").write_text("notes")
    assert hours_of(open_fields(tmp_path)) == [1, 0, 2]
    for nothing in tmp_path / "*.grib", tmp_path / "absent.nc", []:
        with pytest.raises(MissingFiles):
            open_fields(nothing)


def test_duplicates_and_gaps_are_counted(tmp_path, caplog):
    write(tmp_path / "a.nc", [0, 1, 1, 2])
    write(tmp_path / "b.nc", [2, 3, 7, 8], offset=50)
    with caplog.at_level(logging.INFO):
        assert hours_of(open_fields(tmp_path)) == [0, 1, 2, 53, 57, 58]
    assert "2 times have duplicates" in caplog.text
    assert "1 gaps in the usual step of 1 h, with 3 times missing" in caplog.text


def test_variables_in_separate_files_meet_on_their_common_times(tmp_path, caplog):
    write(tmp_path / "uas_1.nc", [0, 1], ["uas"])
    write(tmp_path / "uas_2.nc", [2, 3], ["uas"])
    write(tmp_path / "vas.nc", [3, 2, 1], ["vas"])
    xr.Dataset({"orog": (("lat", "lon"), PATTERN, {"units": "m"})}, {"lat": range(4), "lon": range(5)}).to_netcdf(
        tmp_path / "orog.nc"
    )
    fields = open_fields(tmp_path, ["u10", "v10"])
    assert hours_of(fields) == hours_of(fields, "v10") == [1, 2, 3]
    np.testing.assert_allclose(fields.terrain, PATTERN, rtol=1e-6)
    assert "Dropped 1 times" in caplog.text


def test_a_file_that_lacks_a_variable_is_named(tmp_path):
    write(tmp_path / "a.nc", [0])
    write(tmp_path / "b.nc", [1], ["u10"])
    with pytest.raises(KMCastError, match="b.nc has u10 at 2024-01-01.01:00, but no file has v10"):
        open_fields(tmp_path, ["u10", "v10"])
    assert list(open_fields(tmp_path)) == ["u10"]
    with pytest.raises(KMCastError, match="knows no variable u11"):
        open_fields(tmp_path, ["u11"])


def test_a_file_for_each_member(tmp_path):
    for member in (1, 2):
        write(tmp_path / f"{member}.nc", [0, 1], coords={"number": member}, offset=10 * member)
    assert hours_of(open_fields(tmp_path)) == [[10, 11], [20, 21]]


def test_common_attributes_and_every_source_are_kept(tmp_path):
    write(tmp_path / "a.nc", [0], attrs={"source": "WRF", "title": "same", "history": "a"})
    write(tmp_path / "b.nc", [1], attrs={"source": "simulated", "title": "same", "history": "b"})
    assert open_fields(tmp_path).attrs == {"source": "WRF; simulated", "title": "same"}


def test_files_must_share_a_grid(tmp_path):
    write(tmp_path / "a.nc", [0], coords={"lon": np.arange(5.0) - 20})
    write(tmp_path / "b.nc", [1], coords={"lon": np.arange(5.0) + 340})
    assert hours_of(open_fields(tmp_path)) == [0, 1]
    write(tmp_path / "c.nc", [2])
    with pytest.raises(KMCastError, match="a.nc.*c.nc.*different grids"):
        open_fields(tmp_path)


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_truncation_is_caught_to_the_byte(tmp_path, kind, unlimited):
    path = write(tmp_path / "a.nc", [0, 1, 2], format=kind, unlimited_dims=unlimited, engine="netcdf4")
    assert hours_of(open_fields(path)) == [0, 1, 2]
    for kept in (-1, 4, 60, *np.random.default_rng(0).integers(5, path.stat().st_size, 12)):
        (tmp_path / "cut.nc").write_bytes(path.read_bytes()[:kept])
        with pytest.raises(KMCastError, match="cut.nc.*truncated"):
            open_fields(tmp_path / "cut.nc")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"<!DOCTYPE html><html>", "web page"), (b"PK\x03\x04", "archive"), (b"a,b", "not NetCDF")],
)
def test_failed_downloads_are_not_passed_over(tmp_path, content, cause):
    write(tmp_path / "a.nc", [0])
    (tmp_path / "gfs.f003").write_bytes(content)
    with pytest.raises(KMCastError, match=f"gfs.f003 is .*{cause}"):
        open_fields(tmp_path)


def test_nothing_is_read_until_used_and_then_only_the_window(tmp_path, reads):
    fields = open_fields(write(tmp_path / "a.nc", range(20)), ["u10"]).copy(deep=True)
    part = fields.isel(sample=[12, 3, 5, 4, 3, 11], lat=slice(1, 3), lon=[3, 1])
    assert not reads
    np.testing.assert_allclose(part.u10, np.add.outer([12, 3, 5, 4, 3, 11], PATTERN[1:3, [3, 1]]), rtol=1e-6)
    assert reads == [("u10", (samples, slice(1, 3), slice(1, 4))) for samples in (slice(3, 6), slice(11, 13))]


def test_any_indexing_matches_numpy(tmp_path):
    for first in (0, 3):
        write(tmp_path / f"{first}.nc", range(first, first + 3))
    expected, wind = np.add.outer(np.arange(6), PATTERN), pickle.loads(pickle.dumps(open_fields(tmp_path))).u10
    for key in [(4,), (slice(None, None, -2), 1), (-1, 2, 3), ([5, 0, 5], slice(None, None, 2)), (slice(0, 0),)]:
        np.testing.assert_allclose(wind[key], expected[key], rtol=1e-6)
    points = wind.isel(lat=xr.DataArray([3, 0], dims="site"), lon=xr.DataArray([1, 4], dims="site"))
    np.testing.assert_allclose(points, expected[:, [3, 0], [1, 4]], rtol=1e-6)


def test_rotation_reads_each_component_once(shared, reads):
    open_fields(shared / "data/formats/wrf/test_wrf_*", ["u10", "v10"]).drop_vars("terrain").load()
    assert [name for name, _ in reads] == ["U10", "U10", "V10", "V10"]


def test_threads_share_a_bounded_number_of_handles(tmp_path, monkeypatch):
    monkeypatch.setattr(handles, "MOST_OPEN", 3)
    for hour in range(8):
        write(tmp_path / f"{hour}.nc", [hour])
    with open_fields(tmp_path) as fields, ThreadPoolExecutor(4) as pool:
        order = np.random.default_rng(0).integers(8, size=(24, 3))
        assert list(pool.map(lambda samples: hours_of(fields.isel(sample=samples)), order)) == order.tolist()
        assert len(handles._open) == 3
    assert not handles._open


def test_a_file_replaced_while_in_use_is_noticed(tmp_path):
    fields = open_fields(write(tmp_path / "a.nc", [0, 1]))
    write(tmp_path / "a.nc", [5])
    with pytest.raises(KMCastError, match="changed while it was in use"):
        fields.load()


def test_options_are_structured_configs():
    read = OmegaConf.merge(OmegaConf.structured(ReadOptions), {"names": {"u10": "U"}, "gfs_u_range": [-1, 1]})
    assert OmegaConf.to_object(read) == ReadOptions(names={"u10": "U"}, gfs_u_range=[-1, 1])
    stations = OmegaConf.merge(OmegaConf.structured(StationOptions), {"positions": {"A": {"lat": 1, "lon": 2}}})
    assert OmegaConf.to_object(stations).positions == {"A": {"lat": 1, "lon": 2}}


def test_optional_libraries_are_not_imported(request):
    script = "import sys, kmcast.data.readers; assert not {'eccodes', 'pyproj', 'scipy', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=request.config.rootpath, check=True)
