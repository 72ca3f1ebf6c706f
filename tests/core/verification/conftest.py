import numpy as np
import pandas as pd
import pytest
import xarray as xr


@pytest.fixture(scope="session")
def fields():
    """Make a Dataset of ([member,] sample, lat, lon) arrays, on a 0.03° grid from 10°N 100°E."""

    def make(step="6h", **variables):
        samples, height, width = next(iter(variables.values())).shape[-3:]
        dims = ("member", "sample", "lat", "lon")
        coords = {
            "time": ("sample", pd.date_range("2020-01-31", periods=samples, freq=step)),
            "lat": 10 + 0.03 * np.arange(height),
            "lon": 100 + 0.03 * np.arange(width),
        }
        return xr.Dataset({name: (dims[-each.ndim :], np.float32(each)) for name, each in variables.items()}, coords)

    return make


@pytest.fixture(scope="session")
def case(fields):
    """A calibrated five-member forecast of wind and temperature, its truth, and the truth's 4 × 4 cell means."""
    rng = np.random.default_rng(1)
    draws = {
        name: level + 0.4 * rng.normal(size=(12, 16, 24)).cumsum(-1).cumsum(-2) + rng.normal(size=(6, 12, 16, 24))
        for name, level in (("u10", 3), ("v10", -1), ("t2m", 278))
    }
    forecast = fields(**{name: values[1:] for name, values in draws.items()})
    truth = fields(**{name: values[0] for name, values in draws.items()})
    coarse = truth.coarsen(lat=4, lon=4).mean()
    terrain = xr.DataArray(np.tile(100.0 * np.arange(-6, 18), (16, 1)), dims=("lat", "lon"))
    return forecast, truth.assign(terrain=terrain.clip(0), landmask=1.0 * (terrain > 0)), coarse


@pytest.fixture(scope="session")
def station():
    def make(name="A", lat=10.03, lon=100.06, time=("2020-01-31",), **values):
        return pd.DataFrame(
            {"station": name, "time": pd.to_datetime(list(time), format="ISO8601"), "lat": lat, "lon": lon, **values}
        )

    return make
