import numpy as np
import pytest
import scoringrules

from kmcast.model.device import import_paddle
from kmcast.model.ensembles.calibrate import noise_keys
from kmcast.model.ensembles.linear import fit_line
from kmcast.model.methods.base import Draws
from kmcast.model.methods.calibration import TrajectoryTransformer, correlated


@pytest.mark.parametrize("fair", [False, True])
@pytest.mark.parametrize(("size", "signal", "alpha", "beta"), [(3, 1.0, 1.0, 1.0), (9, 0.6, 0.8, 1.3)])
def test_the_fitted_line_is_the_derived_one(fair, size, signal, alpha, beta):
    rng, cases = np.random.default_rng(size), 100_000
    shared = signal * rng.standard_normal(cases)
    members = shared[:, None] + alpha * rng.standard_normal((cases, size))
    a, b, c = fit_line(members, 0.4 + shared + beta * rng.standard_normal(cases), fair=fair)

    left = beta**2 + signal**2 * alpha**2 / (size * signal**2 + alpha**2)
    factor = size / np.sqrt((size - 1) * (size - 2)) if fair else np.sqrt(size / (size + 1))
    assert (a, b) == pytest.approx((0.4, signal**2 / (signal**2 + alpha**2 / size)), abs=0.03)
    assert c == pytest.approx(np.sqrt(left) / alpha * factor, rel=0.02)


@pytest.mark.parametrize("size", [2, 3, 4, 9])
def test_the_loss_is_the_fair_crps_of_the_members_that_are_present(size):
    paddle, rng = import_paddle(), np.random.default_rng(size)
    target, output = rng.standard_normal((2, 5, size, 3, 2, 2), np.float32)
    target[rng.random(target.shape) < 0.25] = np.nan
    method = TrajectoryTransformer(leads=3)
    batch = method.batch(Draws((0,), range(5), 5), np.zeros((5, size, 6, 2, 2), np.float32), target)
    loss = method.loss(paddle.to_tensor(output), {name: paddle.to_tensor(each) for name, each in batch.items()})

    cases = [errors[np.isfinite(errors)] for errors in np.moveaxis(output - target, 1, -1).reshape(-1, size)]
    scores = [
        scoringrules.crps_ensemble(0.0, each, estimator="fair", backend="numpy") for each in cases if len(each) > 1
    ]
    assert loss.item() == pytest.approx(np.sum(scores) / len(cases), rel=1e-5)


def test_noise_has_unit_variance_and_the_stated_correlations():
    noise = correlated(np.random.default_rng(0).standard_normal((3000, 5, 1, 4, 6)), [0.9, 0.0, 0.5])
    np.testing.assert_allclose(noise.var(axis=0), 1, atol=0.12)
    found = [np.mean(np.delete(noise, 0, axis) * np.delete(noise, -1, axis)) for axis in (1, 3, 4)]
    assert found == pytest.approx([0.9, 0.0, 0.5], abs=0.02)


def test_a_label_is_the_same_in_any_type():
    keys = [noise_keys(np.array(labels)).tolist() for labels in ([3, 1], [3.0, 1.0], ["3", "1"], ["r3i1", "r1i1"])]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert len({*keys[0], *keys[3]}) == 4
