"""The scores as files: strict JSON, and flat tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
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


def _nested(outer: str, inner: str, groups: Scores) -> Iterator[Scores]:
    return ({outer: label, **row} for label, group in groups.items() for row in _labelled(inner, group))


def _tables(own: Scores) -> dict[str, Iterable[Scores]]:
    """Each table's rows for one source and variable."""
    by = dict(own.get("by", {}))
    kinematics: Scores = {kind: own[kind] for kind in ("divergence", "vorticity") if kind in own}
    return {
        "summary": [_flat(own)],
        "stations": _labelled("station", by.pop("station", {})),
        "breakdown": _nested("by", "group", by),
        "skill": _nested("against", "score", own.get("skill", {})),
        "events": _labelled("event", own.get("events", {})),
        "intervals": own.get("intervals", {}).values(),
        "quantiles": ({"level": float(level), "quantile": value} for level, value in own.get("quantiles", {}).items()),
        "spectra": _curve(own.get("spectrum", {})),
        "ramps": _labelled("lag_hours", own.get("lag_hours", {})),
        "changes": _labelled("lag_hours", own.get("change_errors", {})),
        "kinematics": _labelled("quantity", kinematics),
        "joint_tails": _labelled("with", own.get("joint_exceedance", {})),
        "return_levels": _labelled("period_years", own.get("return_levels", {}).get("levels", {})),
    }


def write_scores(scores: Scores, folder: Path) -> None:
    """Write `scores.json`, and `scores_<table>.csv` for each table that has rows."""
    with atomic(folder / "scores.json") as scratch:
        scratch.write_text(json.dumps(scores, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    places = {
        "grid": {**scores.get("grid", {}), TRUTH: scores.get("reference", {})},
        "stations": scores.get("stations", {}),
    }
    tables: dict[str, list[Scores]] = defaultdict(list)
    for place, sources in places.items():
        for source, variables in sources.items():
            for variable, own in variables.items():
                for table, found in _tables(own).items():
                    tables[table] += ({"place": place, "source": source, "variable": variable, **row} for row in found)
    for table, rows in tables.items():
        path = folder / f"scores_{table}.csv"
        if rows:
            write_csv(pd.DataFrame(rows), path)
        else:
            path.unlink(missing_ok=True)  # an earlier run's table would pass for this one's
