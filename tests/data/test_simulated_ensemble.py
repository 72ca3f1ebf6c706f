import numpy as np
import pytest
import xarray as xr

from kmcast import KMCastError
from kmcast.core.config.reading import ReadOptions
from kmcast.data.ensembles.trajectories import Trajectories, Truth
from kmcast.data.scoring_inputs import is_simulated
from kmcast.data.simulation.ensemble import World, write_ensemble


def test_without_its_bias_a_member_is_as_good_as_the_truth():
    world, starts = World(8, 8, seed=0), range(0, 1200, 4)
    leads = np.arange(1, 5)
    normal = np.stack([world.climate(start + leads) for start in starts])
    bias = np.stack([world.bias(start, 4) for start in starts])
    members = np.stack([world.forecast(start, range(4), 4) for start in starts], axis=1) - normal - bias
    truth = np.array([[world.truth(start + lead) for lead in leads] for start in starts]) - normal
    pooled = {"axis": (0, 2, 3)}
    error = np.mean((members.mean(axis=0) - truth) ** 2, **pooled)
    np.testing.assert_allclose(np.sqrt(5 / 4 * members.var(axis=0, ddof=1).mean(**pooled) / error), 1, atol=0.06)
    assert members.var() / truth.var() == pytest.approx(1, abs=0.06)
    np.testing.assert_allclose(np.bincount((members < truth).sum(axis=0).ravel()) / truth.size, 0.2, atol=0.02)
    assert (np.diff(error) > 0).all() and error[0] < 0.6 * truth.var() < error[-1]
    assert np.corrcoef(truth[..., 1:].ravel(), truth[..., :-1].ravel())[0, 1] > 0.7
    assert np.sqrt(np.mean(bias**2)) > 0.5 and 0 < bias.std(axis=0).mean() < 0.3


def test_values_do_not_depend_on_how_much_is_written(tmp_path):
    size = {"height": 4, "width": 5}
    few = write_ensemble(tmp_path / "few", **size, starts=5, members=2, leads=3)
    many = write_ensemble(tmp_path / "many", **size, starts=4, members=5, leads=4, first_start=3)
    for paths, shape in zip(zip(few, many, strict=True), ((2, 2, 3, 4, 5), (4, 4, 5)), strict=True):
        first, second = xr.align(*(xr.load_dataset(path, decode_timedelta=True).t2m for path in paths))
        assert first.shape == shape
        np.testing.assert_array_equal(first, second)
    forecast = Trajectories.open(many[0], ReadOptions())
    truth = Truth.open(many[1], ReadOptions(), forecast)
    assert truth.covered.all() and is_simulated(forecast.data) and is_simulated(truth.data)
    np.testing.assert_allclose(truth.values(np.array([1]))[0, 2, 0], World(4, 5, 0).truth(3 + 1 + 3), rtol=1e-6)


def test_sizes_past_the_limits_are_refused(tmp_path):
    with pytest.raises(KMCastError, match="simulate.members is 1001"):
        write_ensemble(tmp_path, members=1001)
