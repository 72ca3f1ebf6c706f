"""A killed or stopped command, given again, ends as an unbroken one. KMCAST_KILLS=50 makes this a long test."""

import os
import signal
import time
from itertools import count

import numpy as np
import pandas as pd
import pytest
import xarray as xr

KILLS = int(os.environ.get("KMCAST_KILLS", 2))


@pytest.fixture
def survive(run, start, wait_for, tmp_path):
    """Kill a command KILLS times in all, and hold each result that it then reaches against the unbroken one."""

    def check(options, saving, saved, same):
        """`saving` is a glob of what exists during a save, and `saved` of what one leaves."""
        unbroken, rng, kills = tmp_path / "unbroken", np.random.default_rng(0), {"early": 0, "any": 0, "saving": 0}
        began = time.monotonic()
        with start(*options, f"output_dir={unbroken}") as job:
            wait_for(lambda: any(unbroken.glob(saved)), job)
            preparing = time.monotonic() - began
            assert job.communicate() and job.returncode == 0
        working, resumed = time.monotonic() - began - preparing, False
        for folder in (tmp_path / str(number) for number in count()):
            while sum(kills.values()) < KILLS:
                moment = ("saving", "any", "any", "saving", "early", "any")[sum(kills.values()) % 6]
                with start(*options, f"output_dir={folder}") as job:
                    earlier = {path: path.stat().st_mtime_ns for path in folder.glob(saved)}
                    if moment != "early":
                        wait_for(lambda: job.poll() is not None or is_new(folder, saved, earlier))  # noqa: B023
                    time.sleep(rng.uniform(0, preparing if moment == "early" else 0.4 * working))
                    while moment == "saving" and job.poll() is None and not any(folder.glob(saving.format(job.pid))):
                        pass
                    job.kill()
                    resumed |= "Resuming" in (output := job.communicate()[0])
                if job.returncode != -signal.SIGKILL:
                    assert job.returncode == 0, output
                    break
                kills[moment] += 1
            resumed |= "Resuming" in run(*options, f"output_dir={folder}")
            same(folder, unbroken)
            assert not [*folder.glob(".*partial"), *folder.glob(".*unfinished")]
            if sum(kills.values()) == KILLS:
                print(f"Kills: {kills}, over {int(folder.name) + 1} runs")
                return resumed
        return None

    return check


def is_new(folder, pattern, earlier):
    try:
        return any(earlier.get(path) != path.stat().st_mtime_ns for path in folder.glob(pattern))
    except FileNotFoundError:
        return False


def same_model(first, second):
    for name in ("weights.safetensors", "fields.safetensors", "model.json"):
        assert (first / "model" / name).read_bytes() == (second / "model" / name).read_bytes(), name


def same_prediction(first, second):
    xr.testing.assert_identical(*(xr.load_dataset(folder / "prediction.nc") for folder in (first, second)))
    pd.testing.assert_frame_equal(*(pd.read_csv(folder / "prediction_sites.csv") for folder in (first, second)))


CHECKPOINTS = ".checkpoint.safetensors.{}.partial", "checkpoint.safetensors"


def test_training(survive, region):
    assert survive([*region.tiny, "train.n_iter=60", "train.save_checkpoint_freq=3"], *CHECKPOINTS, same_model)


def test_distillation(survive, region, trained):
    options = ["mode=distill", trained.use, *region.data, "train.n_iter=24", "train.save_checkpoint_freq=2"]
    assert survive(options, *CHECKPOINTS, same_model)


@pytest.fixture
def long_prediction(region, trained, tmp_path):
    fine = xr.open_dataset(region.fine)
    (tmp_path / "sites.csv").write_text(f"name,lat,lon\nMiddle,{fine.lat.mean().item()},{fine.lon.mean().item()}\n")
    options = [f"predict.input={region.coarse}", f"predict.sites={tmp_path}/sites.csv", "predict.save_seconds=0"]
    return ["mode=predict", trained.use, *options, "predict.members=48", "predict.steps=1"]


PROGRESS = ".prediction.nc.unfinished/.progress.json.{}.partial", ".prediction.nc.unfinished/progress.json"


def test_prediction(survive, long_prediction):
    assert survive(long_prediction, *PROGRESS, same_prediction)


def test_ctrl_c_and_sigterm_save_a_training_run(run, start, wait_for, region, trained, tmp_path):
    options = [*region.tiny, "train.n_iter=200", f"output_dir={tmp_path}"]
    for runs, kind in enumerate((signal.SIGINT, signal.SIGTERM)):
        with start(*options) as job:
            next(line for line in job.stdout if "validation CRPS" in line)
            job.send_signal(kind)
            assert "and saved. The same command resumes" in job.communicate()[0]
        assert len(list(tmp_path.glob("checkpoint*"))) == runs + 1
    assert "Resuming from step" in run(*options)
    same_model(tmp_path, trained.folder)


def test_a_stopped_prediction_is_saved_and_guarded_and_never_mixed_with_another(
    run, start, wait_for, long_prediction, tmp_path
):
    options = [*long_prediction, f"output_dir={tmp_path}"]
    with start(*options) as job:
        wait_for((tmp_path / PROGRESS[1]).exists, job)
        job.send_signal(signal.SIGSTOP)
        assert "Another command is writing" in run(*options, fails=True)
        job.send_signal(signal.SIGTERM)
        job.send_signal(signal.SIGCONT)
        assert "and saved. The same command resumes" in job.communicate()[0]
    assert not (tmp_path / "prediction.nc").exists()
    assert "starts afresh" in run(*options, "predict.members=1")
    assert xr.load_dataset(tmp_path / "prediction.nc").sizes["member"] == 1
