import numpy as np
import pytest

from kmcast.core.config.model import SpeedOptions, UNetOptions
from kmcast.model.device import Device
from kmcast.model.engines.eager import PaddleEngine
from kmcast.model.engines.tiling import Tiled
from kmcast.model.networks import Architecture
from kmcast.model.networks.initial import initial_weights

LEVEL = np.full((1, 1), 0.3, np.float32)


def engine_of(architecture):
    device, rng = Device.open(SpeedOptions(device="cpu")), np.random.default_rng(0)
    weights = {
        name: each + 0.05 * rng.standard_normal(each.shape, "f")
        for name, each in initial_weights(architecture, 0).items()
    }
    return PaddleEngine(architecture.build(device.operators(), weights), device)


@pytest.mark.parametrize(("multipliers", "blocks"), [([1], 1), ([1, 2], 2), ([1, 1, 2], 1)])
def test_tiles_of_the_light_network_equal_one_pass(multipliers, blocks):
    architecture = Architecture("light", 3, 2, UNetOptions(16, multipliers, blocks, 0.0, 1))
    engine, fields = engine_of(architecture), np.random.default_rng(1).standard_normal((1, 3, 232, 200), "f")
    whole = engine(fields, LEVEL)
    np.testing.assert_allclose(Tiled(engine, architecture, 64)(fields, LEVEL), whole, atol=1e-4 * np.abs(whole).max())


def test_tiles_of_the_papers_network_leave_no_seam():
    architecture = Architecture("sr3", 1, 1, UNetOptions(16, [1, 2], 1, 0.0, 4))
    # On a ramp, each tile is normalised differently, so tiles that merely met would leave steps.
    ramp = np.broadcast_to(np.linspace(-2, 2, 384, dtype="f"), (1, 1, 64, 384)).copy()
    profile = Tiled(engine_of(architecture), architecture, 96)(ramp, LEVEL)[0, 0, 32]
    gradients = np.abs(profile[2:] - profile[:-2])[40:-40]
    at_cuts = [gradients[cut - 41] for cut in (96, 192, 288)]
    assert max(at_cuts) < 0.2 * np.ptp(profile[40:-40])
    for cut, gradient in zip((96, 192, 288), at_cuts, strict=True):
        assert gradient < 1.5 * max(gradients[cut - 47], gradients[cut - 35])
