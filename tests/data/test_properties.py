"""Seeded random cases of rotation, pairing and splitting, against oracles that share no code with them."""

import numpy as np
import pyproj
import pytest
import xarray as xr

from kmcast import KMCastError, open_fields
from kmcast.data.pairing import START, pair_samples, split_samples


@pytest.mark.parametrize("seed", range(12))
def test_wind_along_any_conformal_grid_is_turned_to_its_true_bearing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    lat, lon = rng.choice([-1, 1]) * rng.uniform(20, 70), rng.uniform(-180, 180) if seed % 3 else 180
    projection = pyproj.Proj(proj=("lcc", "stere")[seed % 2], lat_1=lat, lat_0=lat, lon_0=lon, R=6_371_000)
    step, (height, width) = rng.uniform(2e3, 2e4), rng.integers(3, 14, 2)
    # Either axis may run backwards; the wind is along the projection's axes all the same.
    x, y = (rng.uniform(-8e5, 8e5) + rng.choice([-step, step]) * np.arange(size) for size in (width, height))
    plane = np.meshgrid(x, y)
    lons, lats = projection(*plane, inverse=True)
    along, across = rng.normal(0, 8, (2, height, width))
    wind = {
        name: (("time", "y", "x"), values[None], {"standard_name": f"{axis}_wind", "units": "m/s"})
        for name, axis, values in (("u10", "x", along), ("v10", "y", across))
    }
    coords = {"time": np.array(["2020-01-01"], "M8[ns]"), "x": x, "y": y}
    xr.Dataset(wind, coords | {"lat": (("y", "x"), lats), "lon": (("y", "x"), lons)}).to_netcdf(tmp_path / "a.nc")
    fields = open_fields(tmp_path / "a.nc")
    downwind = projection(plane[0] + along, plane[1] + across, inverse=True)
    bearing, speed = np.radians(pyproj.Geod(a=6_371_000, f=0).inv(lons, lats, *downwind)[0]), np.hypot(along, across)
    np.testing.assert_allclose([fields.u10[0], fields.v10[0]], speed * [np.sin(bearing), np.cos(bearing)], atol=2e-3)


def random_samples(rng):
    """Rows of valid hour and start, with repeats and in no order; and their Dataset."""
    kind, start = (
        rng.choice(["forecast", "analysis", "no start"], p=[0.6, 0.2, 0.2]),
        rng.integers(0, 6, rng.integers(1, 25)),
    )
    valid = start + (rng.integers(0, 5, len(start)) if kind == "forecast" else 0)
    coords = {"time": valid} | ({} if kind == "no start" else {START: start})
    origin, hour = np.datetime64("1969-12-31T21", "ns"), np.timedelta64(1, "h")
    fields = xr.Dataset(coords={name: ("sample", origin + hour * hours) for name, hours in coords.items()})
    return list(zip(valid, start, strict=True)), fields


@pytest.mark.parametrize("by_start", [True, False])
def test_pairs_are_those_of_a_search_through_all_samples(by_start):
    rng = np.random.default_rng(0)
    for _ in range(60):
        (ours, first), (theirs, second) = random_samples(rng), random_samples(rng)
        same_run = by_start and all(any(valid != start for valid, start in rows) for rows in (ours, theirs))
        expected = []
        for at, (valid, start) in enumerate(ours):
            matches = [
                (-s, other) for other, (v, s) in enumerate(theirs) if v == valid and (s == start or not same_run)
            ]
            expected += [(at, min(matches)[1])] if matches else []
        if expected:
            assert list(zip(*pair_samples(first, second, by_start=by_start), strict=True)) == expected
        else:
            with pytest.raises(KMCastError, match="no common times"):
                pair_samples(first, second, by_start=by_start)


def test_splits_are_the_fewest_whole_valid_times_from_the_end():
    rng = np.random.default_rng(0)
    for _ in range(300):
        seconds = rng.integers(-20, rng.integers(-19, 40), rng.integers(1, 80))
        held_out, validation, most = rng.integers(0, 20), rng.integers(0, 10), rng.integers(-1, 60)
        rest, ends = sorted(range(len(seconds)), key=seconds.__getitem__), []
        for wanted in (held_out, validation):
            end = []
            while rest and (len(end) < wanted or (end and seconds[rest[-1]] == seconds[end[0]])):
                end.insert(0, rest.pop())
            ends.append(end)
        if rest:
            split = split_samples(seconds, held_out, validation, most)
            assert [split.held_out.tolist(), split.validation.tolist()] == ends
            assert split.train.tolist() == (rest[:most] if most > 0 else rest)
        else:
            with pytest.raises(KMCastError, match="Nothing is left to train on"):
                split_samples(seconds, held_out, validation, most)
