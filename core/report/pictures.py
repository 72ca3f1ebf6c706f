"""The verification report's maps."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..verification.loading import COARSE
from ..verification.quantities import SPEEDS, WIND_UNITS, Quantity
from ..verification.slab import MODEL, TRUTH
from ..verification.verifier import Verification
from .document import Figure
from .maps import Mapper, Panel, Scale
from .wording import unit_label, variable_label


def _drawable(verification: Verification) -> Iterator[tuple[Mapper, Quantity]]:
    setting = verification.setting
    if setting.spatial:
        mapper = Mapper(setting.grid, setting.static("landmask"), geographic=setting.real_grid)
        yield from ((mapper, quantity) for quantity in verification.quantities if quantity.leading)


def _field_scale(quantity: Quantity, fields: list[Array]) -> Scale:
    label = variable_label(quantity.name, quantity.units)
    if quantity.name in SPEEDS:
        return Scale.fitting(fields, "YlGnBu", label, low=0)
    if quantity.units == WIND_UNITS:
        return Scale.fitting(fields, "RdBu_r", label, centre=0)
    return Scale.fitting(fields, "RdYlBu_r" if quantity.units == "K" else "viridis", label)


def example_maps(verification: Verification) -> Iterator[Figure]:
    example = verification.example
    for mapper, quantity in _drawable(verification):
        own = {
            source: fields[quantity.name][:, 0] for source, fields in example.fields.items() if quantity.name in fields
        }
        members = own[MODEL]
        shown = {"Coarse input": own[COARSE].mean(axis=0)} if COARSE in own else {}
        shown |= {"Truth": own[TRUTH][0]} if TRUTH in own else {}
        if len(members) == 1:
            shown["Forecast"] = members[0]
        else:
            shown |= {"Member 1": members[0], "Member 2": members[1], "Ensemble mean": members.mean(axis=0)}
        scale = _field_scale(quantity, list(shown.values()))
        coarse_grid = verification.loader.coarse_grid
        panels = [
            Panel(title, field, scale, coarse_grid if title == "Coarse input" else None)
            for title, field in shown.items()
        ]
        caption = "The sample with the most fine detail. A forecast should have the truth's texture"
        if len(members) > 1:
            spread, units = members.std(axis=0, ddof=1), unit_label(quantity.units)
            panels.append(Panel("Spread", spread, Scale.fitting([spread], "Purples", units, low=0)))
            caption += " in each member; the mean is smoother, and the spread shows where the members disagree"
        yield mapper.draw(
            panels, f"{quantity.name}, {verification.setting.time_label(example.position)}", caption + "."
        )


def error_maps(verification: Verification) -> Iterator[Figure]:
    for mapper, quantity in _drawable(verification):
        if quantity.name not in verification.on_grid.errors:
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = verification.on_grid.errors[quantity.name].maps(MODEL)
        bias, rmse, crps = (scores[name].reshape(mapper.grid.shape) for name in ("bias", "rmse", "crps"))
        units = unit_label(quantity.units)
        sizes = Scale.fitting([rmse], "YlOrRd", units, low=0)
        panels = [Panel("Bias", bias, Scale.fitting([bias], "RdBu_r", units, centre=0)), Panel("RMSE", rmse, sizes)]
        caption = "Over all samples; grey is masked. A pattern in the bias is an error that the model always makes."
        if scores["spread_skill"] is not None:
            ratio = scores["spread_skill"].reshape(mapper.grid.shape)
            panels += [Panel("Fair CRPS", crps, sizes), Panel("Spread over error", ratio, Scale(0, 2, "PuOr", "ratio"))]
            caption += " Where spread over error is under 1, the ensemble is too sure of itself."
        yield mapper.draw(panels, f"The model's errors in {quantity.name}", caption)
