"""A tiny simulated region, and models trained on it through the command line."""

from types import SimpleNamespace

import pytest

from kmcast.core.config.simulation import SimulationOptions
from kmcast.data.simulation import write_region


@pytest.fixture(scope="session")
def region(tmp_path_factory):
    options = SimulationOptions(height=27, width=38, samples=144, start="2020-12-20")
    coarse, fine = write_region(options, tmp_path_factory.mktemp("region"))
    data = [f"datasets.ds_gfs_path={coarse}", f"datasets.ds_wrf_path={fine}"]
    tiny = ["experiment=small", "model.unet.inner_channel=16", "datasets.train.batch_size=8", *data]
    return SimpleNamespace(coarse=coarse, fine=fine, data=data, tiny=tiny)


@pytest.fixture(scope="session")
def trained(run, region, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    log = run(*region.tiny, "train.n_iter=200", f"output_dir={folder}")
    return SimpleNamespace(
        folder=folder, model=folder / "model", log=log, use=f"eval.pretrained_model_path={folder / 'model'}"
    )
