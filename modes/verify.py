"""`mode=verify`, `kmcast.verify`, and the scoring that `mode=eval` shares with them."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..core.config.verification import VerifyOptions
from ..core.files import atomic
from ..core.grid import Grid
from ..core.metrics.ensemble import fair_crps, spread_over_error
from ..core.metrics.spectra import spectral_distance
from ..core.regrid import Bilinear
from ..core.verification.card import DataCard
from ..core.verification.slab import Scores, Source

__all__ = ["DataCard", "Source", "score"]


def score(
    sources: Mapping[str, Source],
    *,
    samples: xr.Dataset,
    truth: Source | None,
    coarse: Source | None = None,
    stations: pd.DataFrame | None = None,
    options: VerifyOptions,
    card: DataCard,
    output_dir: str | Path | None = None,
) -> Scores:
    """The core scores of each source on the grid."""
    assert truth is not None
    chunks = np.array_split(np.arange(samples.sizes["sample"]), -(-samples.sizes["sample"] // 8))
    loaded = {}
    for name, source in {**sources, "truth": truth, **({"bilinear": coarse} if coarse else {})}.items():
        parts = [source(chunk) for chunk in chunks]
        fields = {}
        for variable in loaded.get("model", parts[0]):
            if variable in parts[0] and "sample" in parts[0][variable].dims:
                values = np.concatenate([part[variable].values for part in parts], axis=-3)
                if name == "bilinear":
                    values = Bilinear.between(Grid.of(parts[0]), Grid.of(samples))(values)
                fields[variable] = values.reshape(-1, *values.shape[-3:])
        if "u10" in fields and "v10" in fields:
            fields["speed"] = np.hypot(fields["u10"], fields["v10"])
        loaded[name] = fields
    observed = loaded.pop("truth")
    scores: Scores = {"grid": {name: {} for name in loaded}}
    for name, fields in loaded.items():
        for variable, members in fields.items():
            actual, size = observed[variable][0], len(members)
            error = members.mean(axis=0) - actual
            squared = np.mean(error**2)
            ratio = float(spread_over_error(members.var(axis=0, ddof=1).mean(), squared, size)) if size > 1 else None
            scores["grid"][name][variable] = {
                "mae": float(np.abs(error).mean()),
                "rmse": float(np.sqrt(squared)),
                "bias": float(error.mean()),
                "crps": float(fair_crps(members, actual).mean()),
                "spread_skill": ratio,
                "mean_field_rmse": float(np.sqrt(((members[0] - actual) ** 2).mean(axis=(1, 2))).mean()),
                "spectral_distance": spectral_distance(members[0], actual),
                "p99_error": float(np.quantile(members, 0.99) - np.quantile(actual, 0.99)),
            }
    if output_dir is not None:
        with atomic(Path(output_dir) / "scores.json") as scratch:
            scratch.write_text(json.dumps(scores, indent=1))
    return scores
