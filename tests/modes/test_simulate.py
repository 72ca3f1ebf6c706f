from types import SimpleNamespace

import pytest
import xarray as xr

from kmcast.core.config.simulation import SimulationOptions
from kmcast.core.errors import KMCastError
from kmcast.modes import simulate as mode


def simulate(folder, samples=3):
    mode.run(SimpleNamespace(output_dir=str(folder), simulate=SimulationOptions(13, 17, samples)))


def test_files_are_written_again_only_for_other_options(run, tmp_path):
    fine = tmp_path / "data" / "fine.nc"
    run("mode=simulate", "simulate.height=13", "simulate.width=17", "simulate.samples=3", f"output_dir={tmp_path}")
    written = fine.stat().st_mtime_ns
    simulate(tmp_path)
    assert fine.stat().st_mtime_ns == written
    simulate(tmp_path, samples=4)
    assert xr.load_dataset(fine).u10.shape == (4, 13, 17)
    fine.unlink()
    simulate(tmp_path, samples=4)
    assert sorted(path.name for path in fine.parent.iterdir()) == ["coarse.nc", "fine.nc"]


@pytest.mark.parametrize("write", [xr.Dataset({"u10": 1.0}).to_netcdf, lambda path: path.write_text("notes")])
def test_other_files_are_not_overwritten(tmp_path, write):
    mine = tmp_path / "data" / "fine.nc"
    mine.parent.mkdir()
    write(mine)
    before = mine.read_bytes()
    with pytest.raises(KMCastError, match="fine.nc exists"):
        simulate(tmp_path)
    assert mine.read_bytes() == before
    assert list(mine.parent.iterdir()) == [mine]


def test_an_ensemble(run, tmp_path):
    run("mode=simulate", "simulate.kind=ensemble", "simulate.members=2", "simulate.starts=3", f"output_dir={tmp_path}")
    path = tmp_path / "data" / "ensemble.nc"
    written = path.stat().st_mtime_ns
    assert xr.load_dataset(path, decode_timedelta=True).t2m.shape == (2, 3, 6, 16, 16)
    mode.run(SimpleNamespace(output_dir=tmp_path, simulate=SimulationOptions(kind="ensemble", members=2, starts=3)))
    assert path.stat().st_mtime_ns == written
    with pytest.raises(KMCastError, match="Choose one of: region, ensemble"):
        mode.run(SimpleNamespace(output_dir=tmp_path, simulate=SimulationOptions(kind="ensembles")))
