"""An ensemble of an index, beside the baselines of post-processing."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kmcast.core.config.verification import VerifyOptions
from kmcast.core.grid import Grid
from kmcast.core.verification.card import DataCard
from kmcast.modes.scoring.paired import score


@pytest.mark.filterwarnings("error")
def test_a_point_ensemble_with_gaps_is_scored_by_lead_against_its_baselines(tmp_path):
    rng, starts = np.random.default_rng(0), np.repeat(pd.date_range("2020-01-01", periods=100, freq="5D"), 10)
    lead = np.tile(np.arange(1, 11), 100)
    times = {"time": ("sample", starts + pd.to_timedelta(lead, "D")), "forecast_reference_time": ("sample", starts)}
    samples = xr.Dataset(coords=times | Grid.nowhere().coords, attrs={"placeholder_grid": 1})
    draws = rng.normal(size=(1000, 1, 1)) + 0.1 * lead[:, None, None] * rng.normal(size=(101, 1000, 1, 1))
    draws[5, 7] = draws[0, lead == 10] = np.nan

    def source(values):
        return lambda at: xr.Dataset({"RMM1": (("member", "sample", "lat", "lon"), values[:, at])})

    shifts = {"model": 0, "raw": 1, "debiased": 0.5, "linear": 0.3, "linear_fair": 0.2}
    sources = {name: source(draws[1:] + shift) for name, shift in shifts.items()}
    scores = score(
        sources, samples=samples, truth=source(draws[:1]), options=VerifyOptions(), card=DataCard(), output_dir=tmp_path
    )
    own = scores["grid"]["model"]["RMM1"]
    assert (own["count"], len(own["rank_histogram"]), len(own["by"]["lead_hours"])) == (899, 101, 9)
    assert own["by"]["lead_hours"]["120"]["crps"] == pytest.approx(0.5 / np.sqrt(np.pi), rel=0.2)
    assert own["by"]["lead_hours"]["120"]["spread_skill"] == pytest.approx(1, abs=0.2)
    assert list(own["skill"]) == list(shifts)[1:] and all(each["crps"]["low"] > 0 for each in own["skill"].values())
    report = (tmp_path / "report.html").read_text()
    for words in ("model against raw ensemble", "against linear, fair CRPS", "by lead time", "without a position"):
        assert words in report
    for words in ("image/png", "pectr", "SSIM", "field RMSE", "small scales"):
        assert words not in report.replace("base64,", "\0").split("\0")[0] + report.rsplit("</figure>")[-1]
