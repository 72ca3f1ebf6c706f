import numpy as np
import pytest
from scipy import ndimage, signal, special

from kmcast.core.config.model import LossOptions
from kmcast.model.device import import_paddle

paddle = import_paddle()
from kmcast.model.training.losses import distribution_loss, field_losses, spectral_loss, welch  # noqa: E402


def temperatures(seed, shape=(2, 1, 40, 150), smooth=1.0):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return 290 + 8 * ndimage.gaussian_filter(noise, (0, 0, smooth, smooth)) + 0.1 * noise


@pytest.mark.parametrize("width", [150, 64, 37])
def test_the_spectrum_is_scipys(width):
    fields = temperatures(0, (2, 1, 9, width)).astype(np.float32)
    wanted = signal.welch(fields.astype(float), window="hann", nperseg=min(width, 64))[1].mean(axis=-2)
    assert wanted.shape[-1] == min(width, 64) // 2 + 1
    np.testing.assert_allclose(welch(paddle.to_tensor(fields)).numpy(), wanted, rtol=1e-3)


def test_twice_the_amplitude_costs_the_log_of_four_at_every_wavenumber():
    truth = paddle.to_tensor(temperatures(0))
    assert spectral_loss(2 * truth, truth).item() == pytest.approx(np.log10(4) ** 2, rel=1e-3)


def test_the_divergence_tends_to_the_hard_histograms():
    forecast, truth = temperatures(1, smooth=1.5) + 0.5, temperatures(2)

    def hard(mine, right):
        edges = np.linspace(right.min(), right.max(), 101)
        own, theirs = (np.histogram(each.clip(edges[0], edges[-1]), edges)[0] + 0.5 for each in (mine, right))
        return special.rel_entr(own / own.sum(), theirs / theirs.sum()).sum()

    wanted = np.mean([hard(*pair) for pair in zip(forecast, truth, strict=True)])
    tensors = paddle.to_tensor(forecast), paddle.to_tensor(truth)
    gaps = [abs(distribution_loss(*tensors, softness).item() - wanted) for softness in (1, 1e-2, 1e-6)]
    assert gaps[2] < 1e-6 < gaps[1] < gaps[0] < 0.1 * wanted


@pytest.mark.parametrize(
    "loss",
    [lambda forecast, truth: (forecast - truth).abs().mean(), spectral_loss, distribution_loss],
    ids=["mae", "psd", "kl"],
)
def test_each_gradient_is_the_finite_difference_and_leads_downhill(loss):
    start, truth = temperatures(1, smooth=2.0), paddle.to_tensor(temperatures(2))
    forecast = paddle.to_tensor(start, stop_gradient=False)
    before = loss(forecast, truth)
    before.backward()
    gradient = forecast.grad.numpy()
    assert np.mean(gradient != 0) > 0.9
    for direction in np.random.default_rng(3).standard_normal((4, *start.shape)):
        above, below = (loss(paddle.to_tensor(start + step * direction), truth).item() for step in (1e-7, -1e-7))
        assert (above - below) / 2e-7 == pytest.approx((gradient * direction).sum(), rel=2e-3)
    assert loss(paddle.to_tensor(start - 1e-3 * gradient / np.abs(gradient).max()), truth) < before


def test_the_terms_vanish_at_the_truth_and_ignore_units_and_survive_flat_fields():
    weights = LossOptions(psd=0.5, kl=0.3)
    forecast, truth = (paddle.to_tensor(temperatures(seed, smooth=seed), "float32") for seed in (2, 1))
    total = field_losses(forecast, truth, weights).item()
    assert total == pytest.approx(
        (0.5 * spectral_loss(forecast, truth) + 0.3 * distribution_loss(forecast, truth)).item()
    )
    assert field_losses(1.8 * forecast - 459.67, 1.8 * truth - 459.67, weights).item() == pytest.approx(total, rel=1e-3)
    assert field_losses(truth, truth, weights).item() == pytest.approx(0, abs=1e-6)
    assert np.isfinite(field_losses(forecast, 0 * truth + 280, weights).item())
