import os
import subprocess
import sys

import pytest

from kmcast.core.config.model import SpeedOptions
from kmcast.core.errors import KMCastError
from kmcast.model import device
from kmcast.model.machine import usable_cores


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"cpu.max": "100000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, quota):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(str(tmp_path)) == (quota or 64)


def test_a_users_own_settings_win_and_importing_kmcast_loads_no_paddle():
    code = (
        "import os, sys, kmcast; kmcast.Downscaler; assert 'paddle' not in sys.modules;"
        "from kmcast.model.machine import tune_process; tune_process();"
        "print(*(os.environ[name] for name in ('OMP_NUM_THREADS', 'MKL_DEBUG_CPU_TYPE')))"
    )
    own = os.environ | {"OMP_NUM_THREADS": "7", "MKL_DEBUG_CPU_TYPE": "4"}
    assert subprocess.check_output([sys.executable, "-c", code], env=own, text=True).split() == ["7", "4"]


def test_a_card_with_the_cpu_build_gets_the_install_command(monkeypatch, caplog):
    monkeypatch.setattr(device, "has_nvidia_card", lambda: True)
    monkeypatch.setattr(device, "has_gpu_build", lambda: False)
    assert not device.wants_gpu(SpeedOptions(), [0])
    assert "paddlepaddle-gpu" in caplog.text
    with pytest.raises(KMCastError, match="paddlepaddle-gpu"):
        device.wants_gpu(SpeedOptions(device="gpu"), [0])
