"""Tiling at random sizes, with stand-ins for the network whose whole pass is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from kmcast.model.engines.tiling import Tiled, pad, round_up

LEVEL = np.zeros((2, 1), np.float32)


def case(seed, bounded):
    random = np.random.default_rng(seed)
    multiple, tile = 2 ** int(random.integers(6)), int(random.integers(16, 130))
    shape = [round_up(int(size), multiple) for size in random.integers(1, 300, 2)]
    reach = multiple + int(random.integers(40)) if bounded else None
    architecture = SimpleNamespace(multiple=multiple, reach=reach, outputs=1)
    return architecture, tile, random.standard_normal((2, 1, *shape), "f")


@pytest.mark.parametrize("seed", range(25))
def test_tiles_equal_one_pass_where_the_reach_is_bounded(seed):
    architecture, tile, fields = case(seed, bounded=True)
    multiple, reach = architecture.multiple, architecture.reach

    def engine(part, _):
        """Pools in blocks, as a U-Net does, so a tile that starts within a block would differ."""
        height, width = part.shape[2:]
        blocks = part.reshape(2, 1, height // multiple, multiple, width // multiple, multiple).mean(axis=(3, 5))
        pooled = blocks.repeat(multiple, 2).repeat(multiple, 3)
        return pooled + uniform_filter(part, 2 * reach + 1, mode="constant", axes=(2, 3))

    np.testing.assert_allclose(Tiled(engine, architecture, tile)(fields, LEVEL), engine(fields, LEVEL), atol=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_blended_tiles_have_weights_that_add_up_to_one_and_a_bounded_size(seed):
    architecture, tile, fields = case(seed, bounded=False)

    def engine(part, _):
        assert all(size % architecture.multiple == 0 for size in part.shape[2:])
        assert max(part.shape[2:]) <= round_up(tile, architecture.multiple) + 2 * round_up(48, architecture.multiple)
        return 2 * part

    np.testing.assert_allclose(Tiled(engine, architecture, tile)(fields, LEVEL), 2 * fields, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_tiles_that_disagree_are_joined_without_a_step(seed):
    architecture, tile, fields = case(seed, bounded=False)
    offsets = np.random.default_rng(seed)
    output = Tiled(lambda part, _: np.full_like(part, offsets.integers(2)), architecture, tile)(fields, LEVEL)
    assert all(np.abs(np.diff(output, axis=axis)).max(initial=0) < 0.1 for axis in (2, 3))


def test_padding_reflects_at_any_size():
    random = np.random.default_rng(0)
    for _ in range(50):
        fields, multiple = random.normal(size=(2, *random.integers(1, 40, 2))), 2 ** int(random.integers(6))
        mirrors = [np.r_[0:size, size - 1 : -1 : -1] for size in fields.shape[1:]]
        rows, columns = (np.resize(mirror, -(-len(mirror) // 2 // multiple) * multiple) for mirror in mirrors)
        np.testing.assert_array_equal(pad(fields, multiple), fields[:, rows][:, :, columns])
