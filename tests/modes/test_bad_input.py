import shutil

import numpy as np
import pytest
import xarray as xr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], ["GFS_all_spinup.nc", "mode=download", "make demo"]),
        (["train.max_minuts=1"], ["max_minuts"]),
        (["train.n_iter=soon"], ["train.n_iter", "soon"]),
        (["mode=evaluate"], ["evaluate", "eval, predict"]),
        (["experiment=tiny"], ["tiny", "small"]),
        (["predict.members=1000000"], ["predict.members", "1,000"]),
        (["region.box=[1,2,3]"], ["region.box", "4 values"]),
        (["mode=eval", "eval.pretrained_model_path=模型 (1)"], ["no model at 模型 (1)"]),
    ],
)
def test_bad_options(run, tmp_path, arguments, words):
    message = run(*arguments, fails=True, cwd=tmp_path)
    assert all(word in message for word in words), message
    assert not list(tmp_path.iterdir())


def with_a_gap(fields):
    fields["v10"][7, 2, 2] = np.nan
    return fields


@pytest.mark.parametrize(
    ("which", "damage", "words"),
    [
        ("fine", lambda fields: fields.drop_vars("v10"), ["lacks v10"]),
        ("fine", with_a_gap, ["1 missing (NaN) values of v10", "2020-12-20T21"]),
        (
            "coarse",
            lambda fields: fields.assign_coords(time=fields.time + np.timedelta64(400, "D")),
            ["no common times"],
        ),
        ("coarse", lambda fields: fields.isel(lon=slice(3, None)), ["does not cover"]),
    ],
)
def test_bad_data(run, region, tmp_path, which, damage, words):
    damage(xr.load_dataset(getattr(region, which))).to_netcdf(tmp_path / "bad.nc")
    option = {"fine": "ds_wrf_path", "coarse": "ds_gfs_path"}[which]
    message = run(*region.tiny, f"datasets.{option}={tmp_path}/bad.nc", f"output_dir={tmp_path}", fails=True)
    assert all(word in message for word in ["bad.nc", *words]), message
    assert not (tmp_path / "model").exists()


def test_a_damaged_model_is_refused(run, region, trained, tmp_path):
    weights = shutil.copytree(trained.model, tmp_path / "model") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"?")
    assert "damaged" in run("mode=predict", f"output_dir={tmp_path}", f"predict.input={region.coarse}", fails=True)


def test_a_failed_prediction_leaves_nothing_and_other_files_are_never_replaced(run, region, trained, tmp_path):
    with_a_gap(xr.load_dataset(region.coarse)).to_netcdf(tmp_path / "gap.nc")
    (tmp_path / "notes.nc").write_text("precious")
    command = ["mode=predict", trained.use, f"predict.input={tmp_path}/gap.nc"]
    for output, cause in (("out.nc", "NaN"), ("gap.nc", "one of the inputs"), ("notes.nc", "not an earlier result")):
        assert cause in run(*command, f"predict.output={tmp_path / output}", fails=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gap.nc", "notes.nc"]
    assert (tmp_path / "notes.nc").read_text() == "precious"
