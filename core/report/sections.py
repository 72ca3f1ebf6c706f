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


def _grid_sections(verification: Verification, scores: Scores) -> list[Section]:
    tables, curves, unit = (
        ScoreTables(scores, "grid"),
        _curves(verification, scores, "grid"),
        verification.setting.distance_unit,
    )
    consistency = tables.of(
        ["coarse_rmse", "coarse_bias"],
        "Each source, averaged back to the coarse cells. Read it against the truth's row: where the coarse model errs, "
        "a good downscaler must depart from it as far as the truth does.",
    )
    small_scales = [
        *(each.spectra(unit) for each in curves),
        tables.of(
            ["spectral_distance", "welch_distance", "spectral_slope", "correlation_length"],
            "Of one member. Distances from the truth's spectrum are best at 0; the slope and the length "
            f"({unit}) should be the truth's.",
        ),
        tables.kinematics(),
        tables.grouped(
            "Lag, h",
            lambda found: found.get("lag_hours", {}),
            ["correlation", "ramp_std", "ramp_mae"],
            "Of one member. Fields drawn independently at each time persist less than the truth, and change more.",
            "Persistence and ramps",
        ),
    ]
    calibration = [
        *(each.calibration() for each in curves),
        tables.grouped(
            "Interval",
            lambda found: found.get("intervals", {}),
            ["nominal", "coverage", "width"],
            "Between sorted members. Coverage should equal the nominal share, at the least width.",
            "Interval coverage and width",
        ),
        tables.events(),
        tables.of(
            ["mean", "std", "p99_error", "kl_divergence", "tail_dependence", "variance_ratio"],
            "The distribution of all members. Tail dependence is 0.05 by chance, "
            "and 1 if the extremes coincide with the truth's.",
        ),
        tables.grouped(
            "With",
            lambda found: found.get("joint_exceedance", {}),
            ["frequency", "tail_dependence"],
            "How often both variables pass the truth's 95th percentiles at once, "
            "winds by magnitude. Compare with the truth.",
            "Joint extremes",
        ),
        tables.return_levels(),
    ]
    more = [
        "within_tolerance",
        "tolerance",
        "pearson",
        "anomaly_correlation",
        "ssim",
        "psnr",
        "psnr_range",
        "crps_ordinary",
        "vector_rmse",
        "direction_mae",
    ]
    headline = tables.of([*_CORE, "spectral_distance", "p99_error", "mean_field_rmse"], _HEADLINE_CAPTION)
    return [
        Section("Headline", [headline, tables.skill(), tables.of(more, "", "More point scores")]),
        Section("Fields", [*example_maps(verification)]),
        Section("Is the coarse scale kept?", [consistency]),
        Section("Are the small scales credible?", small_scales),
        Section("Are the odds and the extremes right?", calibration),
        Section(
            "Does it hold everywhere?",
            [*error_maps(verification), *(each.breakdown() for each in curves), tables.breakdown()],
        ),
    ]


def _station_section(verification: Verification, scores: Scores) -> Section:
    suite, tables = verification.at_stations, ScoreTables(scores, "stations")
    if suite is None:
        return Section("Stations")
    drawn, alone = Curves(scores, "stations", suite.drawn.name), "reference" not in scores
    blocks = [
        tables.of(
            [*_CORE, "vector_rmse", "direction_mae", "count"],
            f"Matched by {suite.stations.matching}. {_HEADLINE_CAPTION}",
        ),
        tables.skill(),
        drawn.station_series(suite),
        *([drawn.calibration(), drawn.breakdown()] if alone else []),
        *(
            tables.by_station(name, folded=name != suite.drawn.name)
            for name in sorted(suite.errors, key=suite.drawn.name.__ne__)
        ),
        tables.events("Events"),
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
