"""The chain of docs/climate.md on the simulated climate model, and its figures.

python scripts/reproduce_climate.py FOLDER [--downscale]
"""

import argparse
import json
import shlex
from pathlib import Path

import commands
import numpy as np
import pandas as pd

from kmcast import open_fields
from kmcast.core.grid import Grid
from kmcast.core.regrid import Bilinear
from kmcast.data.daily import daily_means, in_years
from kmcast.data.simulation.climate import TREND

SITES = """name,lat,lon,turbine,hub_height,count
Offshore,20.45,-40.3,IEA_Reference_15MW_240,,20
Gap,19.85,-39.7,DOE_GE_1.5MW_77,80,10
Ridge,19.75,-40.3,,100,4
"""


def kmcast(folder: Path, arguments: str) -> None:
    print(f"python kmcast.py {arguments}", flush=True)
    commands.kmcast(*shlex.split(arguments), cwd=folder)


def show_scores(folder: Path, keys: list[str]) -> None:
    scores = json.loads((folder / "scores.json").read_text())
    rows = [
        {"variable": name, "source": source, **{key: own[name].get(key) for key in keys}}
        for name in ("u10", "v10", "speed")
        for source, own in {**scores["grid"], "truth": scores["reference"]}.items()
    ]
    print(pd.DataFrame(rows).astype(dict.fromkeys(keys, float)).round(3).to_string(index=False, na_rep=""))


def show_forced_trends(folder: Path) -> None:
    """What the built-in trend of u and v adds to the speed: its mean component along the wind."""
    grid = Grid.of(open_fields(folder / "corrected.nc"))
    for name in ("data/climate_model.nc", "corrected.nc", "data/climate_reference.nc"):
        fields = daily_means(in_years(open_fields(folder / name), [2031, 2050], "years", name))
        u, v = (Bilinear.between(Grid.of(fields), grid)(fields[key].values) for key in ("u10", "v10"))
        print(f"Forced trend of speed, {name}: {np.mean((u * TREND.real + v * TREND.imag) / np.hypot(u, v)):.3f}")


def correct(folder: Path) -> None:
    kmcast(
        folder,
        "mode=simulate simulate.height=48 simulate.width=64 simulate.samples=2920 "
        "simulate.climate_years=30 output_dir=.",
    )
    fit = (
        "mode=correct correct.input=data/climate_model.nc correct.historical_years=[2021,2030] "
        "correct.reference=data/climate_reference.nc correct.reference_years=[2021,2030]"
    )
    kmcast(folder, f"{fit} correct.output=corrected.nc")
    kmcast(folder, f"{fit} correct.method=eqm correct.output=eqm.nc")
    kmcast(folder, f"{fit} correct.detrend=false correct.output=plain_qdm.nc")
    kmcast(
        folder,
        "mode=verify verify.paired=false verify.forecast=corrected.nc verify.truth=data/climate_reference.nc "
        "verify.coarse=data/climate_model.nc verify.years=[2031,2050] output_dir=held_out "
        "'verify.compare={eqm: eqm.nc, plain_qdm: plain_qdm.nc}'",
    )
    keys = ["quantile_error", "removed_by_model", "p99_error", "trend", "trend_margin", "direction_distance"]
    show_scores(folder / "held_out", keys)
    show_forced_trends(folder)


def downscale(folder: Path) -> None:
    kmcast(
        folder,
        "experiment=[small,daily] datasets.ds_gfs_path=data/coarse.nc datasets.ds_wrf_path=data/fine.nc "
        "datasets.targets=[u10,v10,u100,v100] train.n_iter=400 output_dir=daily",
    )
    kmcast(
        folder,
        "mode=predict eval.pretrained_model_path=daily/model predict.input=corrected.nc "
        "'predict.output=\"wind/wind_{year}.nc\"' predict.members=1 predict.steps=4",
    )
    kmcast(
        folder,
        "mode=verify verify.paired=false verify.forecast=wind verify.truth=data/fine.nc verify.coarse=corrected.nc "
        "verify.years=[2021,2023] output_dir=fine",
    )
    show_scores(folder / "fine", ["mean_field_rmse", "quantile_error", "spectral_distance", "direction_distance"])
    (folder / "sites.csv").write_text(SITES)
    kmcast(folder, "mode=energy energy.input=wind energy.coarse=corrected.nc energy.sites=sites.csv output_dir=energy")
    print(pd.read_csv(folder / "energy/energy_sites.csv")[["site", "source", "capacity_factor", "annual_energy_mwh"]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--downscale", action="store_true", help="go on to train, predict, verify and find the energy")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    correct(options.folder)
    if options.downscale:
        downscale(options.folder)
