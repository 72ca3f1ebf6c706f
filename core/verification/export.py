"""The scores as files: strict JSON, and flat tables."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd

from ..files import atomic
from ..tables import write_csv
from .slab import TRUTH, Scores


def _flat(scores: Scores) -> Scores:
    """The single numbers, and those one level down, such as `fss_5`; curves are left out."""
    row = {key: value for key, value in scores.items() if not isinstance(value, dict | list)}
    for key in ("fss", "ramp_quantiles"):
        row |= {f"{key}_{label}": value for label, value in scores.get(key, {}).items()}
    return row


def _labelled(column: str, groups: Scores) -> Iterator[Scores]:
    return ({column: label, **_flat(found)} for label, found in groups.items())


def _curve(columns: Scores) -> Iterator[Scores]:
    return (dict(zip(columns, point, strict=True)) for point in zip(*columns.values(), strict=True))


# Each table's rows for one source and variable.
_TABLES: dict[str, Callable[[Scores], Iterable[Scores]]] = {
    "summary": lambda own: [_flat(own)],
    "breakdown": lambda own: (
        {"by": kind, **row} for kind, groups in own.get("by", {}).items() if kind != "station" for row in _labelled("group", groups)
    ),
    "stations": lambda own: _labelled("station", own.get("by", {}).get("station", {})),
    "skill": lambda own: ({"against": other, **row} for other, skills in own.get("skill", {}).items() for row in _labelled("score", skills)),
    "events": lambda own: _labelled("event", own.get("events", {})),
    "intervals": lambda own: own.get("intervals", {}).values(),
    "quantiles": lambda own: ({"level": float(level), "quantile": value} for level, value in own.get("quantiles", {}).items()),
    "spectra": lambda own: _curve(own.get("spectrum", {})),
    "ramps": lambda own: _labelled("lag_hours", own.get("lag_hours", {})),
    "kinematics": lambda own: _labelled("quantity", {kind: own[kind] for kind in ("divergence", "vorticity") if kind in own}),
    "joint_tails": lambda own: _labelled("with", own.get("joint_exceedance", {})),
    "return_levels": lambda own: _labelled("period_years", own.get("return_levels", {}).get("levels", {})),
}  # fmt: skip


def write_scores(scores: Scores, folder: Path) -> None:
    """Write `scores.json`, and `scores_<table>.csv` for each table that has rows."""
    with atomic(folder / "scores.json") as scratch:
        scratch.write_text(json.dumps(scores, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    places = {
        "grid": {**scores.get("grid", {}), TRUTH: scores.get("reference", {})},
        "stations": scores.get("stations", {}),
    }
    for table, rows_of in _TABLES.items():
        rows = [
            {"place": place, "source": source, "variable": variable, **row}
            for place, sources in places.items()
            for source, variables in sources.items()
            for variable, own in variables.items()
            for row in rows_of(own)
        ]
        path = folder / f"scores_{table}.csv"
        if rows:
            write_csv(pd.DataFrame(rows), path)
        else:
            path.unlink(missing_ok=True)  # an earlier run's table would pass for this one's
