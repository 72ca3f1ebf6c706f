"""Processor time and peak memory of mode=correct, of comparing climates and of mode=energy, on synthetic fields.

python scripts/benchmark_climate.py
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr
from reproduce_climate import ENTRY, SITES

from kmcast.core.config.simulation import SimulationOptions
from kmcast.data.simulation.output import write_climate

SHAPE = 192, 256


def write_inputs(folder: Path) -> None:
    write_climate(SimulationOptions(*SHAPE, climate_years=30), folder)
    (folder / "sites.csv").write_text(SITES)
    wind = np.random.default_rng(0).normal(2, 4, (2, 360, *SHAPE)).astype(np.float32)
    variables = {key: (("time", "lat", "lon"), wind[at], {"units": "m s-1"}) for at, key in enumerate(("u10", "v10"))}
    grid = {"lat": np.linspace(18, 23, SHAPE[0]), "lon": np.linspace(-43, -36, SHAPE[1])}
    for year in (2021, 2022, 2023):
        times = xr.date_range(f"{year}-01-01T12", periods=360, calendar="360_day")
        xr.Dataset(variables, {"time": times, **grid}).to_netcdf(folder / f"wind_{year}.nc")


def measure(folder: Path, arguments: str) -> None:
    line = [sys.executable, str(ENTRY), *arguments.split()]
    child = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    cost = "failed" if status else f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss // 1024} MB"
    print(f"{cost}: {arguments}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
            pool.submit(write_inputs, folder).result()
        measure(
            folder,
            "mode=correct correct.input=climate_model.nc correct.historical_years=[2021,2030] "
            "correct.reference=climate_reference.nc correct.reference_years=[2021,2030]",
        )
        for files in ("wind_2021.nc", "wind_*.nc"):
            measure(folder, f"mode=verify verify.paired=false verify.forecast={files} verify.truth={files}")
            measure(folder, f"mode=energy energy.input={files} energy.sites=sites.csv energy.within_day_std=2.5")
