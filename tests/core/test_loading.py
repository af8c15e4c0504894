import io
import subprocess
import sys

import pandas as pd
import pytest

import truthserum
from tests.support import credit_rows, run, write_csv

ROWS = credit_rows(30, seed=5)


@pytest.fixture(scope="module")
def model(models_dir):
    return truthserum.load("credit:1", models=models_dir)


def test_a_frame_gets_the_columns_of_the_command_under_its_own_index(model, models_dir, tmp_path):
    file = write_csv(tmp_path / "rows.csv", ROWS[:3])
    printed = run("predict", file, "--model", "credit", "--models", models_dir, "--reasons", 2).stdout
    index = pd.Index(["c", "a", "b"])
    frame = pd.DataFrame(ROWS[:3], index=index).iloc[:, ::-1]
    expected = pd.read_csv(io.StringIO(printed)).set_index(index)
    pd.testing.assert_frame_equal(model.predict(frame, reasons=2), expected, atol=1e-4)


def test_a_list_gets_a_list_and_every_kind_of_missing_value_is_missing(model, caplog):
    rows = [*ROWS, {"age": None, "purpose": None, "savings": None}]
    frame = pd.DataFrame(rows).astype({"age": "Int64", "purpose": "category", "savings": "Float64"})
    assert model.predict(rows) == model.predict(frame).to_dict("records")
    assert "Column 'age' has 1 missing value" in caplog.text


def test_explain_gives_the_votes_and_the_reasons(model):
    [(decision, why)] = model.explain(pd.DataFrame(ROWS[:1]), reasons=3)
    assert isinstance(decision, truthserum.Decision)
    assert decision.label == model.predict(ROWS[:1])[0]["label"]
    assert {reason.column: reason.value for reason in decision.reasons}.items() <= ROWS[0].items()
    assert len(decision.reasons) == 3
    assert "svm" in why.votes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[0], "a list of rows"),
        ([], "no rows"),
        (pd.DataFrame(ROWS).drop(columns="age"), "needs the column 'age'"),
        (pd.DataFrame(ROWS)[["age", "age", "purpose", "savings"]], "more than one column named 'age'"),
    ],
)
def test_rows_that_do_not_fit_are_refused(model, rows, message):
    with pytest.raises(truthserum.InputError, match=message):
        model.predict(rows)


def test_an_unknown_version_is_not_found(models_dir):
    with pytest.raises(truthserum.NotFoundError, match="no version 2"):
        truthserum.load("credit:2", models_dir)


@pytest.mark.slow
def test_importing_is_light_and_deciding_needs_no_library_of_training(models_dir):
    program = f"""
import sys, truthserum
assert "numpy" not in sys.modules
print(truthserum.load("credit", {str(models_dir)!r}).predict({ROWS[:1]})[0]["label"])
assert not sys.modules.keys() & {{"sklearn", "scipy", "pandas", "pyarrow", "httpx", "onnx"}}
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() in ("bad", "good")
