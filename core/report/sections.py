"""The verification report: which tables and figures answer which question."""

from collections.abc import Iterable
from pathlib import Path

from ..verification.slab import MODEL, Scores
from ..verification.verifier import Verification
from .canvas import style
from .charts import Curves
from .document import Section, Table, write_report
from .pictures import error_maps, example_maps
from .score_tables import ScoreTables, data_card
from .wording import score_label

_CORE = ["mae", "rmse", "bias", "crps", "spread_skill"]
_HEADLINE_CAPTION = (
    "The best is bold. CRPS rates the whole ensemble, and compares with the MAE of a single forecast. "
    "Spread over error should be near 1."
)


def _curves(verification: Verification, scores: Scores, place: str) -> list[Curves]:
    own = scores.get(place, {}).get(MODEL, {})
    scored = [quantity for quantity in verification.quantities if "mae" in own.get(quantity.name, {})]
    return [Curves(scores, place, quantity.name) for quantity in [each for each in scored if each.leading] or scored]


def _headline(tables: ScoreTables) -> Section:
    main = tables.of([*_CORE, "spectral_distance", "p99_error", "mean_field_rmse"], _HEADLINE_CAPTION)
    more = ["within_tolerance", "tolerance", "pearson", "anomaly_correlation", "ssim", "psnr", "psnr_range"]
    more += ["crps_ordinary", "vector_rmse", "direction_mae"]
    return Section("Headline", [main, tables.skill(), tables.of(more, "", "More point scores")])


def _coarse_scale(tables: ScoreTables) -> Section:
    caption = (
        "Each source, averaged back to the coarse cells. Zero is not the aim: where the coarse model errs, a good "
        "downscaler must depart from it as far as the truth does."
    )
    return Section("Is the coarse scale kept?", [tables.of(["coarse_rmse", "coarse_bias"], caption)])


def _small_scales(tables: ScoreTables, curves: list[Curves], unit: str) -> Section:
    spectra = tables.of(
        ["spectral_distance", "welch_distance", "spectral_slope", "correlation_length"],
        f"Of one member. Spectral distances are best at 0; the slope and the length ({unit}) should be the truth's.",
    )
    figures = [each.spectra(unit) for each in curves]
    return Section("Are the small scales credible?", [*figures, spectra, tables.kinematics()])


def _changes(tables: ScoreTables) -> Section:
    ramps = tables.grouped(
        "Lag, h",
        lambda found: found.get("lag_hours", {}),
        ["correlation", "ramp_std", "ramp_mae"],
        "Of one member. Fields drawn independently at each time persist less than the truth, and change more.",
        "Persistence and ramps",
    )
    return Section("Are the changes in time right?", [tables.change_errors(), ramps])


def _odds_and_extremes(tables: ScoreTables, curves: list[Curves]) -> Section:
    figures = [each.calibration() for each in curves]
    intervals = tables.grouped(
        "Interval",
        lambda found: found.get("intervals", {}),
        ["nominal", "coverage", "width"],
        "Between sorted members. Coverage should equal the nominal share, at the least width.",
        "Interval coverage and width",
    )
    distribution = tables.of(
        ["mean", "std", "p99_error", "kl_divergence", "tail_dependence", "variance_ratio"],
        "Tail dependence is 0.05 by chance, and 1 if a member's extremes coincide with the truth's.",
    )
    joint = tables.grouped(
        "With",
        lambda found: found.get("joint_exceedance", {}),
        ["frequency", "tail_dependence"],
        "How often both pass the truth's 95th percentiles at once, winds by magnitude. Compare with the truth's row.",
        "Joint extremes",
    )
    blocks = [*figures, intervals, tables.events(), tables.event_errors(), distribution, joint, tables.return_levels()]
    return Section("Are the odds and the extremes right?", blocks)


def _grid_sections(verification: Verification, scores: Scores) -> list[Section]:
    tables, curves = ScoreTables(scores, "grid"), _curves(verification, scores, "grid")
    breakdowns = [each.breakdown() for each in curves]
    return [
        _headline(tables),
        Section("By lead time", [each.by_lead() for each in curves]),
        Section("Fields", [*example_maps(verification)]),
        _coarse_scale(tables),
        _small_scales(tables, curves, verification.setting.distance_unit),
        _changes(tables),
        _odds_and_extremes(tables, curves),
        Section("Does it hold everywhere?", [*error_maps(verification), *breakdowns, tables.breakdown()]),
    ]


def _station_section(verification: Verification, scores: Scores) -> Section:
    suite, tables = verification.at_stations, ScoreTables(scores, "stations")
    if suite is None:
        return Section("Stations")
    drawn, alone = Curves(scores, "stations", suite.drawn.name), "reference" not in scores
    blocks = [
        tables.of(
            [*_CORE, "within_tolerance", "kl_divergence", "vector_rmse", "direction_mae", "count"],
            f"Matched by {suite.stations.matching}. {_HEADLINE_CAPTION}",
        ),
        tables.skill(),
        drawn.station_series(suite),
        *([drawn.by_lead(), drawn.calibration(), drawn.breakdown()] if alone else []),
        *(
            tables.by_station(name, folded=name != suite.drawn.name)
            for name in sorted(suite.errors, key=suite.drawn.name.__ne__)
        ),
        tables.events("Events"),
        tables.event_errors(),
        tables.change_errors(),
        tables.breakdown(),
    ]
    return Section("Stations", blocks)


def write_verification_report(
    path: Path, verification: Verification, scores: Scores, more: Iterable[Section] = ()
) -> None:
    with style():
        grid, stations = _grid_sections(verification, scores), _station_section(verification, scores)
    definitions = Table([], [(score_label(key), text) for key, text in scores["definitions"].items()], labels=2)
    sections = [*grid, stations] if "reference" in scores else [stations, *grid]
    sections += [*more, Section("Data card", [data_card(scores)]), Section("Definitions", [definitions])]
    data = scores["data"]
    subtitle = f"{', '.join(data['units'])} · {' to '.join(data['period'])} · {data['samples']:,} samples"
    write_report(path, "KMCast verification", subtitle, sections, scores["warnings"])
