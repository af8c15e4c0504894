import json

import numpy as np
import pytest

from tests.support import credit_rows, fit_rows, write_csv
from truthserum.encoding.encoder import Encoder
from truthserum.errors import InputError, LimitError
from truthserum.inference.model import Model
from truthserum.tables import Table, read_table
from truthserum_training.dataset.preparing import prepare, prepare_labelled
from truthserum_training.dataset.summary import describe_columns


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def prepared(labels, *, options=None, **columns):
    table = Table.from_columns({"x": noise(len(labels)), **columns, "y": labels})
    return prepare(table, target="y", **options or {})


@pytest.mark.parametrize(
    ("labels", "classes", "positions"),
    [
        (["40", "-1", "7"], ["-1", "7", "40"], [2, 0, 1]),
        (["1.0", "1", 2.0], ["1", "2"], [0, 0, 1]),
        (["True", "False", "TRUE", True], ["False", "True"], [1, 0, 1, 1]),
        (["yes", "yes", "Y", "no"], ["no", "yes"], [1, 1, 1, 0]),
        (["None", "Mild", "Severe"], ["Mild", "None", "Severe"], [1, 0, 2]),
        (["fire ", "fire", "FIRE", "not  fire"], ["fire", "not fire"], [0, 0, 0, 1]),
        (["hid", "hId", "hod", "hOd"], ["hId", "hOd", "hid", "hod"], [2, 0, 3, 1]),
    ],
)
def test_classes(labels, classes, positions):
    dataset = prepared(labels * 10)
    assert (dataset.schema.classes, dataset.labels.tolist()) == (classes, positions * 10)


def test_merged_letter_case_is_noted_and_can_be_kept():
    labels = ["A", "a", "B"] * 10
    assert "--keep-case y" in prepared(labels).notices[0]
    dataset = prepared(labels, gene=["Aa", "AA", "aa"] * 10, options={"keep_case": ["y", "gene"]})
    assert (dataset.schema.classes, dataset.labels[:3].tolist()) == (["A", "B", "a"], [0, 2, 1])
    assert dataset.encoded.features[:3, 1:].sum(axis=0).tolist() == [1, 1, 1]


@pytest.mark.parametrize("rare", [1, 2])
def test_a_rare_class_is_kept_with_a_notice(rare):
    dataset = prepared(["a", "b"] * 50 + ["c"] * rare)
    assert dataset.schema.classes == ["a", "b", "c"]
    assert f"'c' ({rare} row" in dataset.notices[0]


@pytest.mark.parametrize(
    ("labels", "blank"), [("ab", ""), ("ab", None), ("ab", np.nan), ("ab", "?"), ("01", "NA")]
)
def test_blank_targets_are_unlabeled_rows(labels, blank):
    extra = Table.from_columns({"X": noise(5)})
    dataset = prepared([*labels] * 45 + [blank] * 10, options={"unlabeled": extra})
    assert (dataset.schema.classes, len(dataset.encoded), len(dataset.unlabeled)) == ([*labels], 90, 15)
    assert dataset.notices == ["10 of 100 rows have a blank target: they are used as unlabeled rows."]


def test_an_empty_column_is_left_out_and_shifts_nothing():
    dataset = prepared(["a", "b"] * 2, empty=[""] * 4, after=[1, 1, 3, 3])
    assert dataset.encoded.features[:, 1].tolist() == [-1, -1, 1, 1]
    assert describe_columns(dataset.schema)[:3] == [
        "Target 'y', 2 classes: a, b",
        "Number (2): x, after",
        "Left out, as it is empty (1): empty",
    ]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [1] * 40}, {}, "no column to learn from.*'x': it is constant"),
        ({"label": ["a"] * 40}, {}, "only one class, 'a'"),
        ({"label": [""] * 40}, {}, "no labels"),
        ({"label": noise(40)}, {}, "continuous numbers"),
        ({"label": [f"c{row}" for row in range(40)]}, {}, "too many to be classes"),
        ({}, {"target": "lable"}, "no column 'lable'.*nearest name is 'label'"),
        ({}, {"ignore": ["z"]}, "no column 'z'"),
        ({}, {"ignore": ["Label"]}, "is the target"),
        ({}, {"target": None}, "--target"),
    ],
)
def test_what_cannot_be_learned_is_one_line(columns, options, message):
    table = Table.from_columns({"x": noise(40), "label": ["a", "b"] * 20} | columns)
    with pytest.raises(InputError, match=message) as caught:
        prepare(table, **{"target": "label"} | options)
    assert "\n" not in caught.value.message


def test_limits(monkeypatch):
    with pytest.raises(LimitError, match="501 classes"):
        prepared([f"c{number}" for number in range(501)] * 3)
    monkeypatch.setattr("truthserum_training.dataset.preparing.MAX_ENCODED_VALUES", 100)
    with pytest.raises(LimitError, match="30 rows of 4 features"):
        prepared(["a", "b"] * 15, level=[*"pqr"] * 10)


def test_identifiers_are_marked_even_when_ignored():
    options = {"ignore": ["id", "note"]}
    schema = prepared(["a", "b"] * 20, id=range(40), key=range(40), note=[*"pq"] * 20, options=options).schema
    assert (schema.names, schema.identifiers) == (["x"], ["id", "key"])


@pytest.mark.parametrize("leak", [["p", "q", "r"] * 30, np.arange(90) % 3 * 10 + noise(90, seed=1)])
def test_a_column_that_gives_the_target_away_is_named(leak):
    dataset = prepared(["a", "b", "c"] * 30, leak=leak, helpful=np.arange(90) % 3 + noise(90, seed=2))
    assert "leak" in dataset.schema.names
    assert [notice.split(" alone")[0] for notice in dataset.notices] == ["Column 'leak'"]


@pytest.mark.slow
def test_columns_of_very_different_size_are_served_as_trained():
    large, small = 1e7 + noise(80) / 10, 1e-3 + noise(80, seed=1) / 1e6
    labels = np.where((large - 1e7) * 10 + (small - 1e-3) * 1e6 > 0, "up", "down").tolist()
    rows = [
        {"large": a, "small": b, "y": y}
        for a, b, y in zip(large.tolist(), small.tolist(), labels, strict=True)
    ]
    trained = prepare(Table.from_rows(rows), target="y").encoded
    model = Model(fit_rows(rows, target="y", panel="ucm"))
    served = model.encoder.encode_rows(json.loads(json.dumps(rows)))
    assert served.features.tolist() == trained.features.tolist()
    assert len(set(served.features[:, 0].tolist())) == 80
    assert np.mean(np.array(model.classes)[model.decide(served).label] == labels) > 0.9


def test_probe_rows_are_json_and_no_real_row():
    rows = [
        row | {"at": f"{number % 28 + 1}/03/2024", "note": f"secret{number} is what we{number} wrote"}
        for number, row in enumerate(credit_rows(100))
    ]
    dataset = prepare(Table.from_rows(rows), target="risk")
    probes = json.loads(json.dumps(dataset.probe_rows, allow_nan=False))
    assert len(Encoder(dataset.schema).encode_rows(probes)) == 32
    assert not {row["note"] for row in rows} & {probe["note"] for probe in probes}
    real = {(row["age"], row["purpose"], row["savings"]) for row in rows}
    assert not real & {(probe["age"], probe["purpose"], probe["savings"]) for probe in probes}


def test_the_hash_and_duplicates_go_by_values(tmp_path):
    rows = credit_rows(30)
    dataset = prepare(Table.from_rows(rows + rows[:10]), target="risk")
    assert dataset.duplicate_share == 0.25
    saved = write_csv(tmp_path / "rows.csv", rows + rows[:10])
    assert prepare(read_table(saved), target="risk").data_hash == dataset.data_hash
    assert prepare(Table.from_rows(rows + rows[1:11]), target="risk").data_hash != dataset.data_hash


def test_votes_with_no_target():
    table = Table.from_columns({"ann": ["cat", "Dog", ""], "bob": ["cat", "dog", "dog"]})
    dataset = prepare(table, target=None, votes=["ann", "bob"])
    assert (dataset.schema.classes, len(dataset.encoded)) == (["cat", "dog"], 0)
    assert dataset.unlabeled.votes.tolist() == [[0, 0], [1, 1], [-1, 1]]


def test_a_matrix_keeps_every_column():
    matrix = np.column_stack([np.arange(40), np.ones(40), np.full(40, np.nan)])
    dataset = prepare_labelled(Table.from_matrix(matrix), np.arange(40) % 3 - 1, ["a", "A"], infer=False)
    assert (dataset.encoded.features.shape, len(dataset.unlabeled)) == ((26, 3), 14)
    assert np.isfinite(dataset.encoded.features).all()
