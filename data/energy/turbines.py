"""Turbines by name from NREL's turbine-models, or from a file."""

import difflib
import logging
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import yaml

from ...core.config.energy import EnergyOptions
from ...core.config.reading import StationOptions
from ...core.energy.turbine import Turbine
from ...core.errors import KMCastError
from .curves import read_curve

log = logging.getLogger(__name__)

_SPECIFIED = {
    "cut_in": "cut_in_wind_speed",
    "cut_out": "cut_out_wind_speed",
    "rated_kw": "rated_power",
    "hub_height": "hub_height",
}


@cache
def library() -> dict[str, Path]:
    """Each curve's file. The package is not imported, since that would load Matplotlib's pyplot."""
    package = find_spec("turbine_models")
    assert package and package.origin
    return {path.stem: path for path in sorted(Path(package.origin).parent.glob("data/*/*.csv"))}


def _specification(curve: Path) -> dict[str, float]:
    """The values that are single numbers; others are blank, lists or words."""
    path = curve.parents[2] / "specs" / curve.parent.name / f"{curve.stem}.yaml"
    stated = yaml.safe_load(path.read_text("utf-8")) if path.exists() else {}
    return {ours: float(stated[key]) for ours, key in _SPECIFIED.items() if isinstance(stated.get(key), int | float)}


def open_turbine(name: str, options: EnergyOptions, reading: StationOptions, folder: Path = Path()) -> Turbine:
    """`name` is in the library, or a file; a relative path is looked for in `folder` first."""
    files = [path for path in (folder / os.path.expanduser(name), Path(name)) if os.path.isfile(path)]  # never raise
    if name in library():
        curve, known = read_curve(library()[name], StationOptions()), _specification(library()[name])
    elif files:
        curve, known = read_curve(files[0], reading), {}
    else:
        near = ", ".join(difflib.get_close_matches(name, library(), 5, cutoff=0))
        raise KMCastError(f"The turbine '{name}' is neither a file nor in turbine-models. The nearest names: {near}.")
    if name == options.turbine:
        known |= {
            key: value for key in ("cut_in", "cut_out", "rated_kw") if (value := getattr(options, key)) is not None
        }
    if curve.normalised and "rated_kw" not in known:
        raise KMCastError(
            f"The curve of {name} is in shares of rated power. Give it as energy.turbine, with energy.rated_kw."
        )
    # Measured curves dip below zero in a calm, where the turbine draws power. Zeros at the end mark the cut-out.
    powers = np.maximum(curve.powers, 0) * (known["rated_kw"] if curve.normalised else 1)
    end = np.flatnonzero(powers)[-1] + 1
    last, stops = float(curve.speeds[end - 1]), end < len(powers)
    cut_out = min(known.get("cut_out", last), float(curve.speeds[end]) if stops else np.inf)
    if "cut_out" not in known and not stops and last < 25:
        log.warning(
            "The curve of %s ends at %g m/s, which is taken for its cut-out. Else set energy.cut_out.", name, last
        )
    limits = known.get("cut_in", 0.0), cut_out, known.get("rated_kw", float(powers.max()))
    return Turbine(name, curve.speeds[:end], powers[:end], *limits, known.get("hub_height"))
