"""Train and score the models behind docs/skill.md, through the real commands.

    python scripts/reproduce_skill.py PART FOLDER [DATA]

PART is `taiwan`, `ablation`, `swiss` or `simulated`. DATA is the folder of the Taiwan files (train_coarse.nc,
train_fine.nc, test_coarse.nc, test_fine.nc) or of the Swiss ones (hourly_coarse.nc, hourly_fine.nc). Budgets are in
minutes, so use quiet cores. Finished runs in FOLDER are kept.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from commands import files, grid_scores, kmcast, row

NARROW_PAPER = ["model.unet.inner_channel=16", "model.unet.channel_multiplier=[1,2,2]", "model.unet.res_blocks=1"]
NARROW_PAPER += ["model.unet.norm_groups=4", "datasets.train.patch=[32,32]", "datasets.train.batch_size=16"]
CPU_FAST = ["experiment=fast", "datasets.train.patch=[48,48]", "datasets.train.batch_size=8"]


def show(label: str, scores: dict[str, Any]) -> None:
    """One table row, with u and v pooled."""
    winds = scores["u10"], scores["v10"]
    cells = [f"{sum(each[name] for each in winds) / 2:.3f}" for name in ("crps", "mae")]
    ratio = ""
    if winds[0]["spread_skill"]:
        spread = sum((each["spread_skill"] * each["rmse"]) ** 2 for each in winds)
        ratio = f"{(spread / sum(each['rmse'] ** 2 for each in winds)) ** 0.5:.2f}"
    distance = sum(each["spectral_distance"] for each in winds) / 2
    row(label, *cells, ratio, f"{distance:.2f}", f"{scores['speed']['p99_error']:+.2f}")


def score(label: str, run: Path, *options: str, baselines: bool = False, threads: int | None = None) -> None:
    kmcast("mode=eval", f"output_dir={run}", *options, threads=threads)
    scores = grid_scores(run)
    for name in ("bilinear", "regression") if baselines else ():
        show(name, scores[name])
    show(label, scores["model"])


def train_and_distil(folder: Path, recipe: list[str], train: list[str], test: list[str], *minutes: float) -> None:
    teaching, distilling = (f"train.max_minutes={each}" for each in minutes)
    kmcast(*recipe, *train, teaching, f"output_dir={folder}/teacher")
    score("diffusion", folder / "teacher", *test, baselines=True)
    kmcast(
        "mode=distill",
        f"eval.pretrained_model_path={folder}/teacher",
        *train,
        distilling,
        f"output_dir={folder}/student",
    )
    score("one step", folder / "student", *test)


def taiwan(folder: Path, data: Path) -> None:
    train = [*files(data / "train_coarse.nc", data / "train_fine.nc"), "datasets.val_samples=0"]
    test = [*files(data / "test_coarse.nc", data / "test_fine.nc"), "eval.split=all"]
    train_and_distil(folder, ["experiment=small"], train, test, 10, 3)
    score("diffusion, 4 evaluations", folder / "teacher", *test, "predict.steps=4", "verify.report=false")
    kmcast("experiment=small", *train, "train.max_minutes=3", f"output_dir={folder}/brief")
    score("diffusion, three minutes", folder / "brief", *test, "verify.report=false")


def ablation(folder: Path, data: Path) -> None:
    """On the last 30 training fields; two runs at once, on a core each."""
    pairs = [*files(data / "train_coarse.nc", data / "train_fine.nc"), "datasets.val_samples=30"]
    variants = {
        "small": ["experiment=small"],
        "no regression": ["experiment=small", "model.regression=false"],
        "no geography": ["experiment=small", "model.geography=false"],
        "paper": NARROW_PAPER,
    }

    def run(name: str) -> None:
        kmcast(*variants[name], *pairs, "train.max_minutes=1.5", f"output_dir={folder / name}", threads=1)
        score(name, folder / name, *pairs, "verify.report=false", baselines=name == "small", threads=1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, variants))
    test = [*files(data / "test_coarse.nc", data / "test_fine.nc"), "eval.split=all", "verify.report=false"]
    score("paper, on the test files", folder / "paper", *test)


def swiss(folder: Path, data: Path) -> None:
    import numpy as np

    import kmcast as library
    from kmcast.core.grid import Grid
    from kmcast.core.regrid import Bilinear

    pairs = [*files(data / "hourly_coarse.nc", data / "hourly_fine.nc"), "datasets.val_samples=12"]
    train_and_distil(folder, ["experiment=small"], pairs, pairs, 1.5, 1)
    coarse, fine = (
        library.open_fields(data / f"hourly_{name}.nc").isel(sample=slice(-12, None)) for name in ("coarse", "fine")
    )
    smooth = Bilinear.between(Grid.of(coarse), Grid.of(fine))(np.stack([coarse.u10, coarse.v10]))

    def lag_one(fields: Any) -> str:
        detail = np.stack([fields.u10, fields.v10]) - smooth
        parts = detail, detail - detail.mean(axis=1, keepdims=True)
        return "{:.2f}, and {:.2f} without its time mean".format(
            *(np.corrcoef(x[:, 1:].ravel(), x[:, :-1].ravel())[0, 1] for x in parts)
        )

    print("Lag-one correlation of the fine-scale part. Truth:", lag_one(fine))
    for name in ("teacher", "student"):
        model = library.Downscaler.load(folder / name)
        coherent = model.predict(coarse)
        hours = [model.predict(coarse.isel(sample=[hour]), seed=hour) for hour in range(12)]
        independent = coherent.assign(
            {key: (coherent[key].dims, np.concatenate([each[key] for each in hours], 1)) for key in ("u10", "v10")}
        )
        for kind, members in (("filtered", coherent), ("independent", independent)):
            crps = np.mean([library.verify(members, fine)["grid"]["model"][key]["crps"] for key in ("u10", "v10")])
            print(f"{name}, {kind} noise: {lag_one(members.isel(member=0))}; CRPS {crps:.4f}")


def simulated(folder: Path, _: Path | None) -> None:
    from kmcast.core.config.simulation import SimulationOptions
    from kmcast.data.simulation import best_crps

    kmcast("mode=simulate", f"output_dir={folder}")
    pairs = [*files(folder / "data/coarse.nc", folder / "data/fine.nc"), "datasets.val_samples=100"]
    train_and_distil(folder, CPU_FAST, pairs, pairs, 2, 1.5)
    for name, inputs in (("14 channels", []), ("2 channels", ["datasets.inputs=[u10,v10]"])):
        kmcast("experiment=small", *pairs, *inputs, "train.max_minutes=0.75", f"output_dir={folder / name}")
        score(f"small, {name}", folder / name, *pairs, "verify.report=false")
    print(f"The best possible CRPS is {best_crps(SimulationOptions(), range(1100, 1200)):.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (taiwan, ablation, swiss, simulated)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    options = parser.parse_args()
    print("| Model | Fair CRPS | MAE | Spread over error | Spectral distance, dB | Error of the 99th percentile |")
    parts[options.part](options.folder, options.data)
