"""The wind-energy report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist

from ..arrays import Array, Floats
from ..grid import Grid
from ..metrics.wind import SECTORS
from ..report.canvas import PAGE_INCHES, Canvas, chart_panels, colours, printable, style
from ..report.document import Figure, Section, Table, write_report
from ..report.maps import Mapper, Panel, Scale
from ..verification.slab import BILINEAR, MODEL, TRUTH
from .site import ROSE_EDGES, Output
from .tables import MOST_SITES_DRAWN, Outputs

_MOST_TIMES_DRAWN = 120
_MAP_LOOKS = {
    "mean_speed": ("Mean speed", "YlGnBu", "m/s"),
    "power_density": ("Power density", "YlOrRd", "W/m²"),
    "weibull_scale": ("Weibull scale", "YlGnBu", "m/s"),
    "weibull_shape": ("Weibull shape", "viridis", "k"),
}
_HEADINGS = {
    "mean_speed": "Mean speed, m/s",
    "weibull_scale": "Weibull A, m/s",
    "weibull_shape": "Weibull k",
    "power_density": "Power density, W/m²",
    "mean_power_kw": "Mean power, kW",
    "record_energy_mwh": "Energy over the record, MWh",
    "annual_energy_mwh": "Annual energy, MWh",
    "rated_kw": "Rated, kW",
    "hub_height": "Hub height, m",
    "elevation": "Elevation, m",
    "roughness": "Roughness, m",
    "air_density": "Air density, kg/m³",
    "step_hours": "Step, h",
}


def _table(frame: pd.DataFrame, columns: Sequence[str], caption: str, folded: str = "") -> Table | None:
    if frame.empty:
        return None
    shown = frame[list(columns)].dropna(axis=1, how="all")
    headings = [_HEADINGS.get(key, key.replace("_", " ").capitalize()) for key in shown.columns]
    return Table(headings, shown.astype(object).to_numpy().tolist(), caption, labels=2, folded=folded)


def _latest(output: Output) -> Array:
    """Each valid time from its latest run, in order."""
    order = np.lexsort((-output.period.runs, output.period.seconds))
    return np.asarray(order[np.unique(output.period.seconds[order], return_index=True)[1]][:_MOST_TIMES_DRAWN])


def _series(outputs: Outputs, start: str) -> Figure:
    count = len(outputs[MODEL])
    canvas, panels = chart_panels(count, 2, 1.7)
    colour, own_times = colours(outputs), outputs[MODEL][0].period.seconds
    colour["coarse"] = colour[BILINEAR]
    entries: dict[str, Artist] = {}
    for source, found in outputs.items():
        for axes, output in zip(panels, found, strict=False):
            if not np.array_equal(np.unique(output.period.seconds), np.unique(own_times)):
                continue  # the days of another climate
            shown = _latest(output)
            days, power = (output.period.seconds[shown] - own_times.min()) / 86_400, output.power[:, shown] / 1000
            (entries[source],) = axes.plot(
                days, power.mean(axis=0), color=colour[source], linewidth=1.2, zorder=2 + (source == MODEL)
            )
            if len(power) > 1:
                axes.fill_between(days, power.min(axis=0), power.max(axis=0), color=colour[source], alpha=0.2, lw=0)
            axes.set(title=printable(output.site.name), xlabel=f"Days from {start}", ylabel="Power, MW")
    canvas.legend(entries)
    return canvas.finish(
        "Power at the first sites",
        "Lines are ensemble means, and a band spans the members. It is the doubt of downscaling these days, not a P90.",
    )


def _roses(outputs: Outputs) -> Figure:
    count, step = len(outputs[MODEL]), PAGE_INCHES / MOST_SITES_DRAWN
    canvas = Canvas(PAGE_INCHES, 0.3 + len(outputs) * 2.5)
    lows, angles = (0, *ROSE_EDGES), np.arange(SECTORS) * 2 * np.pi / SECTORS
    labels = [*(f"{low:g}–{high:g} m/s" for low, high in zip(lows, ROSE_EDGES, strict=False)), f"over {lows[-1]:g} m/s"]
    entries: dict[str, Artist] = {}
    for column in range(count):
        roses = {source: 100 * found[column].rose() for source, found in outputs.items()}
        reach = 10 * np.ceil(max(rose.sum(axis=1).max() for rose in roses.values()) / 10)
        for row, (source, rose) in enumerate(roses.items()):
            axes = canvas.panel(0.5 + column * step, 0.85 + row * 2.5, 1.8, 1.8, projection="polar")
            for at, label in enumerate(labels):
                shade = colormaps["YlGnBu"]((at + 1) / len(labels))
                entries[label] = axes.bar(angles, rose[:, at], 0.47, rose[:, :at].sum(axis=1), color=shade, zorder=2)[0]
            axes.set(theta_zero_location="N", theta_direction=-1, ylim=(0, reach), axisbelow=True)
            axes.set_xticks(angles[::3], ["N", "E", "S", "W"])
            axes.set_yticks([reach / 2, reach], ["", f"{reach:g}%"])
            axes.tick_params(pad=-2)
            axes.set_title(f"{printable(outputs[source][column].site.name, 22)}: {source}", y=1.1)
    canvas.legend(entries)
    return canvas.finish("Wind roses at the hub", "The share of time by the direction that the wind comes from.")


def _sites(outputs: Outputs, tables: Mapping[str, pd.DataFrame], start: str) -> list[Section]:
    sites, labels = tables["sites"], ["site", "source"]
    energy = "annual_energy_mwh" if sites["annual_energy_mwh"].notna().all() else "record_energy_mwh"
    wind = ["mean_speed", "weibull_scale", "weibull_shape", "power_density"]
    power = [*labels, *wind, "mean_power_kw", "capacity_factor", *dict.fromkeys([energy, "annual_energy_mwh"])]
    caption = "Gross: before wakes, outages and electrical losses."
    if TRUTH in outputs:
        factors = sites.pivot(index="site", columns="source", values="capacity_factor")
        errors = factors.drop(columns=TRUTH).sub(factors[TRUTH], axis=0).abs().mean()
        listed = ", ".join(f"{source} {error:.3f}" for source, error in errors.items())
        caption += f" Mean absolute error of the capacity factor: {listed}."
    layout = ["site", "turbine", "count", "rated_kw", "hub_height", "elevation", "roughness", "air_density"]
    ramps = (
        "The chance that power changes by this share of rated, or more, in one time step. Members whose small scales "
        "are drawn afresh at each time ramp too often."
    )
    return [
        Section(
            "Sites",
            [
                _table(sites, power, caption),
                _table(sites[sites["source"] == MODEL], layout, "", "Turbines and ground"),
                _series(outputs, start),
                _roses(outputs),
            ],
        ),
        Section("Ramps", [_table(tables["ramps"], list(tables["ramps"].columns), ramps)]),
    ]


def resource_section(maps: Mapping[str, Floats], grid: Grid, landmask: Array | None, height: float) -> Section:
    panels = [
        Panel(title, maps[key], Scale.fitting([maps[key]], shades, units))
        for key, (title, shades, units) in _MAP_LOOKS.items()
    ]
    caption = "Over all members and times. The Weibull distribution has the record's mean and mean cube of speed."
    with style():
        return Section("Wind resource", [Mapper(grid, landmask).draw(panels, f"At {height:g} m", caption)])


def write_energy_report(
    path: Path,
    resource: Section,
    outputs: Outputs,
    tables: Mapping[str, pd.DataFrame],
    period: str,
    facts: Mapping[str, str],
    warnings: Sequence[str],
) -> None:
    with style():
        sites = _sites(outputs, tables, period.partition(" to ")[0]) if tables else []
    method = Section("Data and method", [Table([], list(facts.items()), labels=2)])
    write_report(path, "KMCast wind energy", period, [resource, *sites, method], warnings)
