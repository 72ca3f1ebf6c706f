"""Scoring a model's prediction and its baselines, with the data card that the model's record gives."""

from dataclasses import replace
from typing import Any

import xarray as xr

from ...core.arrays import Indices
from ...core.config.schema import Config
from ...core.verification.card import DataCard
from ...core.verification.slab import Source
from ...data.stations import open_stations
from ..support.prediction import Prediction
from .paired import score


def evaluate(
    config: Config,
    prediction: Prediction,
    sources: dict[str, Source],
    *,
    samples: xr.Dataset,
    truth: Source,
    coarse: Source | None = None,
    facts: dict[str, Any],
    simulated: bool,
    notes: list[str] | None = None,
) -> None:
    """Every rank takes part in generating each chunk of samples, and only the leader scores it."""
    model, team, options = prediction.model, prediction.team, config.verify
    if not team.leads:
        while (positions := team.gathered(None)[0]) is not None:
            sources["model"](positions)
        return
    period = model.record.get("period")
    card = DataCard(
        simulated=simulated or bool(model.record.get("simulated")),
        coarsened_input=bool(model.record.get("coarsened_input")),
        training_period=(period[0], period[1]) if period else None,
    )
    card.facts = facts | {
        "Method": model.method.name,
        "Network evaluations per member": prediction.predictor.evaluations,
    }
    card.notes += notes or []

    def generated(positions: Indices) -> xr.Dataset:
        team.gathered(positions)
        fields = sources["model"](positions)
        card.notes += [warning for warning in prediction.warnings.values() if warning not in card.notes]
        return fields

    if team.size > 1 and options.chunk_samples is None:
        points = model.task.fine.shape[0] * model.task.fine.shape[1]
        options = replace(options, chunk_samples=team.size * max(2**17 // points, 1))
    score(
        sources | {"model": generated},
        samples=samples,
        truth=truth,
        coarse=coarse,
        stations=options.stations and open_stations(options.stations, options=config.stations),
        options=options,
        card=card,
        output_dir=config.output_dir,
        read=config.datasets.read,
        variables=model.task.targets,
    )
    team.gathered(None)
