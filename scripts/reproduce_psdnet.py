"""Train and score the models behind docs/psdnet.md, through the real commands.

    python scripts/reproduce_psdnet.py PART FOLDER DATA

PART is `taiwan`, `ablation`, `weights` or `forecast`. DATA is the folder of the Taiwan files (train_coarse.nc,
train_fine.nc, test_coarse.nc, test_fine.nc, runs.nc). Finished runs in FOLDER are kept.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from commands import files, grid_scores, kmcast, row

KEYS = {"mae": "MAE", "rmse": "RMSE", "within_tolerance": "Within 2 K", "welch_distance": "dB", "kl_divergence": "KL"}
# The source's network with no first guess, and a rate at which it learns in minutes.
BRIEF = ["experiment=psdnet", "model.regression=false", "train.optimizer.lr=1e-3", "datasets.validation_samples=0"]
UNET = ["model.network=light", "model.unet.channel_multiplier=[1,2,2]", "model.unet.res_blocks=1"]
VARIANTS = {
    "UNet, MAE": [*UNET, "model.unet.inner_channel=16", "model.unet.dropout=0", "train.loss.psd=0", "train.loss.kl=0"],
    "RRDB, MAE": ["train.loss.psd=0", "train.loss.kl=0"],
    "RRDB, MAE and PSD": ["train.loss.kl=0"],
    "RRDB, MAE and KL": ["train.loss.psd=0"],
    "RRDB, MAE, PSD and KL": [],
}
SEEDS, STEPS, SEARCH_STEPS = (1, 2, 3), 500, 300


def last_training_days(data: Path) -> list[str]:
    return [*files(data / "train_coarse.nc", data / "train_fine.nc"), "datasets.val_samples=30"]


def scored(run: Path, *options: str) -> dict[str, Any]:
    kmcast("mode=eval", f"output_dir={run}", *options)
    return {source: own["t2m"] for source, own in grid_scores(run).items()}


def show(label: str, *runs: dict[str, Any]) -> None:
    """The mean, and the standard deviation over several seeds."""
    values = np.array([[run[key] for key in KEYS] for run in runs])
    spread = [f" ± {each:.4f}" for each in values.std(axis=0, ddof=1)] if len(runs) > 1 else [""] * len(KEYS)
    row(label, *(f"{mean:.4f}{each}" for mean, each in zip(values.mean(axis=0), spread, strict=True)))


def taiwan(folder: Path, data: Path) -> None:
    train = [*files(data / "train_coarse.nc", data / "train_fine.nc"), "datasets.val_samples=0"]
    kmcast("experiment=psdnet", *train, "train.max_minutes=5", f"output_dir={folder}")
    scores = scored(folder, *files(data / "test_coarse.nc", data / "test_fine.nc"), "eval.split=all")
    for source in ("bilinear", "regression", "model"):
        show(source, scores[source])


def ablation(folder: Path, data: Path) -> None:
    pairs = last_training_days(data)
    for number, (label, variant) in enumerate(VARIANTS.items()):
        runs = [folder / f"{number}_{seed}" for seed in SEEDS]
        for run, seed in zip(runs, SEEDS, strict=True):
            kmcast(*BRIEF, *variant, *pairs, f"seed={seed}", f"train.n_iter={STEPS}", f"output_dir={run}")
        scores = [scored(run, *pairs, "verify.report=false") for run in runs]
        for baseline in ("bilinear", "regression") if number == 0 else ():
            show(baseline, scores[0][baseline])
        show(label, *(each["model"] for each in scores))


def weights(folder: Path, data: Path) -> None:
    """The corners and the middle of the source's search, as a Hydra multirun."""
    sweep = ["--multirun", "train.loss.psd=0.1,0.5,0.9", "train.loss.kl=0.1,0.3,0.9", f"output_dir={folder}"]
    common = [*sweep, *BRIEF, *last_training_days(data), "seed=1", f"hydra.sweep.dir={folder}"]
    kmcast(*common, f"train.n_iter={SEARCH_STEPS}")
    kmcast(*common, "mode=eval", "verify.report=false")
    for scores in sorted(folder.glob("*/scores.json")):
        show(scores.parent.name, grid_scores(scores.parent)["model"]["t2m"])


def write_forecast_case(folder: Path, runs: Path) -> list[str]:
    """The input is each run's 0.25° cell means, and the truth at each time is the run with the shortest lead."""
    from kmcast import open_fields
    from kmcast.data.pairs import CoarsenedInput, Fields

    fine = open_fields(runs, ["t2m"]).load()
    lead = (fine["time"] - fine["forecast_reference_time"]).values
    shortest = (
        fine.isel(sample=np.lexsort((lead, fine["time"].values))).swap_dims(sample="time").drop_duplicates("time")
    )
    shortest = shortest.where(
        shortest["time"] <= fine["forecast_reference_time"].max() + np.timedelta64(6, "h"), drop=True
    )
    truth = fine.drop_dims("sample").assign(t2m=shortest["t2m"].drop_vars("forecast_reference_time"))
    # A forecast that is its own truth would be perfect downscaling again.
    newest = shortest["forecast_reference_time"].reindex(time=fine["time"].values).values
    older = fine.isel(sample=fine["forecast_reference_time"].values < newest)
    means = CoarsenedInput(Fields(older, str(runs)), ["t2m"], 0.25)
    values = ("sample", *means.grid.dims), means(slice(None))[:, 0], older["t2m"].attrs
    times = {name: older[name].variable for name in ("time", "forecast_reference_time")}
    folder.mkdir(parents=True, exist_ok=True)
    xr.Dataset({"t2m": values}, times | means.grid.coords).to_netcdf(folder / "coarse.nc")
    truth.to_netcdf(folder / "truth.nc")
    return [*files(folder / "coarse.nc", folder / "truth.nc"), "datasets.held_out_from=2026-02-12"]


def forecast(folder: Path, data: Path) -> None:
    pairs, columns = write_forecast_case(folder, data / "runs.nc"), {}
    for label, analysis in (("Without the analysis", "false"), ("PSD-Net", "true")):
        run = folder / analysis
        kmcast("experiment=psdnet", *pairs, f"datasets.analysis={analysis}", "train.n_iter=800", f"output_dir={run}")
        scores = scored(run, *pairs)
        columns[label] = scores["model"]
    columns = {"Bilinear": scores["bilinear"], "Regression": scores["regression"]} | columns
    for label, own in columns.items():
        show(label, own)
    points = xr.open_dataset(folder / "truth.nc")["lat"].size
    row("Lead, h", "Fields", *columns)
    for lead, own in scores["model"]["by"]["lead_hours"].items():
        row(lead, own["count"] // points, *(each["by"]["lead_hours"][lead]["mae"] for each in columns.values()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (taiwan, ablation, weights, forecast)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    row("Model", *KEYS.values())
    parts[options.part](options.folder, options.data)
