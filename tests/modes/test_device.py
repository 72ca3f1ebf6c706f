import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import kmcast
from kmcast.core.config.model import SpeedOptions
from kmcast.model.device import Device, has_gpu_build, has_nvidia_card
from kmcast.model.engines.eager import PaddleEngine
from kmcast.model.store import load_model

needs_a_gpu = pytest.mark.skipif(not (has_nvidia_card() and has_gpu_build()), reason="needs Paddle on an NVIDIA card")


def test_every_speed_setting_matches_float32_and_learns_on_the_cpu(run):
    small = ["model.unet.inner_channel=16", "model.unet.channel_multiplier=[1,2]", "model.unet.res_blocks=1"]
    log = run("mode=check", "speed.device=cpu", *small, "datasets.train.patch=[32,32]")
    for setting in ("channels_last", "fused_attention", "compile", "cpu_kernels"):
        assert re.search(rf"speed.{setting}=true +ok ", log), log
    assert "580,000 steps would take" in log


def test_the_documented_example_runs_the_exported_graph(run, trained, tmp_path, monkeypatch):
    run("mode=export", trained.use, cwd=tmp_path)
    page = (Path(kmcast.__file__).parent / "docs/models.md").read_text()
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path("example.py")
    model, device = load_model(trained.model), Device.open(SpeedOptions(device="cpu"))
    paddle = PaddleEngine(model.architecture.build(device.operators(), model.weights), device)
    np.testing.assert_allclose(example["output"], paddle(example["fields"], example["level"]), atol=1e-4)
    assert example["about"]["task"] == json.loads((trained.model / "model.json").read_text())["task"]


@pytest.mark.gpu
@needs_a_gpu
def test_every_speed_setting_passes_on_the_gpu(run):
    assert "FAILED" not in run("mode=check", "speed.device=gpu")


@pytest.mark.gpu
@needs_a_gpu
def test_a_gpu_predicts_what_a_cpu_does(region, trained):
    coarse = kmcast.open_fields(region.coarse).isel(sample=[0])
    on_gpu, on_cpu = (kmcast.Downscaler.load(trained.model, device=name).predict(coarse) for name in ("gpu", "cpu"))
    np.testing.assert_allclose(on_gpu.u10, on_cpu.u10, atol=0.05)
