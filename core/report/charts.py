"""The verification report's curves."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..verification.slab import MODEL, TRUTH, Scores
from ..verification.suites import StationSuite
from .canvas import chart_panels, colours, printable
from .document import Figure
from .wording import score_label, source_label, variable_label

_MOST_TIMES_DRAWN = 240
_RARE = 1e-3  # of all cases: a forecast probability that is rarer is mostly noise


def wavelength_axis(axes: Axes, title: str, unit: str) -> None:
    axes.set(title=title, xlabel=f"Wavelength, {unit}", ylabel="Spectral density, dB", xscale="log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator(), inverted=True)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


class Curves:
    """The charts of one variable, with one colour for each source throughout."""

    def __init__(self, scores: Scores, place: str, variable: str) -> None:
        self.place, self.variable = place, variable
        self.own = {source: found[variable] for source, found in scores[place].items() if variable in found}
        self.reference = scores.get("reference", {}).get(variable, {}) if place == "grid" else {}
        self.label = printable(variable_label(variable, scores["data"]["units"][variable]))
        self.colours = colours(scores[place])
        self.entries: dict[str, Artist] = {}

    def _panels(self, count: int, columns: int = 3, height: float = 2.3) -> list[Axes]:
        self.canvas, panels = chart_panels(count, columns, height)
        self.entries = {}
        return panels

    def _line(
        self, axes: Axes, source: str, x: Iterable[float], y: Iterable[float], marker: str = "", line: str = "-"
    ) -> None:
        points = (np.array(list(values), float) for values in (x, y))
        order = 3 if source == MODEL else 2
        (drawn,) = axes.plot(
            *points, color=self.colours[source], marker=marker, markersize=3.5, linestyle=line, zorder=order
        )
        self.entries.setdefault(source_label(source, self.place), drawn)

    def _finish(self, title: str, caption: str) -> Figure:
        self.canvas.legend(self.entries)
        return self.canvas.finish(title, caption)

    def spectra(self, unit: str) -> Figure | None:
        if not any(self.reference.get("spectrum", {}).get("density", [])):
            return None
        radial, welch, variogram = self._panels(3)
        for source, found in {**self.own, TRUTH: self.reference}.items():
            for axes, curve in ((radial, found["spectrum"]), (welch, found["welch_spectrum"])):
                self._line(
                    axes,
                    source,
                    curve["wavelength"],
                    (10 * np.log10(power) if power else np.nan for power in curve["density"]),
                )
            self._line(variogram, source, *found["variogram"].values())
        for axes, title in ((radial, "Radial spectrum"), (welch, "Welch spectrum, along rows")):
            wavelength_axis(axes, title, unit)
        variogram.set(title="Variogram", xlabel=f"Distance, {unit}", ylabel="Semivariance", xlim=0, ylim=0)
        return self._finish(
            f"Variance of {self.variable} by scale",
            "A curve under the truth's is too smooth at that scale, and one over it too noisy. A right spectrum does "
            "not put features in the right place: read it with the CRPS.",
        )

    def calibration(self) -> Figure | None:
        ensembles = {source: found for source, found in self.own.items() if any(found.get("rank_histogram", []))}
        events = {name: found["observed_frequency"] for name, found in self.own[MODEL].get("events", {}).items()}
        seen = sorted(
            (name for name in events if events[name] and events[name] < 1), key=lambda name: abs(events[name] - 0.2)
        )
        drawn: dict[str, Callable[[Axes], None]] = {}  # by caption
        if ensembles:
            caption = "A flat rank histogram is calibrated; a U is too narrow, a dome too wide, a slope biased."
            drawn[caption] = partial(self._ranks, ensembles)
        if ensembles and seen:
            caption = "On the diagonal, an event happens as often as it is forecast."
            drawn[caption] = partial(self._reliability, ensembles, seen[0])
        if self.reference:
            drawn["Quantiles on the diagonal have the truth's distribution, tails included."] = self._quantiles
        if not drawn:
            return None
        for axes, draw in zip(self._panels(len(drawn)), drawn.values(), strict=True):
            draw(axes)
        return self._finish(f"Calibration of {self.variable}", " ".join(drawn))

    def _ranks(self, ensembles: Scores, axes: Axes) -> None:
        axes.axhline(1, color="grey", linewidth=0.8, linestyle="--")
        highest = 1.6
        for source, found in ensembles.items():
            heights = np.array(found["rank_histogram"]) * len(found["rank_histogram"])
            self._line(axes, source, np.repeat(np.linspace(0, 1, len(heights) + 1), 2)[1:-1], np.repeat(heights, 2))
            highest = max(highest, heights.max())
        axes.set(
            title="Rank histogram",
            xlabel="Rank of the truth, lowest to highest",
            ylabel="Frequency over that of a flat one",
            xlim=(0, 1),
            ylim=(0, 1.1 * highest),
            xticks=[],
        )

    def _reliability(self, ensembles: Scores, event: str, axes: Axes) -> None:
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8, linestyle="--")
        for source, found in ensembles.items():
            probability, observed, count = map(np.array, found["events"][event]["reliability"].values())
            common = count >= _RARE * count.sum()
            self._line(axes, source, probability[common], observed[common], "o")
        axes.set(
            title=printable(f"Reliability, {self.variable} {event}"),
            xlabel="Forecast probability",
            ylabel="Observed frequency",
            xlim=(-0.02, 1.02),
            ylim=(-0.02, 1.02),
        )

    def _quantiles(self, axes: Axes) -> None:
        true = self.reference["quantiles"].values()
        axes.plot(*[np.array(list(true), float)] * 2, color="grey", linewidth=0.8, linestyle="--")
        for source, found in self.own.items():
            self._line(axes, source, true, found["quantiles"].values(), "o")
        axes.set(title="Q-Q, 0.1% to 99.9%", xlabel=f"True {self.label}", ylabel=f"Forecast {self.label}")

    def by_lead(self) -> Figure | None:
        leads = {source: found.get("by", {}).get("lead_hours", {}) for source, found in self.own.items()}
        if len(leads[MODEL]) < 2:
            return None
        hours = np.array(list(leads[MODEL]), float)
        x, unit = (hours / 24, "d") if hours.max() > 240 else (hours, "h")
        keys = ["crps", "spread_skill" if self.own[MODEL]["members"] > 1 else "rmse", "bias"]
        for axes, key in zip(self._panels(len(keys)), keys, strict=True):
            axes.axhline(key == "spread_skill", color="grey", linewidth=0.8, linestyle="--")
            for source, groups in leads.items():
                self._line(axes, source, x, (group[key] for group in groups.values()), "o" if len(x) <= 20 else "")
            axes.set(title=score_label(key), xlabel=f"Lead time, {unit}")
        return self._finish(f"Scores of {self.label}, by lead time", "The dashed line is that of a perfect forecast.")

    def breakdown(self) -> Figure | None:
        by = self.own[MODEL].get("by", {})
        kinds = [kind for kind, groups in by.items() if len(groups) > 1 and kind not in ("station", "lead_hours")]
        if not kinds:
            return None
        for axes, kind in zip(self._panels(len(kinds), 2 if len(kinds) == 4 else 3, 1.7), kinds, strict=True):
            labels, named = list(self.own[MODEL]["by"][kind]), kind in ("surface", "elevation")
            x = np.arange(len(labels)) if named else np.array(labels, float)
            for at, (source, found) in enumerate(self.own.items()):
                aside = named * 0.4 * ((at + 0.5) / len(self.own) - 0.5)  # or equal scores would hide each other
                crps = (group["crps"] for group in found["by"][kind].values())
                self._line(axes, source, x + aside, crps, "o", "none" if named else "-")
            if named:
                axes.set_xticks(x, [label.removesuffix(" m").replace(" ", "\n") for label in labels])
                axes.set_xlim(-0.5, len(x) - 0.5)
            elif len(x) <= 8:
                axes.set_xticks(x, labels)
            axes.set(
                title=score_label(kind) + (", m" if kind == "elevation" else ""),
                ylabel="Fair CRPS",
                ylim=(0, 1.08 * axes.get_ylim()[1]),
            )
        return self._finish(
            f"Fair CRPS of {self.label}, by group",
            "Lower is better. A model that can be trusted stays under its baselines in every group.",
        )

    def station_series(self, suite: StationSuite) -> Figure:
        """Where runs overlap, each valid time is drawn from the shortest lead."""
        setting, observed = suite.stations.setting, suite.stations.observed[self.variable]
        order = np.lexsort((-(setting.seconds if setting.starts is None else setting.starts), setting.seconds))
        latest = order[np.unique(setting.seconds[order], return_index=True)[1]]
        panels = self._panels(len(suite.columns), 2, 1.6)
        for at, (axes, column) in enumerate(zip(panels, suite.columns, strict=True)):
            first = min(int(np.isfinite(observed[latest, column]).argmax()), max(len(latest) - _MOST_TIMES_DRAWN, 0))
            shown = latest[first : first + _MOST_TIMES_DRAWN]
            times = setting.seconds[shown]
            for source, series in suite.series.items():
                lowest, mean, highest = series[:, shown, at]
                self._line(axes, source, times, mean, "_" if len(shown) == 1 else "")
                if source == MODEL:
                    axes.fill_between(times, lowest, highest, color=self.colours[MODEL], alpha=0.2, linewidth=0)
            (self.entries["observed"],) = axes.plot(
                times, observed[shown, column], "o", color="#c51b2b", markersize=3, zorder=4
            )
            ticks = np.unique(shown[np.searchsorted(times, times[0] + np.array([0.08, 0.45, 0.82]) * np.ptp(times))])
            axes.set_xticks(setting.seconds[ticks], [setting.time_label(tick) for tick in ticks])
            axes.set(title=printable(suite.stations.names[column]), ylabel=self.label)
        return self._finish(
            f"{self.variable} at the stations with the most reports",
            "Lines are ensemble means at the shortest lead, in UTC; the band spans the model's members and should hold "
            "most observations. A station sees gusts and shelter that no grid resolves.",
        )
