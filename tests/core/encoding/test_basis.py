"""A row that the model has no basis for is referred, and a warning names the column."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import credit_rows
from truthserum.encoding.encoder import Encoder
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare

STORED = sorted((Path(__file__).parents[2] / "stored").glob("bundle-*"))


def encoder_of(**columns):
    rows = len(next(iter(columns.values())))
    table = Table.from_columns({**columns, "label": np.array(["a", "b"])[np.arange(rows) % 2]})
    return Encoder(prepare(table, target="label").schema)


def referred(model, rows):
    """For each row, whether it is referred and the columns that have a warning."""
    encoded = model.encoder.encode_rows(rows)
    warned = [{warning.column for warning in row} for row in encoded.warnings]
    return list(zip(model.decide(encoded).referred.tolist(), warned, strict=True))


def test_nulls_and_far_values_are_referred_with_no_limit_on_errors(credit_bundle):
    model, row = Model(credit_bundle), {"age": 40, "purpose": "car", "savings": 900}
    assert model.manifest.referral is None
    changes = [{"age": 7400}, {"savings": -1e7}, dict.fromkeys(row), {"age": None, "savings": None}, {}]
    assert referred(model, [row | change for change in changes]) == [
        (True, {"age"}),
        (True, {"savings"}),
        (True, set(row)),
        (False, {"age", "savings"}),
        (False, set()),
    ]
    assert referred(model, [dict.fromkeys(row) | {"purpose": "boat"}]) == [(True, set(row))]
    assert not any(flag for flag, _ in referred(model, credit_rows(500, seed=1)))


@pytest.mark.parametrize("models", STORED, ids=lambda folder: folder.name)
def test_stored_bundles_refer_them_too(models):
    model = Model.load(models / "credit" / "1")
    row = json.loads((models / "decisions.jsonl").read_text().splitlines()[-1])["row"]
    far, empty = (
        model.encoder.encode_rows([row | {"age": 7400}]),
        model.encoder.encode_rows([dict.fromkeys(row)]),
    )
    assert ("age", "extreme") in [(warning.column, warning.code) for warning in far.warnings[0]]
    assert model.decide(far).referred.all()
    assert model.decide(empty).referred.all()


@pytest.mark.parametrize(
    ("training", "ordinary", "far"),
    [
        (np.linspace(1000.5, 1030, 50), [950, 1100], [4100, -2000]),
        (np.linspace(0.001, 0.02, 50), [0, 0.06], [2]),
        (np.array([2023, 2024] * 25), [2040], [24]),
        (np.array([20240101, 20240115, 20240131] * 9), [20300101], [2024013100]),
        (np.array([1.7e9, 1.7e9 + 3600, 1.7e9 + 9000] * 9), [2.1e9], [1.7e12, 0]),
        (
            np.array(["2024-03-01", "2024-03-02", "2024-03-05"] * 9),
            ["2044-01-01"],
            ["9999-12-31", "1900-01-01"],
        ),
    ],
)
def test_what_lies_far_depends_on_the_column(training, ordinary, far):
    encoded = encoder_of(x=training).encode_rows([{"x": value} for value in ordinary + far])
    assert encoded.unfamiliar.tolist() == [False] * len(ordinary) + [True] * len(far)
    assert [[warning.code for warning in row] for row in encoded.warnings[len(ordinary) :]] == [
        ["extreme"]
    ] * len(far)


def test_long_tails_are_ordinary():
    random = np.random.default_rng(0)
    draws = {"claim": random.lognormal(0, 2, 21_000), "wealth": random.pareto(1.2, 21_000)}
    encoder = encoder_of(**{name: values[:1000] for name, values in draws.items()})
    fresh = Table.from_columns({name: values[1000:] for name, values in draws.items()})
    assert encoder.encode_table(fresh).unfamiliar.mean() < 0.001


def test_a_row_with_no_tick_is_ordinary_only_where_every_column_is_a_tick_box():
    ticks = {"cough": np.array(["x", "", ""] * 10), "fever": np.array(["", "", "x"] * 10)}
    assert not encoder_of(**ticks).encode_rows([dict.fromkeys(ticks)]).unfamiliar.any()
    rows = [{"cough": cough, "fever": None, "age": None} for cough in (None, "x")]
    assert encoder_of(**ticks, age=np.arange(30) / 2).encode_rows(rows).unfamiliar.tolist() == [True, False]
