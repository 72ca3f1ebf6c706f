import pandas as pd

from kmcast.core.tables import write_csv


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", " @x", "台北", "a,b"], "value": [-1.5, 2, None, 0]})
    write_csv(frame, tmp_path / "table.csv")
    back = pd.read_csv(tmp_path / "table.csv")
    assert back["'=name"].tolist() == ["'=1+1", "' @x", "台北", "a,b"]
    assert back["value"].equals(frame["value"])
    assert (tmp_path / "table.csv").read_bytes().startswith(b"\xef\xbb\xbf")
