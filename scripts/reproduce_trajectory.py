"""Train and score the models behind docs/calibration.md, through the real commands.

    python scripts/reproduce_trajectory.py simulated FOLDER        # the table, and FOLDER/sizes.png
    python scripts/reproduce_trajectory.py subx FOLDER ENSEMBLE TRUTH

Finished runs in FOLDER are kept.
"""

import argparse
import logging
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from commands import grid_scores, kmcast, row

TRAINING_STARTS, TEST_STARTS, STEPS = 400, 104, 1000
TRAINED, RUN = (3, 9), (9, 100)
MODELS = {
    "Trajectory transformer": ["model.noise=false"],
    "Ensemble transformer": ["model.recipe=ensemble"],
    "Linear, fair CRPS": ["model.recipe=linear", "model.fair=true"],
    "Trajectory transformer with noise": [],
    "Linear, ordinary CRPS": ["model.recipe=linear"],
}
SCORES = {"crps": "Fair CRPS, K", "spread_skill": "Spread over error", "variance_ratio": "Total variance ratio"}


def write_data(folder: Path) -> None:
    """The test starts begin after the last training forecast has ended."""
    from kmcast.data.simulation.ensemble import write_ensemble

    write_ensemble(folder / "train", starts=TRAINING_STARTS, members=max(TRAINED))
    for size in RUN:
        write_ensemble(folder / f"test{size}", starts=TEST_STARTS, members=size, first_start=TRAINING_STARTS + 10)


def scores_of(forecast: Path, truth: Path) -> list[float]:
    """Of raw values, and of anomalies: each side less its own mean over the test starts, by lead and point."""
    from kmcast import open_fields, verify

    members = open_fields(forecast).load()
    observed = open_fields(truth).swap_dims(sample="time").sel(time=members["time"]).load()
    lead = (members["time"] - members["forecast_reference_time"]).rename("lead")

    def anomalies(fields: xr.Dataset, *dims: str) -> xr.Dataset:
        climate = fields["t2m"].groupby(lead).mean(["sample", *dims]).sel(lead=lead)
        return fields.assign(t2m=fields["t2m"].copy(data=fields["t2m"].values - climate.values))

    pairs = (members, observed), (anomalies(members, "member"), anomalies(observed))
    return [own[key] for pair in pairs for own in [verify(*pair)["grid"]["model"]["t2m"]] for key in SCORES]


def draw(results: dict[tuple[str, int, int], list[float]], raw: dict[int, list[float]], path: Path) -> None:
    figure, panels = plt.subplots(2, 3, figsize=(10, 5.5), layout="constrained")
    for index, (panel, title) in enumerate(zip(panels.flat, [*SCORES.values()] * 2, strict=True)):
        panel.plot(list(map(str, RUN)), [raw[size][index] for size in RUN], "k:", marker="o", label="Raw ensemble")
        for colour, model in enumerate(list(MODELS)[:2]):
            for trained, line in zip(TRAINED, ("--", "-"), strict=True):
                values = [results[model, trained, size][index] for size in RUN]
                label = f"{model}, trained with {trained}"
                panel.plot(list(map(str, RUN)), values, line, color=f"C{colour}", marker="o", label=label)
        panel.set(
            title=f"{title}: {'anomalies' if index > 2 else 'raw values'}", xlabel="Members in the run" * (index > 2)
        )
        if index % 3:
            panel.set_yscale("log")
            panel.set_yticks([0.8, 1, 1.25, 2, 4, 8], ["0.8", "1", "1.25", "2", "4", "8"])
            panel.minorticks_off()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle("Simulated ensemble")
    figure.savefig(path, dpi=80)


def simulated(folder: Path) -> None:
    write_data(folder)
    data = [f"datasets.ensemble_path={folder}/train/ensemble.nc", f"datasets.truth_path={folder}/train/truth.nc"]
    data += ["datasets.val_samples=0", "datasets.validation_samples=0", f"train.n_iter={STEPS}"]
    tests = {size: (folder / f"test{size}/ensemble.nc", folder / f"test{size}/truth.nc") for size in RUN}
    row("Model", "Trained with", "Run with", *SCORES.values(), *(f"{title}, anomalies" for title in SCORES.values()))
    raw, results = {size: scores_of(*tests[size]) for size in RUN}, {}
    for size in RUN:
        row("Raw ensemble", "", size, *raw[size])
    for number, (model, options) in enumerate(MODELS.items()):
        for trained in TRAINED:
            run = folder / f"{number}_{trained}"
            kmcast("experiment=trajectory", *options, *data, f"datasets.members={trained}", f"output_dir={run}")
            for size, (ensemble, truth) in tests.items():
                kmcast("mode=predict", f"predict.input={ensemble}", "predict.any_size=true", f"output_dir={run}")
                results[model, trained, size] = scores_of(run / "prediction.nc", truth)
                row(model, trained, size, *results[model, trained, size])
    draw(results, raw, folder / "sizes.png")


def subx(folder: Path, ensemble: Path, truth: Path) -> None:
    data = [f"datasets.ensemble_path={ensemble}", f"datasets.truth_path={truth}", "datasets.held_out_from=2012"]
    keys = "crps", "crps_ordinary", "rmse", "spread_skill"
    row("Model", *keys)
    for label, options in {"With noise": [], "Without noise": ["model.noise=false"]}.items():
        runs = [folder / f"{label}_{seed}" for seed in (42, 1, 2)]
        for run in runs:
            kmcast("experiment=trajectory", *options, *data, f"seed={run.name.split('_')[1]}", f"output_dir={run}")
            kmcast("mode=eval", *data, f"output_dir={run}")
        scores = [{source: next(iter(own.values())) for source, own in grid_scores(run).items()} for run in runs]
        for source in list(scores[0])[1:] if not options else ():
            row(source, *(scores[0][source][key] for key in keys))
        values = np.array([[each["model"][key] for key in keys] for each in scores]).T
        row(label, *(f"{each[0]:.3f} ({each.min():.3f} to {each.max():.3f})" for each in values))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("simulated", "subx"))
    parser.add_argument("paths", type=Path, nargs="+")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    {"simulated": simulated, "subx": subx}[options.part](*options.paths)
