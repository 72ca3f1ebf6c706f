"""Two real ranks, over gloo on loopback."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import kmcast
from kmcast.core.config.defaults import default_config
from kmcast.data.simulation.ensemble import write_ensemble
from kmcast.model.store import load_model
from kmcast.modes.support import launch

TWO = "speed.processes=2"
LAUNCHER = [sys.executable, "-m", "paddle.distributed.launch", "--nproc_per_node", "2", "--host", "127.0.0.1"]
ENVIRONMENT = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(Path(kmcast.__file__).parent)}
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or launch.has_gpu_build(), reason="needs Linux and the CPU build"
)


def assert_close_weights(first, second):
    first, second = (load_model(folder / "model").weights for folder in (first, second))
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=3e-5, err_msg=name)


def ranks_of(job):
    return [int(pid) for pid in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.fixture(scope="module")
def alone(run, region, tmp_path_factory):
    """With dropout and both extra losses, which must not depend on how the batch is divided."""
    folder = tmp_path_factory.mktemp("alone")
    options = [*region.tiny, "train.n_iter=40", "train.val_freq=40", "train.optimizer.lr=5e-4", "train.loss.psd=0.1"]
    run(*options, f"output_dir={folder}")
    return SimpleNamespace(folder=folder, options=options)


def test_paddles_own_launcher_gives_the_weights_of_one_process_and_one_rank_writes(alone, tmp_path):
    line = [*LAUNCHER, kmcast.__file__, *alone.options, "output_dir=rank_${oc.env:PADDLE_TRAINER_ID}"]
    subprocess.run(line, cwd=tmp_path, env=ENVIRONMENT, check=True, timeout=300)
    assert_close_weights(tmp_path / "rank_0", alone.folder)
    assert not list((tmp_path / "rank_1").iterdir())
    assert "in 2 ranks" in (tmp_path / "log/workerlog.1").read_text()
    together, single = (load_model(each / "model").record["validation"] for each in (tmp_path / "rank_0", alone.folder))
    assert together == pytest.approx(single, rel=1e-3)


def test_a_dead_rank_ends_the_job_and_the_run_resumes_on_any_number(run, start, wait_for, alone, tmp_path):
    options = [*alone.options, "train.save_checkpoint_freq=2", f"output_dir={tmp_path}"]
    with start(*options, TWO) as job:
        wait_for((tmp_path / "checkpoint.safetensors").exists, job)
        ranks = ranks_of(job)
        os.kill(ranks[-1], signal.SIGKILL)
        assert "A rank failed" in job.communicate(timeout=120)[0]
    assert (len(ranks), job.returncode, all(map(has_ended, ranks))) == (2, 1, True)
    assert not (tmp_path / "model").exists()
    assert "Resuming from step" in run(*options)
    assert_close_weights(tmp_path, alone.folder)


@pytest.mark.parametrize("kind", [signal.SIGTERM, signal.SIGKILL])
def test_the_ranks_end_with_their_launcher_and_save_if_they_can(start, wait_for, region, tmp_path, kind):
    with start(*region.tiny, TWO, f"output_dir={tmp_path}") as job:
        wait_for(lambda: any(b"train/loss" in path.read_bytes() for path in tmp_path.glob("tensorboard/*")), job)
        ranks = ranks_of(job)
        job.send_signal(kind)
        output = job.communicate(timeout=120)[0]
    wait_for(lambda: all(map(has_ended, ranks)))
    assert ("Stopped" in output) == (tmp_path / "checkpoint.safetensors").exists() == (kind == signal.SIGTERM)


def test_predictions_and_scores_are_those_of_one_process(run, region, alone, tmp_path):
    use = [f"eval.pretrained_model_path={alone.folder}", "predict.members=2", "predict.steps=2", "verify.report=false"]
    xr.load_dataset(region.coarse).isel(time=slice(7)).to_netcdf(tmp_path / "seven.nc")
    run("mode=predict", *use, f"predict.input={tmp_path}/seven.nc", TWO, f"output_dir={tmp_path}/two")
    single = kmcast.Downscaler.load(alone.folder).predict(tmp_path / "seven.nc", members=2, steps=2)
    np.testing.assert_allclose(xr.load_dataset(tmp_path / "two/prediction.nc").u10, single.u10, atol=1e-5)
    assert [path.name for path in (tmp_path / "two").iterdir()] == ["prediction.nc"]

    scores = []
    for name, ranks in (("one", []), ("two", [TWO])):
        run("mode=eval", *use, *region.data, *ranks, "verify.chunk_samples=23", f"output_dir={tmp_path / name}")
        scores.append(json.loads((tmp_path / name / "scores.json").read_text())["grid"]["model"]["speed"]["crps"])
    assert scores[0] == pytest.approx(scores[1], rel=1e-6)


def test_a_rank_waits_for_a_slow_one_past_gloos_patience(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\nfrom kmcast.model.team import Team\nteam = Team.launched()\nteam.wait()\n"
        "time.sleep(33 * team.leads)\nassert team.gathered(team.rank) == [0, 1]\n"
    )
    subprocess.run([*LAUNCHER, "slow.py"], cwd=tmp_path, env=ENVIRONMENT, check=True, timeout=300)


def test_signals_do_not_break_the_ranks_exchanges(tmp_path):
    (tmp_path / "pestered.py").write_text(
        "import os, signal, subprocess\nfrom kmcast.model.team import Team\nteam = Team.launched()\nteam.wait()\n"
        "signal.signal(signal.SIGTERM, lambda *_: None)\n"
        "pest = subprocess.Popen(['sh', '-c', f'while kill {os.getpid()}; do sleep 0.003; done'])\n"
        "assert all(team.gathered(turn, in_step=turn % 20) == [turn, turn] for turn in range(400))\n"
        "pest.kill()\npest.wait()\nteam.gathered(None)\n"
    )
    subprocess.run([*LAUNCHER, "pestered.py"], cwd=tmp_path, env=ENVIRONMENT, check=True, timeout=300)


def test_calibration_is_shared_out_too(run, tmp_path):
    ensemble, truth = write_ensemble(tmp_path, height=4, width=4, starts=40, leads=2, members=3)
    options = ["experiment=trajectory", f"datasets.ensemble_path={ensemble}", f"datasets.truth_path={truth}"]
    options += ["train.n_iter=6", "train.optimizer.lr=1e-4", "verify.report=false", "speed.engine=paddle"]
    scores = []
    for name, ranks in (("one", []), ("two", [TWO])):
        run("--multirun", "mode=train,eval", *options, *ranks, f"output_dir={tmp_path / name}")
        scores.append(json.loads((tmp_path / name / "scores.json").read_text())["grid"]["model"]["t2m"]["crps"])
    assert scores[0] == pytest.approx(scores[1], rel=1e-4)


def test_gpu_ids_reach_the_launcher_under_its_names(monkeypatch):
    cards = SimpleNamespace(device=SimpleNamespace(cuda=SimpleNamespace(device_count=lambda: 3)))
    monkeypatch.setattr(launch, "import_paddle", lambda: cards)
    monkeypatch.setattr(launch, "wants_gpu", lambda *_: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    config = default_config()
    assert launch.launcher_options(config) == []
    config.gpu_ids = [0, 2]
    assert launch.launcher_options(config) == ["--devices", "4,7"]
    config.gpu_ids = [0, 3]
    with pytest.raises(kmcast.KMCastError, match="of the 3 GPUs"):
        launch.launcher_options(config)
