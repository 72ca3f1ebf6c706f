"""Settings of the network and its training: `model.*`, `train.*`, `distill.*` and `speed.*`.

Fields without a default are the paper's, and stand in conf/kmcast.yaml.
"""

from dataclasses import dataclass, field


@dataclass
class UNetOptions:
    inner_channel: int
    channel_multiplier: list[int]
    res_blocks: int
    dropout: float
    norm_groups: int


@dataclass
class RRDBOptions:
    """Unset: the paper's 8 and 64 on a GPU, and a small network on a CPU."""

    blocks: int | None = None
    features: int | None = None


@dataclass
class Schedule:
    schedule: str
    n_timestep: int
    linear_start: float
    linear_end: float


@dataclass
class ScheduleChanges:
    """For sampling. What is unset stays as the model has it."""

    schedule: str | None = None
    n_timestep: int | None = None
    linear_start: float | None = None
    linear_end: float | None = None


@dataclass
class Schedules:
    train: Schedule
    eval: ScheduleChanges = field(default_factory=ScheduleChanges)


@dataclass
class ModelOptions:
    recipe: str  # to downscale: paper, published, fast or psdnet; to calibrate: trajectory, ensemble or linear
    unet: UNetOptions
    beta_schedule: Schedules
    regression: bool = False  # generate the errors of a pointwise regression, not of bilinear interpolation
    geography: bool = False  # add terrain, land mask, and time of day and year to the inputs
    terrain: bool = False  # add terrain alone
    network: str | None = None  # sr3, light or rrdb; unset, the recipe's own
    noise: bool = True  # trajectory: give each member noise of its own
    fair: bool = False  # linear: fit on fair CRPS, not on the ordinary one
    rrdb: RRDBOptions = field(default_factory=RRDBOptions)


@dataclass
class LossOptions:
    """Weights of the terms that are added to the method's own loss."""

    psd: float = 0.0  # the error of the log power spectrum
    kl: float = 0.0  # the divergence of the histogram


@dataclass
class OptimizerOptions:
    lr: float
    decay: bool = False  # warm up, then fall to zero at the end of the budget
    clip_norm: float | None = None


@dataclass
class TrainOptions:
    n_iter: int | None
    optimizer: OptimizerOptions
    max_minutes: float | None = None  # of the whole command, summed over resumed runs
    val_freq: int | None = None  # steps; unset, each tenth of the budget
    save_checkpoint_freq: int | None = None  # steps; unset, about once a minute
    print_freq: int = 50  # steps between points of the loss curve
    accumulate: int = 1  # parts that a batch is split into, to fit the memory
    average: float = 0.02  # the share of the steps so far that the weight average spans; 0: no average
    calibrate: bool = False  # fit the ensemble's spread on the validation split
    loss: LossOptions = field(default_factory=LossOptions)


@dataclass
class DistillOptions:
    width: int | None = None  # of the one-step network; unset, the teacher's, and 32 at most for the fast recipe


@dataclass
class SpeedOptions:
    device: str = "auto"  # gpu where Paddle has one, else cpu
    processes: int = 1  # that share the work on a CPU, as several gpu_ids do
    precision: str = "auto"  # on a GPU: float32, bfloat16, float16; auto trains in bfloat16 if a first check passes
    channels_last: bool = False
    fused_attention: bool = False
    compile: bool = False  # paddle.jit.to_static, which uses CINN on CUDA
    cpu_kernels: bool = True  # false: Paddle's own CPU operators
    engine: str = "auto"  # for sampling: onnx or paddle; auto is onnx on a CPU, but for long jobs of a large network
