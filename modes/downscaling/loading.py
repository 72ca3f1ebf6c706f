"""A model together with its data. The published one holds no grid, and takes the data's."""

from ...core.config.schema import Config
from ...core.grid import Box, Grid
from ...data.pairs import CoarseInput, Fields, crop_to_box
from ...model.published import PublishedCheckpoint
from ...model.store import Model
from ..support import recipes
from ..support.overrides import options_given
from .pairs import Pairs, open_pairs, published_inputs


def _published(config: Config, inputs: list[str], coarse: Grid, fine: Fields) -> Model:
    task = recipes.published_task(config, inputs, coarse, fine.grid)
    model = recipes.published_model(PublishedCheckpoint(recipes.model_path(config)), task, config.model)
    model.record["placeholder_grid"] = bool(fine.data.attrs.get("placeholder_grid"))
    return model


def with_pairs(config: Config, model: Model | None) -> tuple[Model, Pairs]:
    """None stands for the published checkpoint."""
    if model:
        if model.record.get("coarsened_input") and "datasets.ds_gfs_path" not in options_given():
            config.datasets.ds_gfs_path = None
        return model, open_pairs(config, model.task)
    pairs = open_pairs(config, published_recipe=True)
    return _published(config, pairs.inputs, pairs.coarse.grid, pairs.fine), pairs


def published_for_input(config: Config, fields: Fields) -> Model:
    """The published file is on the fine grid already; for other input, the fine files give the grid."""
    inputs, fine = published_inputs(fields), fields
    if not fields.data.attrs.get("published"):
        recipes.published_u_range(config, inputs)
        fine = Fields.open_training_data(config.datasets.ds_wrf_path, config.datasets.read)
    fine = crop_to_box(fine, Box(*config.region.box) if config.region.box else None)
    return _published(config, inputs, CoarseInput(fields, inputs, fine.grid).grid, fine)
