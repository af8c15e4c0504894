import csv
import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tests.support import credit_rows, fit_rows, publish, run, write_csv
from truthserum.cli import main
from truthserum.inference.model import Model

ROWS = credit_rows(30, seed=1)


@pytest.fixture
def data(tmp_path):
    return write_csv(tmp_path / "rows.csv", ROWS)


@pytest.fixture
def predict(models_dir):
    return lambda *arguments, **options: run(
        "predict", *arguments, "--model", "credit", "--models", models_dir, **options
    )


def parsed(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_a_file_gets_the_answers_of_json_rows(predict, data, models_dir):
    model = Model.load(models_dir / "credit" / "1")
    decisions, _ = model.answer(model.encoder.encode_rows(ROWS))
    expected = [
        {
            "label": one.label,
            "confidence": str(one.confidence),
            "overturned": str(one.overturned).lower(),
            "verdict": one.verdict.label,
            "majority": one.majority.label,
            "surprisingly_popular": one.surprisingly_popular.label,
            "dmts": one.dmts.label,
            "ucm": one.ucm.label,
            "surprisingly_popular_proposed": one.surprisingly_popular.proposed,
            "dmts_proposed": one.dmts.proposed,
            "ucm_proposed": one.ucm.proposed,
            "p_bad": str(one.verdict.probabilities["bad"]),
            "p_good": str(one.verdict.probabilities["good"]),
            "referred": str(one.referred).lower(),
            "support": str(one.support),
        }
        for one in decisions
    ]
    found = parsed(predict(data))
    assert (found, list(found[0])) == (expected, list(expected[0]))


def test_batches_pipes_and_parquet_give_the_same_labels(predict, data, models_dir, tmp_path, monkeypatch):
    labels = [row["label"] for row in parsed(predict(data))]
    monkeypatch.setattr("truthserum.tables.batches._BATCH_ROWS", 7)
    arguments = ["predict", "-", "--model", "credit", "--models", str(models_dir)]
    piped = CliRunner().invoke(main, arguments, input=gzip.compress(data.read_bytes()))
    assert [row["label"] for row in parsed(piped)] == labels
    assert predict(data, "--output", tmp_path / "out.parquet").stdout == ""
    assert pq.read_table(tmp_path / "out.parquet")["label"].to_pylist() == labels


def test_transductive_changes_only_what_neighbours_bear_on(predict, data):
    plain, transductive = parsed(predict(data)), parsed(predict(data, "--transductive"))
    assert [row["majority"] for row in transductive] == [row["majority"] for row in plain]


def test_a_far_value_is_referred_and_its_warning_comes_first(predict, tmp_path):
    row = {"age": 40, "purpose": "car", "savings": None}
    result = predict(write_csv(tmp_path / "far.csv", [row, row, row | {"age": 7400}]))
    assert [one["referred"] for one in parsed(result)] == ["false", "false", "true"]
    assert result.stderr.startswith("Column 'age' has 1 extreme value. Line 4")


def test_warnings_are_summed_up(predict, tmp_path):
    rows = [ROWS[0] | {"purpose": purpose, "savings": 5} for purpose in ("car", "boat", "ship")]
    result = predict(write_csv(tmp_path / "rows.csv", rows))
    assert len(parsed(result)) == 3
    assert result.stderr.startswith("Column 'purpose' has 2 unseen values. Line 3 of ")


def test_a_late_bad_cell_leaves_no_output(predict, tmp_path, monkeypatch):
    monkeypatch.setattr("truthserum.tables.batches._BATCH_ROWS", 7)
    data = write_csv(tmp_path / "rows.csv", [*ROWS, ROWS[0] | {"age": "old"}])
    result = predict(data, "--output", tmp_path / "out.csv", succeeds=False)
    assert f"Line 32 of {data}, column 'age': 'old' is not a number." in result.stderr
    assert list(tmp_path.iterdir()) == [data]


def test_the_input_is_never_replaced(predict, data):
    before = data.read_bytes()
    assert "is the input" in predict(data, "--output", data, succeeds=False).stderr
    assert data.read_bytes() == before


def test_an_absent_column_is_named(predict, tmp_path):
    data = write_csv(tmp_path / "rows.csv", [{"age": 30, "purpose": "car", "savngs": 10}])
    result = predict(data, succeeds=False)
    assert (result.stdout, "'savings'" in result.stderr, "'savngs' misspelt" in result.stderr) == (
        "",
        True,
        True,
    )


@pytest.mark.parametrize(
    "flags",
    [("--encoding", "hex"), ("--delimiter", "ab"), ("--decimal", ";"), ("--no-header", "--header-line", "1")],
)
def test_bad_flags(predict, data, flags):
    assert flags[0] in predict(data, *flags, succeeds=False).stderr


@pytest.mark.slow
def test_labels_and_identifiers_come_back_as_they_were(tmp_path):
    labels = ["-1", "7", "40", "=1+1"]
    rows = [
        {"Customer No": f"{number:05}", "x": number % 4 * 10 + number / 100, "y": labels[number % 4]}
        for number in range(60)
    ]
    publish(fit_rows(rows, target="y", panel="ucm"), tmp_path, "m")
    found = parsed(
        run("predict", write_csv(tmp_path / "rows.csv", rows[:4]), "--model", "m", "--models", tmp_path)
    )
    assert [row["label"] for row in found] == ["-1", "7", "40", "'=1+1"]
    assert [row["Customer No"] for row in found] == ["00000", "00001", "00002", "00003"]
    assert list(found[0])[-7:] == ["p_-1", "p_7", "p_40", "p_=1+1", "Customer No", "referred", "support"]


def test_a_folder_of_partitions_is_one_table(predict, data, tmp_path):
    folder = tmp_path / "purpose=elsewhere" / "loans"
    pq.write_to_dataset(pa.Table.from_pylist(ROWS), folder, partition_cols=["purpose"])
    (folder / "_SUCCESS").touch()
    in_order = write_csv(data, sorted(ROWS, key=lambda row: row["purpose"]))
    assert [row["label"] for row in parsed(predict(folder))] == [
        row["label"] for row in parsed(predict(in_order))
    ]
    assert "part of the input" in predict(folder, "--output", folder / "x.parquet", succeeds=False).stderr
