"""`mode=train`: a new model, or more training for one that exists."""

from dataclasses import asdict, astuple, replace
from pathlib import Path

from ..core.config.limits import CALIBRATION_RECIPES
from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..model.device import Device
from ..model.ensembles.task import TrajectoryTask
from ..model.networks.initial import initial_weights
from ..model.published import PublishedCheckpoint
from ..model.store import Model, fingerprint, load_model
from ..model.task import Task
from ..model.training import statistics
from ..model.training.checkpoint import Checkpoint, Progress
from ..model.training.samples import Samples
from .calibration import training as calibration
from .downscaling.pairs import Pairs, Timing, open_pairs
from .downscaling.training import training_data
from .support import recipes
from .support.overrides import inherit_settings
from .support.training import Finish, Start, train


def run(config: Config) -> None:
    if config.eval.pretrained_model_path is None:
        (calibration.train_new if config.model.recipe in CALIBRATION_RECIPES else _train_new)(config)
    elif (path := recipes.find_model(config.eval.pretrained_model_path)).is_dir():
        _continue_own(config, path)
    else:
        _continue_published(config, PublishedCheckpoint(path))


def _fit_regression(task: Task, samples: Samples) -> Finish:
    """The fit that includes the validation split takes over when validation is done."""
    task.coefficients, final = statistics.fit_regression(task, samples)
    task.regression_errors = statistics.some_errors(samples)
    return lambda model: replace(model, task=replace(model.task, coefficients=final))


def _fit_task(config: Config, pairs: Pairs, samples: Samples, published_scaling: bool) -> tuple[Task, Finish]:
    options, grids = config.model, (pairs.coarse.grid, pairs.fine.grid)
    task = statistics.new_task(samples, pairs.inputs, pairs.targets, *grids, min_max=options.recipe == "published")
    real_times = not pairs.fine.data.attrs.get("placeholder_times")
    if published_scaling:
        task = replace(recipes.published_task(config, pairs.inputs, *grids), time_step=task.time_step)
    task.static = pairs.static(int(samples.moments.seconds[samples.training - 1]))
    task.cycles, task.daily_means = (
        statistics.resolved_cycles(samples.moments[: samples.training]) if real_times else [],
        config.datasets.daily,
    )
    task.lead_shift, task.interpolated_step = astuple(Timing.asked(config.datasets))
    finish = _fit_regression(task, samples)
    if not published_scaling and options.recipe != "published":
        task.uses_regression, task.uses_geography = options.regression, options.geography
        task.uses_terrain = options.terrain
        if options.regression:
            task.residual_scale = statistics.error_scale(samples)
        task.lag_correlation = statistics.lag_correlation(task, samples) if real_times else 0.0
    return task, finish


def _train_new(config: Config) -> None:
    if config.datasets.ensemble_path or config.datasets.truth_path:
        raise KMCastError("datasets.ensemble_path and datasets.truth_path are for experiment=trajectory. Add that.")
    recipe, options = config.model.recipe, recipes.sized_for_device(config)
    pairs = open_pairs(config, published_recipe=recipe == "published")

    def build(samples: Samples, _: Device) -> Start:
        task, finish = _fit_task(config, pairs, samples, published_scaling=recipe == "published" and pairs.published)
        architecture = recipes.new_architecture(task, options)
        weights = initial_weights(architecture, config.seed, orthogonal=recipe == "published")
        return Start(Model(task, architecture, recipes.new_method(recipe, config.model), weights), finish)

    train(
        config,
        training_data(config, pairs, recipe),
        {f"model.{name}": value for name, value in asdict(options).items()},
        build,
    )


def _continue_own(config: Config, path: Path) -> None:
    model = load_model(path)
    inherit_settings(config, model)
    if isinstance(model.task, TrajectoryTask):
        return calibration.train_on(config, model)

    def build(samples: Samples, _: Device) -> Start:
        return Start(
            replace(model, method=replace(model.method, temperature=1.0)), _fit_regression(model.task, samples)
        )

    data = training_data(config, open_pairs(config, model.task), model.method.name)
    return train(config, data, {"the starting weights": fingerprint(*model.weights.values())}, build)


def _continue_published(config: Config, checkpoint: PublishedCheckpoint) -> None:
    pairs = open_pairs(config, published_recipe=True)
    step, adam = checkpoint.optimizer_state()
    if config.train.n_iter is not None and config.train.n_iter <= step:
        if config.train.max_minutes is None:
            raise KMCastError(
                f"{checkpoint.path} is at step {step:,}, and train.n_iter={config.train.n_iter} counts from the start "
                "of its training. Set train.n_iter higher, or give train.max_minutes."
            )
        config.train.n_iter = None

    def build(samples: Samples, _: Device) -> Start:
        task, finish = _fit_task(config, pairs, samples, published_scaling=True)
        model = recipes.published_model(checkpoint, task, config.model)
        return Start(model, finish, Checkpoint(Progress(step, step), {"adam": adam}))

    train(
        config,
        training_data(config, pairs, "published"),
        {"the starting weights": fingerprint(*checkpoint.weights.values())},
        build,
    )
