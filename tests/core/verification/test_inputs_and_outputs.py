import base64
import html
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import kmcast

AWKWARD = "台北 $\\bad{$ <script>&\x07"


def test_the_truth_may_be_larger_flipped_transposed_and_in_another_order(case):
    forecast, truth, _ = case
    forecast = forecast.isel(lat=slice(2, 12), sample=slice(1, None))
    expected = kmcast.verify(forecast, truth.isel(lat=slice(2, 12)), variables=["u10"])["grid"]
    turned = truth.isel(lat=slice(None, None, -1), sample=slice(None, None, -1)).transpose("lon", ...)
    assert kmcast.verify(forecast.swap_dims(sample="time"), turned, variables=["u10"])["grid"] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda truth: truth.assign_coords(lon=truth.lon + 0.01), "on another grid"),
        (lambda truth: truth.isel(lat=slice(8)), "on another grid"),
        (lambda truth: truth.assign(u10=truth.u10.assign_attrs(units="knots")), "is in knots"),
        (lambda truth: truth.assign_coords(time=truth.time + np.timedelta64(1, "h")), "no common times"),
        (lambda truth: truth.expand_dims(member=2), "truth has 2 members"),
        (lambda truth: truth.expand_dims(level=2), "has the sizes"),
        (lambda truth: truth[["u10"]].rename(u10="u500"), "none of the forecast's"),
        (lambda truth: truth.drop_vars("time"), "needs the coordinates"),
        (lambda truth: truth * np.nan, "nothing can be scored"),
        (lambda truth: None, "nothing to score against"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(case, change, message):
    with pytest.raises(kmcast.KMCastError, match=message):
        kmcast.verify(case[0], change(case[1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 3}, "no option threshold"),
        ({"thresholds": [3]}, "given by variable"),
        ({"thresholds": {"sped": [3]}}, "sped"),
        ({"thresholds": {"t2m": [35]}}, "kelvin"),
        ({"tolerance": {"speed": "two"}}, "cannot be"),
        ({"variables": ["sp"]}, "has no sp"),
        ({"station_interpolation": "cubic"}, "nearest or bilinear"),
        ({"compare": ["old.nc"]}, "names each forecast"),
        ({"compare": {"model": "old.nc"}}, "is taken"),
    ],
)
def test_bad_options_are_refused(case, options, message):
    with pytest.raises(kmcast.KMCastError, match=message):
        kmcast.verify(*case[:2], **options)


def test_a_coarse_input_must_cover_the_grid(case):
    with pytest.raises(kmcast.KMCastError, match="does not cover"):
        kmcast.verify(*case[:2], coarse=case[2].isel(lon=slice(3)))


def test_the_report_is_self_contained_and_keeps_text_as_text(case, station, tmp_path):
    forecast, truth, coarse = case
    forecast = forecast[["u10", "v10"]].assign_attrs(
        kmcast_training_start="2019-01-01T00:00:00", kmcast_training_end="2020-01-31T06:00:00", source="simulated"
    )
    table = pd.concat([station(name, time=truth.time.values, speed=4.0) for name in (AWKWARD, "=1+1")])
    result = kmcast.verify(
        forecast, truth, coarse=coarse, stations=table, compare={"_<i>$": forecast + 1}, output_dir=tmp_path
    )
    page = (tmp_path / "report.html").read_text()
    assert html.escape(AWKWARD) in page and "<script" not in page and "<i>" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count("<figcaption>") == page.count("<img") == 6
    assert "2 of 12 scored samples overlap" in page and "data are simulated" in page
    drawn = ElementTree.fromstring(base64.b64decode(re.findall(r'svg\+xml;base64,([^"]*)', page)[-1]))
    assert {AWKWARD[:-1], "_<i>$"} <= {text.strip() for text in drawn.itertext()}
    assert json.loads((tmp_path / "scores.json").read_text(), parse_constant=pytest.fail) == result
    assert set(pd.read_csv(tmp_path / "scores_stations.csv").station) == {AWKWARD, "'=1+1"}
    summary = pd.read_csv(tmp_path / "scores_summary.csv", index_col=[0, 1, 2])
    assert summary.crps["grid", "model", "u10"] == pytest.approx(result["grid"]["model"]["u10"]["crps"])

    kmcast.verify(forecast, truth, output_dir=tmp_path, report=False)
    assert not (tmp_path / "scores_stations.csv").exists() and not (tmp_path / "report.html").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["one calm field", "placeholders", "stations alone", "an empty variable"])
def test_thin_data_still_gets_a_report(case, station, tmp_path, kind):
    forecast, truth, coarse = case
    calm = 0 * truth[["u10", "v10"]].isel(sample=0)
    arguments = {
        "one calm field": {"forecast": calm, "truth": calm},
        "placeholders": {
            "forecast": forecast[["v10"]].assign_attrs(placeholder_grid=1, placeholder_times=1),
            "truth": truth,
            "coarse": truth + 1,
        },
        "stations alone": {"forecast": forecast[["t2m"]], "stations": station(t2m=280.0), "coarse": coarse},
        "an empty variable": {"forecast": forecast[["u10", "v10"]], "truth": truth.assign(v10=truth.v10 * np.nan)},
    }
    result = kmcast.verify(**arguments[kind], output_dir=tmp_path)
    assert "Data card" in (tmp_path / "report.html").read_text()
    if kind == "placeholders":
        assert "month" not in result["grid"]["model"]["v10"]["by"] and "cells" in result["definitions"]["distances"]


def test_scoring_needs_neither_paddle_nor_matplotlib():
    code = "import sys, kmcast; kmcast.verify; assert not {'paddle', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(kmcast.__file__).parent, check=True)
