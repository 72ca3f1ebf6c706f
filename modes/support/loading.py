"""The model that `eval.pretrained_model_path` names. The published one holds no grid, and takes the data's."""

from dataclasses import replace

from ...core.config.schema import Config
from ...model.published import PublishedCheckpoint
from ...model.store import Model, load_model
from . import recipes
from .pairs import Pairs, open_pairs


def own_model(config: Config) -> Model | None:
    """None where the path is the published checkpoint."""
    if not (path := recipes.model_path(config)).is_dir():
        return None
    model = load_model(path)
    return replace(model, method=recipes.with_schedule(model.method, config.model.beta_schedule.eval))


def model_and_pairs(config: Config) -> tuple[Model, Pairs]:
    if model := own_model(config):
        return model, open_pairs(config, model.task)
    pairs = open_pairs(config, published_recipe=True)
    task = recipes.published_task(config, pairs.inputs, pairs.coarse.grid, pairs.fine.grid)
    model = recipes.published_model(PublishedCheckpoint(recipes.model_path(config)), task, config.model)
    model.record["placeholder_grid"] = bool(pairs.fine.data.attrs.get("placeholder_grid"))
    return model, pairs
