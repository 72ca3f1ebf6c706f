"""The report of a comparison of climates."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.ticker import MaxNLocator

from ..report.canvas import chart_panels, colours, printable, style
from ..report.charts import wavelength_axis
from ..report.document import Figure, Section, Table, write_report
from ..report.maps import Mapper, Panel, Scale
from ..report.score_tables import ScoreTables
from ..report.wording import source_label, unit_label, variable_label
from ..verification.setting import Setting
from ..verification.slab import MODEL, TRUTH, Scores
from .record import FieldTally

_MOST_MAPS = 5


def _curves(tables: ScoreTables, name: str) -> Figure:
    own = {source: found[name] for source, found in tables.sources.items() if name in found}
    *_, truth = own
    label, colour = printable(variable_label(name, tables.units[name])), colours(own)
    colour[truth], true = colour[TRUTH], list(own[truth]["quantiles"].values())
    if truth != TRUTH:
        colour[TRUTH] = "#8c8c8c"
    canvas, panels = chart_panels(3 + ("spectrum" in own[truth]), 2 if "spectrum" in own[truth] else 3, 2.0)
    entries: dict[str, Artist] = {}
    for source, found in own.items():
        curves = [([*map(int, groups)], [each["mean"] for each in groups.values()]) for groups in found["by"].values()]
        curves.append((true, list(found["quantiles"].values())))
        if "spectrum" in found:
            density = [10 * np.log10(power) if power else np.nan for power in found["spectrum"]["density"]]
            curves.append((found["spectrum"]["wavelength"], density))
        for axes, curve in zip(panels, curves, strict=False):
            (entries[source_label(source, tables.place)],) = axes.plot(
                *np.array(curve, float), ".-", color=colour[source], zorder=2 + (source == MODEL)
            )
    panels[0].set(title="Seasonal cycle", xlabel="Month", ylabel=label, xticks=range(1, 13))
    panels[1].set(title="Mean of each year", xlabel="Year", ylabel=label)
    panels[1].xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    panels[2].set(title="Q-Q, 0.1% to 99.9%", xlabel=f"True {label}", ylabel=label)
    for axes in panels[3:]:
        wavelength_axis(axes, "Radial spectrum", "km")
    canvas.legend(entries)
    return canvas.finish(
        f"The climate of {name}", "Averages over the points. Single years need not agree; their level and slope should."
    )


def _maps(scores: Scores, tallies: Mapping[str, FieldTally], setting: Setting) -> Iterator[Figure]:
    if not setting.spatial:
        return
    mapper = Mapper(setting.grid, setting.static("landmask"), geographic=setting.real_grid)
    for name in _drawn(scores.get("reference", {})):
        true, units = tallies[TRUTH].mean(name), unit_label(scores["data"]["units"][name])
        errors = {key: tally.mean(name) - true for key, tally in tallies.items() if key != TRUTH and name in tally.sums}
        scale = Scale.fitting(list(errors.values()), "RdBu_r", f"Bias, {units}", centre=0)
        panels = [Panel("True mean", true, Scale.fitting([true], "YlGnBu", units))]
        panels += [Panel(source, error, scale) for source, error in errors.items()][:_MOST_MAPS]
        yield mapper.draw(panels, f"Mean {name}, and each source's bias", "Over each record's own times.")


def _drawn(variables: Scores) -> list[str]:
    """A speed stands for its components."""
    return [name for name in variables if name[0] not in "uv"] or list(variables)


def _place(scores: Scores, place: str, maps: list[Figure]) -> Section:
    tables = ScoreTables(scores, place)
    held = tables.sources.get(MODEL, {})
    levels = [key for key in next(iter(held.values()), {}) if key.startswith("return_level")]
    return Section(
        f"Against the {'true grid' if place == 'grid' else 'stations'}",
        [
            tables.of(
                ["mean", "std", "bias", "mean_field_rmse", "seasonal_cycle_rmse", "quantile_error", "removed_by_model"],
                "The quantile error is the mean absolute error of each point's 1st to 99th percentile. The last column "
                "is the share of a source's quantile error that the model does not have.",
            ),
            *(_curves(tables, name) for name in _drawn(held)),
            *maps,
            tables.of(["trend", "trend_margin"], "Least squares on the means of whole years, taken as independent."),
            tables.of(
                ["uv_correlation", "uv_correlation_error", "direction_distance", "joint_distance"],
                "The joint distribution of u and v. A distance is the share of time in the wrong one of 12 sectors, or "
                "in the wrong sector or class of speed.",
            ),
            tables.of(
                ["p99_error", "p999_error", *levels, "spectral_distance"],
                "Tails and small scales. Return levels are the mean over points of GEV fits to annual maxima, by the "
                "period in years.",
            ),
        ],
    )


def write_climate_report(path: Path, scores: Scores, tallies: Mapping[str, FieldTally], setting: Setting) -> None:
    with style():
        sections = [_place(scores, "grid", list(_maps(scores, tallies, setting)))] if "grid" in scores else []
        sections += [_place(scores, "stations", [])] if "stations" in scores else []
    sections.append(Section("Data", [Table([], list(scores["data"]["facts"].items()), labels=2)]))
    write_report(
        path,
        "KMCast climate comparison",
        "Statistics of whole records, with no pairing in time",
        sections,
        scores["warnings"],
    )
