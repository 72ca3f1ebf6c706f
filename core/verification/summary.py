"""The content of scores.json: the scores, the data card, the definitions and the warnings."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..grid import Grid
from ..metrics.bootstrap import RESAMPLES
from .card import DataCard
from .slab import BILINEAR, CLIMATOLOGY, MODEL, Scores
from .tallies.series import series_points
from .tallies.wind import CALM
from .verifier import Verification

_NOT_STATED = "not stated"
_OF_FIELDS = ("mean_field_rmse", "ssim", "spectral_distance", "distances", "coarse_rmse")
_CALIBRATION_BASELINES = {
    "raw": "The ensemble as it was given.",
    "debiased": "The raw ensemble, with its mean bias by lead removed.",
    "linear": "The linear calibration a + b × mean + c × (member - mean), fitted on the ordinary CRPS.",
    "linear_fair": "The same linear calibration, fitted on the fair CRPS.",
}


def plain(value: Any) -> Any:
    """Only what strict JSON holds: a score that is not defined becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _input_is_truths_mean(scores: Scores) -> bool | None:
    """Whether the coarse input is the truth's cell means, but for rounding; None where that was not measured."""
    ratios = [
        described["coarse_rmse"] < 0.1 * scores["grid"][BILINEAR][name]["rmse"]
        for name, described in scores.get("reference", {}).items()
        if np.isfinite(described.get("coarse_rmse", np.nan))
    ]
    return all(ratios) if ratios else None


def _provenance(verification: Verification, scores: Scores, card: DataCard) -> Scores:
    """The paradigm and the kind of truth: as the user states them, else as measured, else as the caller has them."""
    measured, options = _input_is_truths_mean(scores), verification.setting.options
    paradigm, truth_kind = card.paradigm, card.truth_kind or ("simulated fields" if card.simulated else None)
    if "reference" not in scores:
        paradigm, truth_kind = "model to observation", "station observations"
    elif measured:
        paradigm = "perfect downscaling: the input is the fine data, coarsened"
        truth_kind = truth_kind or "self-coarsened fine fields (pseudo truth)"
    elif measured is not None:
        paradigm = paradigm or "imperfect downscaling: the input is not the truth's cell means"
    elif card.coarsened_input:
        paradigm = paradigm or "trained as perfect downscaling, on self-coarsened input"
    return {
        "paradigm": options.paradigm or paradigm or _NOT_STATED,
        "truth_kind": options.truth_kind or truth_kind or _NOT_STATED,
        "input_is_truths_mean": measured,
        "coarsened_input": card.coarsened_input or bool(measured),
    }


def _trained_samples(verification: Verification, period: tuple[str, str]) -> int:
    """ISO text sorts as time does, in any calendar."""
    start, end = (text.replace(" ", "T")[:16] for text in period)
    times = (str(time).replace(" ", "T")[:16] for time in verification.setting.times)
    return sum(start <= time and time[: len(end)] <= end for time in times)


def _position(grid: Grid) -> str | None:
    placed = grid.is_point and not grid.is_nowhere
    return f"longitude {grid.lon.item():.2f}, latitude {grid.lat.item():.2f}" if placed else None


def _data_card(verification: Verification, scores: Scores, card: DataCard) -> Scores:
    setting, loader, stations = verification.setting, verification.loader, verification.stations
    data: Scores = {
        **_provenance(verification, scores, card),
        "paired": True,
        "simulated": card.simulated,
        "scale_factor": loader.scale_factor if loader.coarse_grid and setting.real_grid else None,
        "grid_shape": setting.grid.shape,
        "spacing_km": setting.spacing if setting.real_grid else None,
        "area": str(setting.grid.bounds) if setting.real_grid else _position(setting.grid),
        "period": setting.period,
        "samples": len(setting),
        "valid_times": len(setting.valid_times),
        "training_period": card.training_period,
        "samples_in_training_period": card.training_period and _trained_samples(verification, card.training_period),
        "units": loader.units,
        "facts": card.facts,
        "notes": card.notes,
    }
    if stations:
        data["stations"] = {
            "matching": stations.matching,
            "scored": [name for name in stations.names if name not in stations.unmatched],
            "outside": stations.outside,
            "without_position": stations.unplaced,
            "without_reports": stations.unmatched,
        }
    return data


def _definitions(verification: Verification, scores: Scores) -> dict[str, str]:
    setting = verification.setting
    climatology = CLIMATOLOGY in verification.loader.sources
    definitions = {
        "point scores": "Of the ensemble mean, over all samples and points; for speed, of the mean of the members' "
        "speeds. Bias is forecast minus truth.",
        "crps": "The fair CRPS, which does not favour large ensembles. For one member it is the MAE.",
        "spread_skill": "sqrt((N+1)/N × mean unbiased variance) / RMSE of the mean.",
        "mean_field_rmse": "The mean over samples of each field's RMSE, for the first member.",
        "pearson": "Over samples and points together.",
        "anomaly_correlation": "Over samples and points together, after removing "
        + ("the given climatology." if climatology else "each point's own mean over the scored period."),
        "variance_ratio": "The variance of all members over that of the truth.",
        "ssim": "In 7 × 7 windows, with each true field's range. PSNR uses the range of all true fields.",
        "direction_mae": f"Degrees, of the mean wind, where the true speed is at least {CALM:g} m/s.",
        "events": "Each member counts as a forecast. FSS is of the first member, by window width in cells. Bias, MAE "
        "and RMSE are of the ensemble mean, over the cases in which the truth has the event.",
        "change_errors": "The ensemble mean's change over the lag, within one forecast run, minus the true change.",
        "spectral_distance": "RMS of 10 log10(forecast / truth) in dB, over 14 equal bands from 1/16 to 1/2 cycles a "
        "cell, for the first member's mean power. The slope is fitted to the radial spectrum over the same band.",
        "distances": f"Wavelengths, variograms and correlation lengths are in {setting.distance_unit}.",
        "kl_divergence": "Of the forecast from the truth, in nats, over 100 equal bins. Quantiles pool all members.",
        "coarse_rmse": "Area-weighted, between the first member's cell means and the coarse input.",
        "series": f"Ramps, lag correlations and tails are of the first member at {len(series_points(setting)):,} "
        "points. Tail dependence is the chance that the forecast is in its top 5% when the truth is in its own.",
        "return_levels": "Of the first member's largest value anywhere on the grid.",
        "skill": f"1 - score / the other's score, with a 95% interval from {RESAMPLES:,} resamples of blocks of "
        f"{setting.bootstrap.block_length} valid times. Under four blocks give no interval.",
    }
    if setting.grid.is_point:
        definitions = {key: text for key, text in definitions.items() if key not in _OF_FIELDS}
    if "raw" in (sources := verification.loader.sources):
        definitions |= {name: text for name, text in _CALIBRATION_BASELINES.items() if name in sources}
    return definitions


def _warnings(verification: Verification, data: Scores) -> list[str]:
    warnings = []
    if data["simulated"]:
        warnings.append("The data are simulated: these scores say nothing of real weather.")
    if data["samples_in_training_period"]:
        warnings.append(
            f"{data['samples_in_training_period']} of {data['samples']} scored samples overlap the model's training "
            "period, so these scores may flatter it."
        )
    if data["input_is_truths_mean"]:
        warnings.append("The input is coarsened from the fine data: that ranks methods, but overstates real skill.")
    elif data["coarsened_input"]:
        warnings.append("The model was trained on coarsened fine data, so it cannot correct a coarse model's errors.")
    return warnings + verification.warnings


def summarise(verification: Verification, card: DataCard) -> Scores:
    scores = verification.scores()
    data = _data_card(verification, scores, card)
    whole: Scores = plain(
        {
            **scores,
            "data": data,
            "definitions": _definitions(verification, scores),
            "warnings": _warnings(verification, data),
        }
    )
    return whole


def headline(scores: Scores) -> str:
    """A few lines for the log."""
    columns = ("mae", "rmse", "bias", "crps", "spread_skill", "mean_field_rmse", "spectral_distance")
    lines = []
    for place in ("grid", "stations"):
        for variable, own in scores.get(place, {}).get(MODEL, {}).items():
            if shown := [column for column in columns if own.get(column) is not None]:
                units = scores["data"]["units"][variable]
                title = f"{variable} ({units}), {place}" if units else f"{variable}, {place}"
                lines.append(f"{title:<26}" + "".join(f"{column:>{max(len(column), 6) + 2}}" for column in shown))
                for source, found in scores[place].items():
                    if variable in found:
                        values = {column: found[variable][column] for column in shown}
                        cells = (
                            f"{'-' if value is None else f'{value:.3f}':>{max(len(column), 6) + 2}}"
                            for column, value in values.items()
                        )
                        lines.append(f"  {source:<24}" + "".join(cells))
    return "\n".join(lines)
