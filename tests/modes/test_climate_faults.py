"""`mode=correct` and `mode=energy` on a full disk, killed, or asked for too much."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock, patch

import netCDF4
import numpy as np
import pytest
import xarray as xr

import kmcast
from kmcast.core.config.defaults import default_config
from kmcast.modes import correct, energy

MODES = {"correct": correct, "energy": energy}
LIMITED = """import resource, signal, sys
from kmcast.modes.cli import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
main()"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    wind = np.random.default_rng(0).normal(0, 4, (2, 720, 3, 3)).astype("f4")
    variables = {key: (("time", "lat", "lon"), wind[at], {"units": "m s-1"}) for at, key in enumerate(("u10", "v10"))}
    times = xr.date_range("2001-01-01T12", periods=720, calendar="360_day")
    xr.Dataset(variables, {"time": times, "lat": [10.0, 11, 12], "lon": [20.0, 21, 22]}).to_netcdf(folder / "wind.nc")
    (folder / "sites.csv").write_text("name,lat,lon\nA,10.5,20.5\n")
    return folder


def options_of(mode, inputs, wind=None):
    wind = str(wind or inputs / "wind.nc")
    if mode == "correct":
        return dict.fromkeys(("input", "historical", "reference"), wind)
    return {"input": wind, "sites": str(inputs / "sites.csv"), "within_day_std": 2.0}


def run_mode(mode, folder, options, report=lambda path, *_: path.write_text("KMCast")):
    """Without the figures, which are slow."""
    config = default_config()
    config.output_dir = str(folder)
    vars(getattr(config, mode)).update(options)
    with patch.multiple(energy, resource_section=lambda *_: None, write_energy_report=report):
        MODES[mode].run(config)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module", params=MODES)
def earlier(request, inputs, tmp_path_factory):
    """A mode, the folder of a finished run, and options that would change its results."""
    mode, folder = request.param, tmp_path_factory.mktemp("earlier")
    run_mode(mode, folder, options_of(mode, inputs))
    return mode, folder, options_of(mode, inputs) | ({"method": "eqm"} if mode == "correct" else {"hub_height": 50})


def run_limited(mode, folder, options, size, action):
    """A write past `size` fails, as on a full disk; or, with SIG_DFL, ends the process there as SIGKILL would."""
    arguments = [f"mode={mode}", f"output_dir={folder}", *(f"{mode}.{key}={value}" for key, value in options.items())]
    line = [sys.executable, "-c", LIMITED.format(size=size, action=action), *arguments]
    return subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)


def test_a_full_disk_gives_a_message_and_changes_nothing(earlier):
    before = contents(earlier[1])
    done = run_limited(*earlier, int(0.9 * max(map(len, before.values()))), "SIG_IGN")
    assert done.returncode == 1 and "could not be written" in done.stderr and "Traceback" not in done.stderr, (
        done.stderr
    )
    assert contents(earlier[1]) == before


def test_a_failure_at_the_last_file_replaces_none_of_the_others(inputs, tmp_path):
    run_mode("energy", tmp_path, options := options_of("energy", inputs))
    before = contents(tmp_path)
    with pytest.raises(kmcast.KMCastError, match="could not be written.*No space"):
        run_mode("energy", tmp_path, options | {"hub_height": 50}, Mock(side_effect=OSError("No space")))
    assert contents(tmp_path) == before


def test_a_killed_run_changes_no_result_and_the_next_clears_up(earlier):
    mode, folder, options = earlier
    before = contents(folder)
    done = run_limited(*earlier, 25_000, "SIG_DFL")
    assert done.returncode == -signal.SIGXFSZ, done.stderr
    assert before.items() < contents(folder).items()
    run_mode(mode, folder, options)
    assert contents(folder).keys() == before.keys()


@pytest.mark.parametrize(("mode", "name"), [("correct", "corrected.nc"), ("energy", "energy.nc")])
def test_an_output_that_is_an_input_is_refused(inputs, tmp_path, mode, name):
    (tmp_path / name).symlink_to(inputs / "wind.nc")
    with pytest.raises(kmcast.KMCastError, match="one of the inputs"):
        run_mode(mode, tmp_path, options_of(mode, inputs))


def test_a_report_that_is_not_ours_stays(inputs, tmp_path):
    (tmp_path / "report.html").write_text("<p>My thesis")
    with pytest.raises(kmcast.KMCastError, match="not an earlier result"):
        run_mode("energy", tmp_path, options_of("energy", inputs))


@pytest.mark.parametrize("mode", MODES)
def test_too_large_a_grid_is_refused_unread(inputs, tmp_path, mode):
    axes = {"time": np.arange(720), "lat": np.linspace(10, 12, 2100), "lon": np.linspace(20, 22, 2100)}
    with netCDF4.Dataset(tmp_path / "huge.nc", "w") as file:  # 25 GB of fields that were never written
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = "days since 2001-01-01"
        for name in ("u10", "v10"):
            file.createVariable(name, "f4", tuple(axes), zlib=True).units = "m s-1"
    with pytest.raises(kmcast.KMCastError, match="2100×2100.*takes 4,194,304 points"):
        run_mode(mode, tmp_path, options_of(mode, inputs, tmp_path / "huge.nc"))


@pytest.mark.parametrize("mode", MODES)
def test_results_too_large_for_the_disk_are_refused_at_the_start(inputs, tmp_path, monkeypatch, mode):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(kmcast.KMCastError, match="GB are free"):
        run_mode(mode, tmp_path, options_of(mode, inputs))
    assert not contents(tmp_path)
