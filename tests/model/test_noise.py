import numpy as np
import pytest

from kmcast.model.noise import KeyedNoise
from kmcast.model.task import WHOLE

HOUR = 3600


def draw(noise, members, seconds, window=WHOLE, stream=0):
    return noise(np.array(members), np.array(seconds), window, stream)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_a_field_depends_on_its_key_alone():
    noise = KeyedNoise(1, (2, 20, 30), HOUR, 0.7)
    together = draw(noise, [0, 3, 3], [5 * HOUR, 6 * HOUR, -HOUR])
    np.testing.assert_array_equal(draw(noise, [3, 3], [-HOUR, 6 * HOUR]), together[[2, 1]])
    np.testing.assert_array_equal(draw(noise, [0], [5 * HOUR], (slice(4, 9), slice(7, 30))), together[:1, :, 4:9, 7:])


@pytest.mark.parametrize("lag_one", [0.0, 0.5, 0.9])
def test_a_member_is_an_autoregression_in_time_with_unit_variance(lag_one):
    fields = draw(KeyedNoise(1, (2, 200, 200), HOUR, lag_one), [0] * 4, [0, HOUR, 2 * HOUR, HOUR // 3])
    np.testing.assert_allclose(fields.std(axis=(1, 2, 3)), 1, atol=0.01)
    assert correlation(fields[0], fields[1]) == pytest.approx(lag_one, abs=0.02)
    assert correlation(fields[0], fields[2]) == pytest.approx(lag_one**2, abs=0.02)


@pytest.mark.parametrize(("step", "phase", "first"), [(24 * HOUR, 0, 12 * HOUR), (HOUR, 1800, 1800)])
def test_stamps_at_noon_or_half_past_add_no_memory(step, phase, first):
    fields = draw(KeyedNoise(1, (2, 100, 100), step, 0.3, phase), [0, 0], [first, first + step])
    assert correlation(*fields) == pytest.approx(0.3, abs=0.03)


def test_members_seeds_and_streams_are_independent():
    noise, other = (KeyedNoise(seed, (2, 100, 100), HOUR, 0.5) for seed in (1, 2))
    first = draw(noise, [0], [0])
    for second in (draw(noise, [1], [0]), draw(other, [0], [0]), draw(noise, [0], [0], stream=1)):
        assert abs(correlation(first, second)) < 0.03
