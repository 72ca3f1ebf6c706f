import json

import pytest
import xarray as xr


def test_any_forecast_file_is_scored_against_a_grid_and_stations(run, shared, tmp_path):
    truth, coarse = (shared / f"data/taiwan/test_{kind}.nc" for kind in ("fine", "coarse"))
    fine = xr.load_dataset(truth)[["u10", "v10"]].drop_encoding().isel(sample=slice(12))
    xr.concat([fine + shift for shift in (0, 2)], "member").to_netcdf(tmp_path / "forecast.nc")
    (fine + 2).to_netcdf(tmp_path / "older.nc")
    point = fine.isel(sample=0, y=60, x=30)
    row = f"Yushan,2026-02-13 00:00,{point.lat:f},{point.lon:f},{point.u10:f},{point.v10:f}"
    (tmp_path / "stations.csv").write_text(f"station,time,lat,lon,u10,v10\n{row}\n")

    options = ["forecast=forecast.nc", f"truth={truth}", f"coarse={coarse}", "stations=stations.csv"]
    options += ["compare={older: older.nc}", "thresholds={speed: [8]}"]
    output = run("mode=verify", *(f"verify.{option}" for option in options), "output_dir=.", cwd=tmp_path)

    scores = json.loads((tmp_path / "scores.json").read_text())
    own = scores["grid"]["model"]
    assert list(scores["grid"]) == ["model", "older", "bilinear"] and list(own["speed"]["events"]) == [">=8"]
    assert [own["u10"][key] for key in ("bias", "crps", "crps_ordinary")] == pytest.approx([1, 0, 0.5], abs=1e-5)
    assert own["u10"]["skill"]["older"]["mae"]["value"] == pytest.approx(0.5)
    assert scores["stations"]["model"]["u10"]["by"]["station"]["Yushan"]["count"] == 4
    assert "report.html" in output and (tmp_path / "report.html").exists()


def test_a_coarse_file_is_not_taken_for_the_truth(run, shared):
    fine, coarse = (shared / f"data/taiwan/test_{kind}.nc" for kind in ("fine", "coarse"))
    output = run("mode=verify", f"verify.forecast={fine}", f"verify.truth={coarse}", fails=True)
    assert "test_coarse.nc" in output and "verify.coarse" in output
