"""The streamed scores against libraries and brute force on the whole arrays."""

import json

import numpy as np
import pytest
import scores as library
import xarray as xr
from scipy import stats
from scores.spatial import fss_2d
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import kmcast
from kmcast.core.config.verification import VerifyOptions
from kmcast.core.metrics.spectra import spectral_distance
from kmcast.core.verification.card import DataCard
from kmcast.modes.scoring.paired import score

approx = pytest.approx


@pytest.fixture(scope="module")
def result(case):
    forecast, truth, coarse = case
    return kmcast.verify(forecast, truth, coarse=coarse, chunk_samples=5)


def values_of(case, name):
    return [(np.hypot(each.u10, each.v10) if name == "speed" else each[name]).astype(float) for each in case[:2]]


def leaves(tree, path=""):
    if not isinstance(tree, dict | list):
        return {path: tree} if isinstance(tree, int | float) else {f"{path}={tree}": 0}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {key: leaf for name, item in items for key, leaf in leaves(item, f"{path}/{name}").items()}


@pytest.mark.parametrize("name", ["u10", "speed", "t2m"])
def test_point_and_ensemble_scores(case, result, name):
    members, truth = values_of(case, name)
    mean, crps = members.mean("member"), library.probability.crps_for_ensemble
    anomaly, true_anomaly = mean - mean.mean("sample"), truth - truth.mean("sample")
    ranges = [np.ptp(field) for field in truth.values]
    expected = {
        "mae": library.continuous.mae(mean, truth),
        "rmse": library.continuous.rmse(mean, truth),
        "bias": library.continuous.additive_bias(mean, truth),
        "crps": crps(members, truth, "member", method="fair"),
        "crps_ordinary": crps(members, truth, "member", method="ecdf"),
        "spread_skill": np.sqrt(6 / 5 * members.var("member", ddof=1).mean() / ((mean - truth) ** 2).mean()),
        "within_tolerance": (abs(mean - truth) <= 2).mean(),
        "mean_field_rmse": library.continuous.rmse(members[0], truth, preserve_dims="sample").mean(),
        "pearson": xr.corr(mean, truth),
        "anomaly_correlation": xr.corr(anomaly, true_anomaly),
        "variance_ratio": members.var() / truth.var(),
        "anomaly_variance_ratio": (members - mean.mean("sample")).var() / true_anomaly.var(),
        "psnr": peak_signal_noise_ratio(truth.values, mean.values, data_range=np.ptp(truth.values)),
        "ssim": np.mean(
            [
                structural_similarity(*pair, data_range=span)
                for *pair, span in zip(mean.values, truth.values, ranges, strict=True)
            ]
        ),
        "spectral_distance": spectral_distance(members.values[0], truth.values),
    }
    own = result["grid"]["model"][name]
    assert {key: own[key] for key in expected} == approx(
        {key: float(value) for key, value in expected.items()}, abs=5e-5
    )
    assert own["p99_error"] == approx(np.quantile(members, 0.99) - np.quantile(truth, 0.99), abs=0.05)
    np.testing.assert_allclose(
        own["rank_histogram"], library.probability.rank_histogram(members, truth, "member"), atol=1e-9
    )
    interval = {
        "nominal": 4 / 6,
        "coverage": float(((members.min("member") < truth) & (truth < members.max("member"))).mean()),
        "width": np.ptp(members.values, axis=0).mean(),
    }
    assert own["intervals"]["67%"] == approx(interval, abs=2e-4)  # a tie counts half


def test_event_scores(case, result):
    members, truth = values_of(case, "speed")
    table = library.categorical.BinaryContingencyManager(
        1.0 * (members >= 5), 1.0 * (truth >= 5).broadcast_like(members)
    )
    brier = [
        library.probability.brier_score_for_ensemble(members, truth, "member", 5, fair_correction=fair)
        for fair in (False, True)
    ]
    expected = {
        "pod": table.probability_of_detection(),
        "far": table.false_alarm_ratio(),
        "csi": table.critical_success_index(),
        "ets": table.equitable_threat_score(),
        "brier": brier[0],
        "fair_brier": brier[1],
    }
    own = result["grid"]["model"]["speed"]["events"][">=5"]
    assert {key: own[key] for key in expected} == approx({key: value.item() for key, value in expected.items()})
    for width, found in own["fss"].items():
        window = {"window_size": (int(width),) * 2, "spatial_dims": ("lat", "lon")}
        assert found == approx(fss_2d(members[0], truth, event_threshold=5, **window).item())
    assert own["reliability"]["observed"][2] == approx((truth.values >= 5)[(members.values >= 5).sum(0) == 2].mean())
    assert result["grid"]["model"]["t2m"]["events"]["<=273.15"]["observed_frequency"] == approx(
        (case[1].t2m <= 273.15).mean().item()
    )


def test_wind_time_and_space(case, result):
    (forecast, truth, coarse), own = case, result["grid"]["model"]
    wind, true_wind = (each.u10.values + 1j * each.v10.values for each in (forecast.mean("member"), truth))
    assert own["speed"]["vector_rmse"] == approx(np.sqrt(np.mean(abs(wind - true_wind) ** 2)), rel=1e-5)
    assert own["speed"]["direction_mae"] == approx(
        abs(np.angle(wind / true_wind, deg=True))[abs(true_wind) >= 1].mean(), rel=1e-5
    )
    member, day = forecast.t2m.values[0], own["t2m"]["lag_hours"]["24"]
    anomalies = member - member.mean(axis=0)
    assert day["ramp_std"] == approx((member[4:] - member[:-4]).std(), rel=1e-4)
    assert day["correlation"] == approx(stats.pearsonr(anomalies[4:].ravel(), anomalies[:-4].ravel())[0], abs=1e-3)
    semivariance = np.mean([np.mean(np.diff(member, axis=axis) ** 2) / 2 for axis in (1, 2)])
    assert own["t2m"]["variogram"]["semivariance"][0] == approx(semivariance, rel=0.01)
    kept = forecast.u10[0].coarsen(lat=4, lon=4).mean() - coarse.u10
    assert own["u10"]["coarse_rmse"] == approx(float(np.sqrt((kept**2).mean())), rel=1e-3)
    strong = [abs(forecast[name][0]) > np.quantile(abs(truth[name]), 0.95) for name in ("u10", "v10")]
    assert own["u10"]["joint_exceedance"]["v10"]["frequency"] == approx(float((strong[0] & strong[1]).mean()))
    assert result["data"]["coarsened_input"] and result["data"]["scale_factor"] == approx(4, rel=1e-3)


def test_breakdowns_and_skill(case, result):
    members, truth = values_of(case, "v10")
    error, own, height = abs(members.mean("member") - truth), result["grid"]["model"]["v10"], case[1].terrain
    groups = {
        ("month", "2"): truth.time.dt.month == 2,
        ("hour", "18"): truth.time.dt.hour == 18,
        ("surface", "sea"): height == 0,
        ("elevation", "under 200 m"): height == 100,
        ("elevation", "from 2000 m"): None,
    }
    for (kind, label), chosen in groups.items():
        assert own["by"][kind].get(label, {}).get("mae") == (
            None if chosen is None else approx(float(error.where(chosen).mean()))
        )
    skill = own["skill"]["bilinear"]["rmse"]
    assert skill["low"] < skill["value"] == approx(1 - own["rmse"] / result["grid"]["bilinear"]["v10"]["rmse"])
    assert skill["value"] < skill["high"]


def test_chunks_change_nothing_and_each_sample_is_asked_for_once(case):
    forecast, truth, coarse = case
    truth, asked = truth.assign(u10=truth.u10.where((truth.u10 < 9) | (truth.time.dt.hour > 0))), []

    def model(positions):
        asked.extend(positions)
        return forecast.isel(sample=positions)

    sources = {"truth": lambda at: truth.isel(sample=at), "coarse": lambda at: coarse.isel(sample=at)}
    single, whole = (
        score({"model": model}, samples=truth, **sources, options=VerifyOptions(chunk_samples=size), card=DataCard())
        for size in (1, 12)
    )
    assert leaves(single) == approx(leaves(whole), rel=1e-5, abs=1e-9)
    assert asked == 2 * list(range(12))
    json.dumps(whole, allow_nan=False)


def test_a_gap_in_one_source_is_masked_in_all(case):
    forecast, truth, _ = case
    rival = forecast.copy(deep=True)
    rival.t2m[3, :, :, 20:] = np.nan
    rival.t2m[0, 11] = np.inf
    masked = kmcast.verify(forecast, truth, compare={"rival": rival}, variables=["t2m"])
    cut = kmcast.verify(*(each.isel(sample=slice(11), lon=slice(20)) for each in (forecast, truth)), variables=["t2m"])
    keys = "mae crps spread_skill pearson anomaly_correlation mean_field_rmse ssim psnr p99_error within_tolerance"
    for key in (*keys.split(), "rank_histogram", "tail_dependence", "kl_divergence"):
        for source in ("model", "rival"):
            assert masked["grid"][source]["t2m"][key] == approx(cut["grid"]["model"]["t2m"][key], rel=1e-4), key
    assert masked["missing"]["grid"]["t2m"]["masked"] == masked["grid"]["rival"]["t2m"]["missing"] == 11 * 64 + 384
    assert "masked in all" in masked["warnings"][0]


def test_a_phase_shuffled_field_has_the_spectrum_and_no_skill(fields):
    rng = np.random.default_rng(2)
    amplitude = np.maximum(np.hypot(np.fft.fftfreq(32)[:, None], np.fft.fftfreq(32)), 0.05) ** -1
    transform, other = (np.fft.fft2(rng.normal(size=(60, 32, 32))) for _ in range(2))
    truth, shuffled = (np.fft.ifft2(amplitude * abs(transform) * each / abs(each)).real for each in (transform, other))
    own = kmcast.verify(fields(v10=shuffled), fields(v10=truth))["grid"]["model"]["v10"]
    assert own["spectral_distance"] < 0.3 and own["kl_divergence"] < 0.01
    assert abs(own["pearson"]) < 0.05 and abs(own["events"][">=5"]["ets"]) < 0.02


def test_a_narrow_ensemble_has_a_u_shaped_rank_histogram(case, result):
    forecast, truth, _ = case
    assert result["grid"]["model"]["u10"]["rank_histogram"] == approx([1 / 6] * 6, abs=0.02)
    assert result["grid"]["model"]["u10"]["spread_skill"] == approx(1, abs=0.03)
    own = kmcast.verify(0.4 * forecast + 0.6 * forecast.mean("member"), truth, variables=["u10"])["grid"]["model"][
        "u10"
    ]
    ranks = own["rank_histogram"]
    assert min(ranks[0], ranks[-1]) > 3 * max(ranks[1:-1]) and own["spread_skill"] == approx(0.4, abs=0.02)


def test_anomalies_from_a_monthly_climatology(case):
    forecast, truth, _ = case
    result = kmcast.verify(forecast, truth, climatology=truth)
    members, speed = values_of(case, "speed")
    normal = speed - (speed.groupby("time.month") - speed.groupby("time.month").mean())
    expected = xr.corr(members.mean("member") - normal, speed - normal)
    assert result["grid"]["model"]["speed"]["anomaly_correlation"] == approx(float(expected), rel=1e-5)
    assert result["grid"]["model"]["speed"]["skill"]["climatology"]["crps"]["low"] > 0
    with pytest.raises(kmcast.KMCastError, match="no field in month 2"):
        kmcast.verify(forecast, truth, climatology=truth.isel(sample=[0, 1]))


def test_leads_and_ramps_stay_within_a_run(fields):
    data = fields(t2m=280 + np.array([0, 1, 10, 11])[:, None, None] * np.ones((4, 4)))
    hours = np.datetime64("2020-01-01T00", "s") + np.timedelta64(1, "h") * np.array([[6, 12, 12, 18], [0, 0, 6, 6]])
    data = data.assign_coords(time=("sample", hours[0]), forecast_reference_time=("sample", hours[1]))
    own = kmcast.verify(data + xr.DataArray([1, 2, 1, 2], dims="sample"), data)["grid"]["model"]["t2m"]
    assert {lead: group["bias"] for lead, group in own["by"]["lead_hours"].items()} == {"6": 1, "12": 2}
    assert own["lag_hours"]["6"]["pairs"] == 2 and own["lag_hours"]["6"]["ramp_quantiles"]["0.99"] == 2


def test_return_levels_of_a_long_point_record_in_a_model_calendar(fields, tmp_path):
    values = np.random.default_rng(3).gumbel(size=(2, 360 * 12 + 5, 1, 1))
    times = ("sample", xr.date_range("2000-01-01", periods=values.shape[1], calendar="360_day").values)
    forecast, truth = (fields(index=each).assign_coords(time=times) for each in values)
    levels = kmcast.verify(forecast, truth, output_dir=tmp_path)["grid"]["model"]["index"]["return_levels"]
    assert levels["years"] == 12 and levels["levels"]["10"]["value"] == approx(np.log(3600), abs=1.2)
    assert "from 12 years" in (tmp_path / "report.html").read_text()


def test_bilinear_on_taiwan_has_the_known_scores(shared):
    fine, coarse = (kmcast.open_fields(shared / f"data/taiwan/test_{kind}.nc") for kind in ("fine", "coarse"))
    result = kmcast.verify(fine, fine, coarse=coarse)
    own = result["grid"]["bilinear"]
    assert (own["u10"]["mae"] + own["v10"]["mae"]) / 2 == approx(0.537, abs=1e-3)
    assert own["t2m"]["mae"] == approx(1.03, abs=0.01)
    assert (own["u10"]["spectral_distance"] + own["v10"]["spectral_distance"]) / 2 == approx(31.0, abs=0.2)
    assert result["data"]["paradigm"].startswith("perfect") and own["u10"]["count"] == fine.u10.size


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_random_shapes_gaps_and_chunks_give_the_scores_of_the_whole_arrays(fields, seed):
    rng = np.random.default_rng(seed)
    size, shape = rng.choice([1, 2, 7, 30]), (rng.integers(6, 16), *rng.choice([1, 2, 5, 9], 2))
    draws = np.round(rng.normal(280, 8, (size + 1, *shape)), 1).astype(np.float32)  # with ties
    draws[rng.random(draws.shape) < rng.choice([0, 0.2]) / size] = np.nan
    forecast, truth, order = fields(t2m=draws[1:]), fields(t2m=draws[0]), rng.permutation(shape[0])
    whole, chunked = (
        kmcast.verify(forecast.isel(sample=order), truth, chunk_samples=chunk) for chunk in (99, rng.integers(1, 6))
    )
    assert leaves(chunked) == approx(leaves(whole), rel=1e-4, abs=1e-6)

    draws = np.where(np.isfinite(draws).all(axis=0), draws.astype(float), np.nan)
    members, own = draws[1:], chunked["grid"]["model"]["t2m"]
    errors, between = members.mean(axis=0) - draws[0], abs(members[:, None] - members).sum(axis=(0, 1))
    expected = {
        "bias": np.nanmean(errors),
        "rmse": np.sqrt(np.nanmean(errors**2)),
        "crps": np.nanmean(abs(members - draws[0]).mean(axis=0) - between / max(2 * size * (size - 1), 1)),
        "count": np.isfinite(errors).sum(),
    }
    assert {key: own[key] for key in expected} == approx(expected, abs=2e-4)
    assert own["change_errors"]["24"]["mae"] == approx(np.nanmean(abs(errors[4:] - errors[:-4])), abs=2e-4)
