"""Settings for using a model: `eval.*`, `predict.*` and `export.*`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Sampling:
    members: int = 8
    steps: int | None = None  # network evaluations per member; unset, the model's own
    sampler: str = "solver"  # or ancestral, which takes every step of model.beta_schedule.eval
    conserve: bool = False  # make each member's coarse cell means equal the input
    tile: int = 512  # larger grids go through the network in overlapping tiles of this size
    batch_size: int | None = None  # fields in one network call; unset, what fits the memory


@dataclass
class PredictOptions(Sampling):
    input: Any = None
    analysis: Any = None  # fine analyses, for a model that takes the one at each forecast's start
    output: str | None = None  # unset: prediction.nc in output_dir
    box: list[float] | None = None  # west, east, south, north: predict this part of the grid only
    summary: bool = False  # write the mean, spread, quantiles and exceedance probabilities, not the members
    quantiles: list[float] = field(default_factory=lambda: [0.1, 0.5, 0.9])
    thresholds: list[float] = field(default_factory=lambda: [3.0, 12.0, 25.0])  # of speed, m/s
    any_size: bool = False  # let an ensemble transformer take another number of members than it was trained on
    save_seconds: float = 30.0  # between the points that a stopped prediction can resume from
    sites: str | None = None  # a table of named positions, whose series go to a CSV file beside the output


@dataclass
class EvalOptions:
    pretrained_model_path: str | None = None
    split: str = "held_out"  # or all


@dataclass
class ExportOptions:
    output: str | None = None  # unset: model.onnx in output_dir
