"""The verification report's tables, from the content of scores.json."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..verification.slab import MODEL, TRUTH, Scores
from .document import Cell, Table
from .wording import score_label, source_label, unit_label, variable_label

# The value that each ranked score has for a perfect forecast.
_IDEAL = {"spread_skill": 1.0} | dict.fromkeys(("mae", "rmse", "bias", "crps", "spectral_distance", "p99_error"), 0.0)
_IDEAL |= dict.fromkeys(("quantile_error", "seasonal_cycle_rmse", "direction_distance", "joint_distance"), 0.0)
_ERRORS = ["bias", "mae", "rmse", "within_tolerance", "count"]
_MOST_STATION_ROWS = 600


def _interval(skill: Scores) -> Cell:
    if skill["value"] is None:
        return None
    return f"{skill['value']:+.1%}" + (
        "" if skill["low"] is None else f"  ({skill['low']:+.1%} to {skill['high']:+.1%})"
    )


class ScoreTables:
    """Tables of one place, `grid` or `stations`, with a row for each variable and source."""

    def __init__(self, scores: Scores, place: str) -> None:
        self.place, self.units = place, scores["data"]["units"]
        self.sources = dict(scores.get(place, {}))
        if place == "grid":
            self.sources[TRUTH] = scores.get("reference", {})

    def _entries(self) -> Iterator[tuple[str, str, Scores]]:
        for variable, units in self.units.items():
            for source, found in self.sources.items():
                if variable in found:
                    yield variable_label(variable, units), source_label(source, self.place), found[variable]

    @staticmethod
    def _table(
        heads: Sequence[str], keys: Sequence[str], rows: list[tuple[Sequence[str], Scores]], **look: Any
    ) -> Table:
        """Columns and rows without a value are dropped, and the best source of each group is stressed."""
        keys = [key for key in keys if any(found.get(key) is not None for _, found in rows)]
        rows = [(labels, found) for labels, found in rows if any(found.get(key) is not None for key in keys)]
        rivals: dict[tuple[object, int], list[tuple[float, int]]] = {}
        for row, (labels, found) in enumerate(rows):
            for column, key in enumerate(keys, len(heads)):
                if key in _IDEAL and found.get(key) is not None:
                    rivals.setdefault((labels[:-1], column), []).append((abs(found[key] - _IDEAL[key]), row))
        best = frozenset((min(misses)[1], column) for (_, column), misses in rivals.items() if len(misses) > 1)
        cells = [[*labels, *(found.get(key) for key in keys)] for labels, found in rows]
        columns = [*heads, *(key if key[0].isupper() or key[0].isdigit() else score_label(key) for key in keys)]
        return Table(columns, cells, labels=len(heads), best=best, **look)

    def of(self, keys: Sequence[str], caption: str, folded: str = "") -> Table:
        rows: list[tuple[Sequence[str], Scores]] = [
            ((variable, source), found) for variable, source, found in self._entries()
        ]
        return self._table(["Variable", "Source"], keys, rows, caption=caption, folded=folded)

    def grouped(
        self, head: str, groups_of: Callable[[Scores], Scores], keys: Sequence[str], caption: str, folded: str = ""
    ) -> Table:
        """A row for each group, such as an event, that `groups_of` finds in a source's scores."""
        groups: dict[tuple[str, str], list[tuple[Sequence[str], Scores]]] = {}
        for variable, source, found in self._entries():
            for label, group in groups_of(found).items():
                groups.setdefault((variable, label), []).append(((variable, label, source), group))
        rows = [row for group in groups.values() for row in group]
        return self._table(["Variable", head, "Source"], keys, rows, caption=caption, folded=folded)

    def skill(self) -> Table:
        rows: list[list[Cell]] = [
            [variable, f"{source} against {source_label(other, self.place)}", *map(_interval, skills.values())]
            for variable, source, found in self._entries()
            for other, skills in found.get("skill", {}).items()
        ]
        caption = (
            "The share of the other's error that is removed, with a 95% block-bootstrap interval over valid times, "
            "where there are enough of them. An interval that holds zero shows no difference."
        )
        return Table(["Variable", "Skill of", "MAE", "RMSE", "Fair CRPS"], rows, caption, labels=2)

    def events(self, folded: str = "") -> Table:
        events = (item for *_, found in self._entries() for item in found.get("events", {}).items())
        happened = {name for name, event in events if event["observed_frequency"]}

        def of_source(found: Scores) -> Scores:
            return {
                name: event | {f"FSS {width}": value for width, value in event["fss"].items()}
                for name, event in found.get("events", {}).items()
                if name in happened
            }

        widths = {
            key: None
            for *_, found in self._entries()
            for event in of_source(found).values()
            for key in event
            if "FSS" in key
        }
        keys = ["observed_frequency", "frequency", "pod", "far", "csi", "ets", "brier", *widths]
        caption = (
            "FAR and the Brier score are best at 0, the others at 1. FSS forgives a shift within its window, whose "
            "width is in cells. Events that never happened are left out."
        )
        return self.grouped("Event", of_source, keys, caption, folded)

    def event_errors(self) -> Table:
        def of_source(found: Scores) -> Scores:
            return {name: event for name, event in found.get("events", {}).items() if event["count"]}

        caption = (
            "Errors when the truth has the event, such as heat or frost. Even a perfect ensemble's mean falls short of "
            "the extremes that happen, so compare the sources with each other, not with zero."
        )
        return self.grouped("Event", of_source, _ERRORS, caption)

    def change_errors(self) -> Table:
        caption = "The error of the change over the lag: the forecast's change within one run, minus the true change."
        return self.grouped("Lag, h", lambda found: found.get("change_errors", {}), _ERRORS, caption)

    def kinematics(self) -> Table:
        def of_source(found: Scores) -> Scores:
            return {
                kind: {"kl_divergence": own.get("kl_divergence")}
                | {
                    key: value and 1e4 * value
                    for key, value in (
                        ("std", own["std"]),
                        ("1%", own["quantiles"]["0.01"]),
                        ("99%", own["quantiles"]["0.99"]),
                    )
                }
                for kind in ("divergence", "vorticity")
                if (own := found.get(kind))
            }

        caption = "In 10⁻⁴ s⁻¹. They test whether u and v fit together: a smooth forecast has too little of both."
        table = self.grouped("Quantity", of_source, ["std", "1%", "99%", "kl_divergence"], caption)
        # The variable column would say "speed, m/s", which these are not.
        return Table(table.columns[1:], [row[1:] for row in table.rows], caption, labels=2)

    def return_levels(self) -> Table | str | None:
        levels = next((found["return_levels"] for *_, found in self._entries() if "return_levels" in found), None)
        if levels is None or "refused" in levels:
            return levels and f"No return levels are given: {levels['refused']}."
        caption = (
            f"The largest value on the grid, with a 95% interval, from {levels['years']} years: {levels['model']}."
        )
        return self.grouped(
            "Period, years", lambda found: found["return_levels"].get("levels", {}), ["value", "low", "high"], caption
        )

    def breakdown(self) -> Table:
        def of_source(found: Scores) -> Scores:
            kinds = {kind: groups for kind, groups in found.get("by", {}).items() if kind != "station"}
            return {
                f"{score_label(kind)}: {label}": group
                for kind, groups in kinds.items()
                for label, group in groups.items()
            }

        keys = ["mae", "rmse", "bias", "crps", "spread_skill", "within_tolerance", "count"]
        return self.grouped("Group", of_source, keys, "", "Scores by group")

    def by_station(self, variable: str, *, folded: bool) -> Table:
        own = {
            source_label(source, self.place): found[variable]["by"]["station"]
            for source, found in self.sources.items()
            if variable in found
        }
        rows: list[tuple[Sequence[str], Scores]] = [
            ((name, source), found[name]) for name in own[MODEL] for source, found in own.items()
        ]
        title = f"{variable_label(variable, self.units[variable])}, by station"
        caption = title + (
            "; the first stations only, and all in scores_stations.csv." if len(rows) > _MOST_STATION_ROWS else "."
        )
        keys = ["mae", "rmse", "bias", "crps", "count"]
        return self._table(
            ["Station", "Source"],
            keys,
            rows[:_MOST_STATION_ROWS],
            caption=caption,
            folded=title if folded or len(rows) > 40 else "",
        )


def data_card(scores: Scores) -> Table:
    data = scores["data"]
    grid = " × ".join(map(str, data["grid_shape"])) + " points"
    if data["grid_shape"] == [1, 1]:
        grid = f"one point, {data['area'] or 'without a position'}"
    elif data["spacing_km"]:
        grid += f", {' × '.join(f'{km:.1f}' for km in data['spacing_km'])} km apart; {data['area']}"
    training, stations = data["training_period"], data.get("stations", {})
    rows: list[tuple[str, Any]] = [
        ("Paradigm", data["paradigm"]),
        ("Ground truth", data["truth_kind"]),
        ("Simulated data", "yes" if data["simulated"] else None),
        ("Pairing", "paired by valid time" if data["paired"] else "unpaired"),
        ("Scale factor", f"{data['scale_factor']:.1f}" if data["scale_factor"] else None),
        ("Grid", grid),
        ("Scored period", " to ".join(data["period"])),
        ("Samples", f"{data['samples']:,}, at {data['valid_times']:,} valid times"),
        ("Training period", " to ".join(time[:16].replace("T", " ") for time in training) if training else "unknown"),
        ("Scored samples within it", data["samples_in_training_period"]),
        ("Units", "; ".join(f"{name}: {unit_label(units) or 'none'}" for name, units in data["units"].items())),
        *(
            (
                f"Values, {place}",
                "; ".join(
                    f"{name}: {count['scored']:,} scored, {count['masked']:,} masked" for name, count in counts.items()
                ),
            )
            for place, counts in scores["missing"].items()
        ),
        ("Stations", stations and f"{len(stations['scored']):,} scored; {stations['matching']}" or None),
        *(
            (f"Stations {why.replace('_', ' ')}", ", ".join(stations.get(why, [])) or None)
            for why in ("outside", "without_position", "without_reports")
        ),
        *data["facts"].items(),
        *(("Note", note) for note in data["notes"]),
    ]
    return Table([], [row for row in rows if row[1] is not None], labels=2)
