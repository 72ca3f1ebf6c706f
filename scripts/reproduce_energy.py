"""The figures of docs/energy.md.

python scripts/reproduce_energy.py sites DATA FOLDER [--model M]   DATA holds {train,test}_{coarse,fine}.nc
python scripts/reproduce_energy.py days STATION_FILE               a year of hourly reports from one station
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from reproduce_climate import kmcast as command

import kmcast
from kmcast.core.config.energy import EnergyOptions
from kmcast.core.config.reading import StationOptions
from kmcast.core.energy.air import STANDARD_DENSITY, profile_factor
from kmcast.core.grid import Grid
from kmcast.core.regrid import Bilinear
from kmcast.data.energy.turbines import open_turbine
from kmcast.data.writing.writer import sample_coords, write

SITE_STRIDE = 6


def write_scaled_input(data: Path, path: Path) -> None:
    """The cheap rival: the interpolated input, times each point's ratio of mean speeds in the training data."""
    fine, coarse, later = (
        kmcast.open_fields(data / f"{name}.nc") for name in ("train_fine", "train_coarse", "test_coarse")
    )
    grid = Grid.of(fine)
    to_fine = Bilinear.between(Grid.of(coarse), grid)
    smooth = np.hypot(to_fine(coarse["u10"].values), to_fine(coarse["v10"].values)).mean(axis=0)
    ratio = np.hypot(fine["u10"].values, fine["v10"].values).mean(axis=0) / smooth
    dim, coords = sample_coords(later)
    winds = {key: ((dim, *grid.dims), ratio * to_fine(later[key].values), fine[key].attrs) for key in ("u10", "v10")}
    static = {key: fine[key].variable.compute() for key in ("terrain", "landmask")}
    write(path, xr.Dataset(winds | static, coords | grid.coords), [])


def sites(data: Path, folder: Path, model: Path | None) -> None:
    """Energy on a lattice of sites over the whole grid, so that none is picked."""
    folder.mkdir(parents=True, exist_ok=True)
    lattice = slice(SITE_STRIDE // 2, None, SITE_STRIDE)
    lat, lon = Grid.of(kmcast.open_fields(data / "test_fine.nc")).take(lattice, lattice).points
    pd.DataFrame({"lat": lat.ravel(), "lon": lon.ravel()}).to_csv(folder / "sites.csv", index=False)
    if model is None:
        pairs = f"datasets.ds_gfs_path='{data}/train_coarse.nc' datasets.ds_wrf_path='{data}/train_fine.nc'"
        command(folder, f"experiment=small {pairs} train.n_iter=400 output_dir=trained")
    command(
        folder,
        f"mode=predict eval.pretrained_model_path='{model or 'trained/model'}' predict.input='{data}/test_coarse.nc' "
        "predict.output=downscaled.nc predict.members=8 predict.steps=4",
    )
    write_scaled_input(data, folder / "scaled.nc")
    rows = {}
    for name in ("downscaled", "scaled"):
        command(
            folder,
            f"mode=energy energy.input={name}.nc energy.coarse='{data}/test_coarse.nc' "
            f"energy.truth='{data}/test_fine.nc' energy.sites=sites.csv output_dir={name}",
        )
        table, series, ramps = (
            pd.read_csv(folder / name / f"energy_{key}.csv") for key in ("sites", "series", "ramps")
        )
        factors = table.pivot(index="site", columns="source", values="capacity_factor")
        power = series.pivot(index=["site", "time", "forecast_reference_time"], columns="source", values="power_kw")
        chances = ramps[ramps["share_of_rated"] == 0.2].groupby("source")[["probability_up", "probability_down"]].mean()
        errors = factors.sub(factors["truth"], axis=0)
        for source, label in (("model", name), ("coarse", "coarse"), ("truth", "truth")):
            rows[label] = {
                "capacity factor": factors[source].mean(),
                "its MAE": errors[source].abs().mean(),
                "nearer than coarse": (errors[source].abs() < errors["coarse"].abs()).mean(),
                "power MAE, kW": (power[source] - power["truth"]).abs().mean(),
                "ramps of 20%": chances.loc[source].sum(),
            }
    print(f"{lat.size} sites\n{pd.DataFrame(rows).T.round(4).to_string()}")


def days(path: Path) -> None:
    """Odd months take their variance within a day from the even ones, and the other way round."""
    reports = kmcast.open_stations(path).dropna(subset=["u10", "v10"]).set_index("time")
    hourly = reports[["u10", "v10"]].groupby(reports.index.floor("h")).first()
    whole = hourly.groupby(hourly.index.floor("D")).filter(lambda day: len(day) == 24)
    odd, density = whole.index[::24].month % 2 == 1, np.array(STANDARD_DENSITY)
    print(f"{len(odd)} whole days")
    for name in ("NREL_Reference_5MW_126", "DOE_GE_1.5MW_77"):
        options = EnergyOptions()
        turbine = open_turbine(name, options, StationOptions())
        wind = (whole.to_numpy() @ [1, 1j]).reshape(-1, 24) * profile_factor(
            options, 10, turbine.hub_height, np.array(options.roughness)
        )
        true, of_mean = turbine.power(np.abs(wind), density).mean(axis=1), np.abs(wind.mean(axis=1))
        ours = np.empty(len(wind))
        for half in (odd, ~odd):
            ours[half] = turbine.daily_power(of_mean[half], density, wind[~half].var(axis=1).mean())
        estimates = {
            "speed of the mean wind": turbine.power(of_mean, density),
            "mean of the speeds": turbine.power(np.abs(wind).mean(axis=1), density),
            "with the variance within a day": ours,
        }
        print(f"{name}: {true.mean():.0f} kW from hourly wind. Errors on all days, in odd months and in even ones:")
        for way, power in estimates.items():
            print(f"  {way}:", *(f"{power[at].sum() / true[at].sum() - 1:+.1%}" for at in (slice(None), odd, ~odd)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["sites", "days"])
    parser.add_argument("paths", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--model", type=lambda text: Path(text).resolve(), help="unset: train one for 400 steps")
    arguments = parser.parse_args()
    if arguments.what == "sites":
        sites(*arguments.paths, arguments.model)
    else:
        days(*arguments.paths)
