import csv

import pytest

from truthserum.errors import InputError
from truthserum.tables import open_writer


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "a\r=1", "-1", "+", "<=50K"]
    with open_writer(tmp_path / "out.csv", {"label": str}) as write:
        write({"label": texts})
    with (tmp_path / "out.csv").open(newline="") as file:
        written = [cell for (cell,) in csv.reader(file)]
    assert written == ["label", "'=1+1", "'@SUM(A1)", "'-2+3", "' +cmd", "a\r=1", "-1", "+", "<=50K"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path, name):
    def fail_midway():
        with open_writer(tmp_path / name, {"a": int}) as write:
            write({"a": [1]})
            raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "earlier")]


@pytest.mark.parametrize(
    ("name", "message"),
    [("link.csv", "is the input"), ("out.xlsx", "ends in .csv"), ("no/out.csv", "no folder")],
)
def test_refused_outputs(tmp_path, name, message):
    (data := tmp_path / "data.csv").write_text("kept")
    (tmp_path / "link.csv").symlink_to(data)
    with pytest.raises(InputError, match=message), open_writer(tmp_path / name, {"a": int}, inputs=[data]):
        pass
    assert data.read_text() == "kept"
