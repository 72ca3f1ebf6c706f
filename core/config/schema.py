"""The whole configuration. Hydra holds every override against it."""

from dataclasses import dataclass, field
from typing import Any

from ..variables import CHANNELS
from .correction import CorrectOptions
from .download import DownloadOptions
from .energy import EnergyOptions
from .model import DistillOptions, ModelOptions, SpeedOptions, TrainOptions
from .prediction import EvalOptions, ExportOptions, PredictOptions
from .reading import ReadOptions, StationOptions
from .simulation import SimulationOptions
from .verification import VerifyOptions


@dataclass
class TrainData:
    batch_size: int
    patch: list[int]  # rows and columns of a training sample, cut at random from a larger grid
    use_shuffle: bool
    num_workers: int | None = None  # threads that prepare batches; unset, four on a GPU and none on a CPU
    data_len: int = -1  # use only the first so many training samples


@dataclass
class EvalData:
    batch_size: int | None = None  # predict.batch_size, for mode=eval
    data_len: int | None = None  # score only the first so many; -1: all; unset: all, or 50 of the published files


@dataclass
class DataOptions:
    ds_gfs_path: Any  # null: make the coarse input by coarsening the fine files
    ds_wrf_path: Any
    train: TrainData
    eval: EvalData = field(default_factory=EvalData)
    inputs: list[str] | None = None  # unset: those of `channels` that the coarse files hold
    channels: list[str] = field(default_factory=lambda: list(CHANNELS))
    targets: list[str] | None = None  # unset: u10 and v10
    val_samples: int | None = None  # the held-out end; unset, a sixth of the data and 2,000 at most
    validation_samples: int | None = None  # just before it; unset, a tenth of the rest and 256 at most
    held_out_from: str | None = None  # a date, in place of val_samples
    daily: bool = False  # train on the means of whole UTC days
    coarse_degrees: float = 0.25  # cell size of an input made by coarsening
    analysis: bool = False  # take the fine analysis at a forecast's start as an input, where the files hold it
    analysis_path: Any = None  # unset: the fine files, if they are analyses
    lead_shift_hours: float = 0.0  # treat each run as issued so long after its start
    interpolate_hours: float | None = None  # interpolate the coarse fields in time to this step
    ensemble_path: Any = None  # the forecasts that a calibration model corrects
    truth_path: Any = None
    members: int | None = None  # use only the first so many of their members
    read: ReadOptions = field(default_factory=ReadOptions)


@dataclass
class RegionOptions:
    box: list[float] | None = None  # west, east, south, north


@dataclass
class Config:
    mode: str
    seed: int
    output_dir: str
    gpu_ids: list[int]
    datasets: DataOptions
    model: ModelOptions
    train: TrainOptions
    region: RegionOptions = field(default_factory=RegionOptions)
    eval: EvalOptions = field(default_factory=EvalOptions)
    predict: PredictOptions = field(default_factory=PredictOptions)
    distill: DistillOptions = field(default_factory=DistillOptions)
    export: ExportOptions = field(default_factory=ExportOptions)
    speed: SpeedOptions = field(default_factory=SpeedOptions)
    verify: VerifyOptions = field(default_factory=VerifyOptions)
    correct: CorrectOptions = field(default_factory=CorrectOptions)
    energy: EnergyOptions = field(default_factory=EnergyOptions)
    stations: StationOptions = field(default_factory=StationOptions)
    simulate: SimulationOptions = field(default_factory=SimulationOptions)
    download: DownloadOptions = field(default_factory=DownloadOptions)
