"""How the report names scores, sources and units."""

from ..verification.loading import same_units
from ..verification.quantities import WIND_UNITS

SCORE_LABELS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "bias": "Bias",
    "crps": "Fair CRPS",
    "crps_ordinary": "Ordinary CRPS",
    "spread_skill": "Spread over error",
    "spectral_distance": "Spectral distance, dB",
    "welch_distance": "Welch distance, dB",
    "p99_error": "99th percentile error",
    "mean_field_rmse": "Mean field RMSE",
    "count": "Values",
    "pearson": "Pearson",
    "ssim": "SSIM",
    "psnr": "PSNR, dB",
    "psnr_range": "PSNR range",
    "vector_rmse": "Vector RMSE",
    "direction_mae": "Direction error, °",
    "coarse_rmse": "RMSE against the input",
    "coarse_bias": "Bias against the input",
    "kl_divergence": "KL divergence",
    "std": "Standard deviation",
    "pod": "POD",
    "far": "FAR",
    "csi": "CSI",
    "ets": "ETS",
    "fair_brier": "Fair Brier",
    "ramp_std": "Standard deviation of ramps",
    "ramp_mae": "MAE of ramps",
    "lead_hours": "Lead time, h",
    "seasonal_cycle_rmse": "Seasonal cycle RMSE",
    "p999_error": "99.9th percentile error",
    "trend": "Trend, a decade",
    "trend_margin": "± at 95%",
    "uv_correlation": "Correlation of u and v",
    "uv_correlation_error": "Its absolute error",
    "hour": "Hour of day, UTC",
}
_SOURCES = {
    "raw": "raw ensemble",
    "debiased": "bias by lead removed",
    "linear": "linear, ordinary CRPS",
    "linear_fair": "linear, fair CRPS",
}
_STATION_SOURCES = _SOURCES | {"bilinear": "coarse input", "truth": "fine model"}


def score_label(key: str) -> str:
    return SCORE_LABELS.get(key) or _SOURCES.get(key) or key.replace("_", " ").capitalize()


def source_label(source: str, place: str) -> str:
    return (_STATION_SOURCES if place == "stations" else _SOURCES).get(source, source)


def unit_label(units: str) -> str:
    return "m/s" if units == WIND_UNITS else units


def variable_label(name: str, units: str) -> str:
    return name if same_units(units, "1") else f"{name}, {unit_label(units)}"
