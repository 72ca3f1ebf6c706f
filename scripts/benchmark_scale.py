"""Time and peak memory of every mode, at a usual size and at ten times that, on simulated data. Use quiet cores.

    python scripts/benchmark_scale.py FOLDER [downscaling calibration climate]

FOLDER needs 30 GB. `downscaling` ends at the paper's 13,110 samples of 14 channels on 192×256 points.
"""

import argparse
import shlex
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

from commands import ENTRY, measure, row

FACTORS = 1, 10


def compare(label: str, command: str, usual: int, *, python: bool = False) -> None:
    """`{n}` in the command is the size, and `{x}` the factor."""
    cells = []
    for factor in FACTORS:
        text = command.format(n=usual * factor, x=factor)
        seconds, gigabytes, _ = measure(*(["-c", f"import kmcast; {text}"] if python else [ENTRY, *shlex.split(text)]))
        cells.append(f"{seconds:.1f} s, {gigabytes:.2f} GB")
    row(label, f"{usual:,}", *cells)


def downscaling() -> None:
    simulate = "mode=simulate simulate.height=192 simulate.width=256 simulate.seed=7"
    compare("`simulate`: samples", simulate + " simulate.samples={n} output_dir=x{x}", 1311)
    data = " datasets.ds_gfs_path=x{x}/data/coarse.nc datasets.ds_wrf_path=x{x}/data/fine.nc "
    compare("`train`, the paper's recipe, 2 steps: samples", data + "train.n_iter=2 output_dir=x{x}/paper", 1311)
    brief = data + "datasets.train.data_len={n} datasets.validation_samples=0 train.n_iter=50 "
    compare("`train`, `small`, 50 steps: samples", brief + "experiment=small output_dir=x{x}/small", 200)
    compare(
        "`distill`, 50 steps: samples", brief + "mode=distill eval.pretrained_model_path=x1/small output_dir=x{x}", 200
    )
    measure(ENTRY, *f"{simulate} simulate.samples=1 output_dir=one".split())
    use = "eval.pretrained_model_path=x1/model predict.members=4 "
    measure(ENTRY, *f"mode=predict {use} predict.input=one/data/coarse.nc".split())  # exports the graph
    compare("`eval`, one step, 4 members: samples", "mode=eval " + use + data + "datasets.eval.data_len={n}", 200)

    for factor in FACTORS:
        cut = f"isel(time=slice({60 * factor})).to_netcdf('x{factor}/input.nc')"
        measure("-c", f"import xarray; xarray.open_dataset('x1/data/coarse.nc').{cut}")
    predict = "predict.input=x{x}/input.nc output_dir=x{x} mode=predict "
    compare("`predict`, the same: samples", predict + use, 60)
    load = "kmcast.Downscaler.load('x1/model')"
    compare("`Downscaler.predict`, the same", load + ".predict('x{x}/input.nc', members=4)", 60, python=True)
    truth = "x1/data/fine.nc"
    compare("`verify`, of that", f"mode=verify verify.truth={truth} verify.forecast=x{{x}}/prediction.nc", 60)
    compare("`kmcast.verify`, of that", f"kmcast.verify('x{{x}}/prediction.nc', '{truth}')", 60, python=True)
    compare("`train`, `psdnet`, 20 steps: samples", brief + "experiment=psdnet train.n_iter=20 output_dir=x{x}/t", 200)
    measure(ENTRY, "mode=predict", "output_dir=x1/t", "predict.input=one/data/coarse.nc")
    compare("`eval`, `psdnet`: samples", "mode=eval output_dir=x1/t" + data + "datasets.eval.data_len={n}", 15)


def calibration() -> None:
    simulate = "mode=simulate simulate.kind=ensemble simulate.height=24 simulate.width=24 simulate.seed=7 "
    compare("`simulate`, an ensemble: starts", simulate + "simulate.starts={n} output_dir=e{x}", 100)
    data = " datasets.ensemble_path=e{x}/data/ensemble.nc datasets.truth_path=e{x}/data/truth.nc "
    compare(
        "`train`, `trajectory`, 20 steps: starts", "experiment=trajectory train.n_iter=20 output_dir=e{x}" + data, 100
    )
    for factor in FACTORS:
        measure(ENTRY, *f"{simulate} simulate.starts=20 simulate.members={10 * factor} output_dir=m{factor}".split())
    use = "eval.pretrained_model_path=e1 "
    measure(ENTRY, *f"mode=predict {use} predict.input=m1/data/ensemble.nc".split())
    compare("`eval`, `trajectory`: starts", "mode=eval " + use + data + "datasets.val_samples={n}", 20)
    compare("`predict`, of 20 starts: members", "mode=predict " + use + "predict.input=m{x}/data/ensemble.nc", 10)
    predict = "kmcast.Downscaler.load('e1').predict('m{x}/data/ensemble.nc')"
    compare("`Downscaler.predict`, the same", predict, 10, python=True)


def write_climate_inputs() -> None:
    import numpy as np
    import pandas as pd
    import xarray as xr

    rng = np.random.default_rng(0)

    def wind(path: str, times: object, *shape: int) -> None:
        grid = {"lat": np.linspace(10, 20, shape[0]), "lon": np.linspace(30, 45, shape[1])}
        fields = xr.Dataset(coords={"time": times, **grid})
        for name in ("u10", "v10"):
            values = (2 + 4 * rng.standard_normal(tuple(fields.sizes.values()), "f")).round(2)
            fields[name] = xr.Variable(tuple(fields.sizes), values, {"units": "m s-1"})
            fields[name].encoding = {"zlib": True, "complevel": 1, "chunksizes": (1, *shape)}  # as CMIP files are
        fields.to_netcdf(path)

    wind("reference.nc", pd.date_range("2001", periods=3 * 1460, freq="6h"), 41, 61)
    pd.DataFrame(rng.uniform((10, 30), (20, 45), (30, 2)), columns=["lat", "lon"]).to_csv("sites.csv", index=False)
    for factor in FACTORS:
        wind(f"model{factor}.nc", xr.date_range("2001-01-01T12", periods=1080 * factor, calendar="360_day"), 21, 31)
        wind(f"wind{factor}.nc", pd.date_range("2001", periods=4380 * factor, freq="h"), 16, 16)
        times = pd.date_range("2001", periods=8760 * factor, freq="h")
        table = pd.MultiIndex.from_product([list("ABCDE"), times], names=["station", "valid"]).to_frame(index=False)
        speeds, directions = rng.integers(0, 36, (2, len(table)))
        table.assign(lat=11.5, lon=31.5, sknt=speeds, drct=10 * directions).to_csv(f"asos{factor}.csv", index=False)


def climate() -> None:
    with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
        pool.submit(write_climate_inputs).result()
    correct = "mode=correct correct.historical_years=[2001,2003] correct.reference=reference.nc "
    compare("`correct`, 41×61: years", correct + "correct.input=model{x}.nc correct.output=corrected{x}.nc", 3)
    unpaired = "mode=verify verify.paired=false verify.truth=reference.nc verify.forecast=corrected{x}.nc"
    compare("`verify`, climates: years", unpaired, 3)
    compare(
        "`energy`, 30 sites: hours", "mode=energy energy.input=wind{x}.nc energy.sites=sites.csv output_dir=power", 4380
    )
    compare("`open_stations`: rows", "kmcast.open_stations('asos{x}.csv')", 43_800, python=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (downscaling, calibration, climate)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    row("Work, and what grows", "Usual size", "At that size", "At ten times that")
    for name in options.parts:
        with tempfile.TemporaryDirectory(dir=options.folder.resolve()) as scratch, chdir(scratch):
            parts[name]()
