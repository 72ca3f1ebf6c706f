"""Both samplers on Gaussian data, whose denoiser is exact."""

import numpy as np
import pytest

from kmcast.core.config.prediction import Sampling
from kmcast.model.methods.diffusion import ContinuousDiffusion, PublishedDiffusion, ScheduledDiffusion

SCHEDULE = {"schedule": "linear", "n_timestep": 2000, "linear_start": 1e-6, "linear_end": 1e-2}
PAPER, PUBLISHED = (
    kind(training_schedule=SCHEDULE, sampling_schedule=SCHEDULE) for kind in (ScheduledDiffusion, PublishedDiffusion)
)


def sample(method, mean, deviation, sampling, size):
    """Generate through a network that is exact for N(mean, deviation²); count its evaluations."""
    calls = []

    def network(fields, level):
        calls.append(level)
        level = level.astype(float).item()
        sigma = np.exp(4 * level) if method.name == "fast" else np.sqrt(level**-2 - 1)
        x = fields.astype(float) * np.hypot(1, sigma)
        clean = mean + (x - mean) * deviation**2 / (deviation**2 + sigma**2)
        noise = (x - clean) / sigma
        return (noise if method.name == "published" else (noise - sigma * clean) / np.hypot(1, sigma)).astype("f")

    def noise(stream):
        values = np.random.default_rng(stream).standard_normal((1, 1, 1, size), np.float32)
        return (values - values.mean()) / values.std()

    return method.generate(network, np.zeros((1, 0, 1, size), "f"), noise, sampling), len(calls)


@pytest.mark.parametrize(
    ("method", "mean", "deviation"),
    [
        *((PUBLISHED, 0.36, deviation) for deviation in (0.003, 0.011, 0.05)),
        *((PAPER, 0.5, deviation) for deviation in (0.1, 1.0, 3.0)),
        (ContinuousDiffusion(), 0.2, 1.0),
    ],
)
def test_the_default_solver_has_the_right_mean_and_spread(method, mean, deviation):
    members, evaluations = sample(method, mean, deviation, Sampling(), 1000)
    assert evaluations <= 20
    assert members.mean() == pytest.approx(mean, abs=0.02 * deviation)
    assert members.std() == pytest.approx(deviation, rel=0.03)


def test_the_ancestral_sampler_has_its_closed_form_variance_which_is_too_narrow_at_the_published_scale():
    deviation, betas = 0.011, np.linspace(1e-6, 1e-2, 2000)
    cumulative, variance = np.cumprod(1 - betas), 1.0
    for step in reversed(range(2000)):  # Ho et al. 2020, equations 6 and 7
        now, before = cumulative[step], cumulative[step - 1] if step else 1.0
        slope = np.sqrt(now) * deviation**2 / (now * deviation**2 + 1 - now)
        gain = (np.sqrt(before) * betas[step] * slope + np.sqrt(1 - betas[step]) * (1 - before)) / (1 - now)
        variance = gain**2 * variance + betas[step] * (1 - before) / (1 - now)
    members, evaluations = sample(PUBLISHED, 0.36, deviation, Sampling(sampler="ancestral"), 20_000)
    assert evaluations == 2000
    assert members.mean() == pytest.approx(0.36, abs=0.02 * deviation)
    assert members.std() == pytest.approx(np.sqrt(variance), rel=0.015)
    assert 0.85 < np.sqrt(variance) / deviation < 0.95
