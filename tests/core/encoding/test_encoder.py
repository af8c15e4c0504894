import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from truthserum.encoding.encoder import Encoder
from truthserum.encoding.schema import (
    BooleanColumn,
    CategoryColumn,
    ClassFinder,
    DateColumn,
    DatePart,
    NumberColumn,
    Schema,
    TextColumn,
    VoteColumn,
)
from truthserum.errors import InputError, LimitError
from truthserum.tables import ReadOptions, Table, read_batches, read_table

SCHEMA = Schema(
    target="risk",
    classes=["bad", "good"],
    columns=[
        CategoryColumn(name="grade", levels=["1", "2", "3"], common=3),
        NumberColumn(name="age", median=40, scale=10),
        BooleanColumn(name="owner", mode=False),
        DateColumn(
            name="opened", median=0, parts=[DatePart(part="time", centre=0, scale=86_400)], order="dmy"
        ),
        NumberColumn(name="stamp", median=1.7e9, scale=0.5),
        TextColumn(name="note"),
        VoteColumn(name="judge"),
    ],
)
ENCODER = Encoder(SCHEMA)
ROW = {
    "grade": 2,
    "age": 45,
    "owner": True,
    "opened": "1970-01-03",
    "stamp": 1.7e9 + 1,
    "note": "Hi",
    "judge": "good",
}


def encode(**changes):
    return ENCODER.encode_rows([ROW | changes])


def assert_same(one, other):
    assert_array_equal(one.features, other.features)
    assert_array_equal(one.votes, other.votes)
    assert_array_equal(one.cells["note"], other.cells["note"])


def codes(encoded):
    return [(warning.column, warning.code) for warning in encoded.warnings[0]]


def test_a_row_by_eye():
    encoded = encode()
    assert encoded.features.dtype == np.float32
    assert encoded.features.tolist() == [[0.5, 2, 0, 1, 0, 1, 2]]
    assert (encoded.votes.tolist(), encoded.warnings) == ([[1]], [()])
    assert [(feature.column, feature.numeric) for feature in ENCODER.features] == [
        *[("age", True), ("stamp", True), *[("grade", False)] * 3, ("owner", False), ("opened", True)]
    ]


def test_the_order_and_case_of_keys_and_other_keys_do_not_count():
    rows = [dict(reversed(ROW.items())), {key.upper(): value for key, value in ROW.items()}, ROW | {"x": [1]}]
    assert_same(ENCODER.encode_rows(rows), ENCODER.encode_rows([ROW] * 3))


def test_null_is_the_median_with_a_warning_and_zero_stays_zero():
    assert_same(encode(age=None), encode(age=40))
    assert (codes(encode(age=None)), codes(encode(age=40))) == ([("age", "missing")], [])
    assert (encode(age=0).features[0, 0], codes(encode(age=0))) == (-4, [])


@pytest.mark.parametrize(
    "change",
    [
        *[{"grade": 2.0}, {"grade": "2"}, {"grade": " 2.0"}, {"age": "45"}, {"age": "45,0"}],
        *[{"owner": "Yes"}, {"owner": 1}, {"opened": "03/01/1970"}, {"note": " HI "}, {"judge": "GOOD "}],
    ],
)
def test_other_spellings_are_the_same_row(change):
    assert_same(encode(**change), encode())
    assert not codes(encode(**change))


def test_unseen_values_are_imputed_with_a_warning():
    encoded = encode(grade=9, owner="perhaps", judge="fair")
    assert_same(encoded, encode(grade=1, owner=False, judge=None))
    assert codes(encoded) == [("grade", "unseen"), ("owner", "unseen"), ("judge", "unseen")]


def test_a_blank_vote_abstains_with_no_warning():
    assert (encode(judge=None).votes.tolist(), codes(encode(judge=""))) == ([[-1]], [])


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *[("age", value) for value in (np.nan, np.inf, 1e39, 10**400, "old", "1e999", "1,234", True, [1])],
        *[("grade", np.nan), ("grade", {}), ("opened", "soon"), ("note", ["a"]), ("judge", [])],
    ],
    ids=lambda value: str(value)[:8],
)
def test_bad_values_are_refused_by_row_and_column(column, value):
    with pytest.raises(InputError, match=f"Row 1, column '{column}'") as caught:
        ENCODER.encode_rows([ROW | {"age": None}, ROW | {column: value}])
    assert [(detail.row, detail.column) for detail in caught.value.details] == [(1, column)]


def test_an_absent_column_is_refused_with_the_nearest_key():
    row = {key.replace("age", "agee"): value for key, value in ROW.items()}
    with pytest.raises(InputError, match="Row 0 has no column 'age': it has 'agee'"):
        ENCODER.encode_rows([row])


def test_errors_are_bounded():
    with pytest.raises(InputError) as caught:
        ENCODER.encode_rows([{}] * 1000)
    assert len(caught.value.details) == 20
    with pytest.raises(LimitError) as caught:
        encode(note="x" * 1_000_001)
    assert len(caught.value.message) < 200


def test_far_values_stay_bounded():
    assert encode(age=3e38, stamp=-3e38).features[0, :2].tolist() == [1e6, -1e6]


def test_a_value_means_the_same_in_a_file(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "Judge;Note;Stamp;Opened;Owner;Age;Grade\ngood;Hi;1.700.000.001;3.1.1970;Y;45,0;2\n;Hi;;;;NA;NA\n"
    )
    encoded = ENCODER.encode_table(read_table(path))
    expected = ENCODER.encode_rows([ROW, dict.fromkeys(ROW) | {"note": "Hi"}])
    assert_same(encoded, expected)
    assert encoded.warnings == expected.warnings


def test_a_file_is_read_by_its_own_decimal_mark_and_else_by_trainings(tmp_path):
    column = NumberColumn(name="x", median=0, scale=1, decimal=",", thousands=".")
    encoder = Encoder(Schema(target="y", classes=["a", "b"], columns=[column]))
    for content, value in {"x;z\n1.500;0.5\n": 1.5, "x;z\n1.500;0,5\n": 1500, "x;z\n1.500;1\n": 1500}.items():
        (path := tmp_path / "rows.csv").write_text(content)
        assert encoder.encode_table(read_table(path)).features.item() == value
    assert encoder.encode_rows([{"x": "1.500"}, {"x": 1.5}]).features.tolist() == [[1500], [1.5]]


def test_without_a_header_an_absent_target_shifts_nothing():
    columns = [NumberColumn(name=name, median=0, scale=1) for name in ("column_1", "column_3")]
    encoder = Encoder(Schema(target="column_2", classes=["a", "b"], columns=columns))
    for row in ([1, 9, 3], [1, 3]):
        assert encoder.encode_table(Table.from_matrix(np.array([row]))).features.tolist() == [[1, 3]]
    with pytest.raises(InputError, match="4 columns and no header"):
        encoder.encode_table(Table.from_matrix(np.array([[0, 1, 9, 3]])))


def test_the_example_row_and_labels():
    assert ENCODER.encode_rows([SCHEMA.example_row()]).warnings == [()]
    assert Schema.model_validate_json(SCHEMA.model_dump_json()) == SCHEMA
    assert list(map(ClassFinder(SCHEMA.classes).position, [" Good", "bad", "", "fair", []])) == [
        1,
        0,
        None,
        None,
        None,
    ]


def test_the_encoder_imports_no_heavy_library():
    heavy = "{'pyarrow', 'pandas', 'sklearn', 'openpyxl', 'chardet', 'clevercsv'}"
    code = f"import sys, truthserum.encoding.encoder; sys.exit(sorted({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_levels_and_markers_are_found_after_float32():
    columns = [
        CategoryColumn(name="dose", levels=["0.1", "0.3", "41"], common=3),
        NumberColumn(name="mass", median=70, scale=10),
    ]
    encoder = Encoder(Schema(target="y", classes=["a", "b"], columns=columns, missing=["99.9"]))
    exact = encoder.encode_rows([{"dose": 0.3, "mass": None}, {"dose": 41, "mass": None}])
    marker = float(np.float32(99.9))
    moved = encoder.encode_rows(
        [{"dose": dose, "mass": marker} for dose in (float(np.float32(0.3)), "41.0000001")]
    )
    assert (moved.features.tolist(), moved.warnings) == (exact.features.tolist(), exact.warnings)


@pytest.mark.parametrize(
    ("column", "cells", "flag", "settled"),
    [
        (
            "opened",
            ["01/02/1970", "01/03/1970", "01/13/1970"],
            "--date-order mdy",
            ReadOptions(date_order="mdy"),
        ),
        ("age", ["1.500", "2.500", "3,5"], "--decimal comma", ReadOptions(decimal=",")),
    ],
)
def test_a_streamed_file_that_shows_another_notation_too_late_is_refused(
    tmp_path, monkeypatch, column, cells, flag, settled
):
    monkeypatch.setattr("truthserum.tables.batches._BATCH_ROWS", 2)
    encoder = Encoder(SCHEMA.model_copy(update={"columns": [c for c in SCHEMA.columns if c.name == column]}))
    (path := tmp_path / "rows.csv").write_text("\n".join(f"{cell};z" for cell in [column, *cells]))
    with pytest.raises(InputError, match=flag):
        list(map(encoder.encode_table, read_batches(path, expected=[column])))
    streamed = [
        encoder.encode_table(batch).features for batch in read_batches(path, settled, expected=[column])
    ]
    assert_array_equal(
        np.vstack(streamed), encoder.encode_table(read_table(path, expected=[column])).features
    )
