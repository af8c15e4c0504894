"""One value means one thing: in training and afterwards, in every format of file, and in a request."""

import csv
import json
from datetime import date, time

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from truthserum.encoding.encoder import Encoder
from truthserum.encoding.readers import reader_for
from truthserum.encoding.schema import Schema
from truthserum.errors import InputError
from truthserum.inference.model import Model
from truthserum.tables import ReadOptions, read_table
from truthserum.tables.joining import joined_by_name
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit


def quick(examples):
    return settings(
        derandomize=True,
        database=None,
        max_examples=examples,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def learn(tmp_path):
    """The data set of a CSV file with the column x, and a schema that has been through a manifest."""

    def learn(cells, keep_case=(), **options):
        rows = [["x", "other", "y"], *([cell, row % 7, "ab"[row % 2]] for row, cell in enumerate(cells))]
        table = read_table(write(tmp_path / "t.csv", rows), ReadOptions(**options), expected=["y"])
        dataset = prepare(table, target="y", keep_case=keep_case)
        return dataset, Encoder(Schema.model_validate_json(dataset.schema.model_dump_json()))

    return learn


def encode(encoder, *cells):
    encoded = encoder.encode_rows([{"x": cell, "other": 1} for cell in cells])
    return [tuple(row) for row in encoded.features.tolist()], [
        [w.code for w in row] for row in encoded.warnings
    ]


BIRTHS = [f"16-Mar-{year}" for year in range(40, 95)]
DOLLARS = ["$0", *(f"${number},349" for number in range(20, 60))]


@pytest.mark.parametrize(
    ("cells", "options", "alike", "other"),
    [
        ([-999, *range(20, 60, 2)] * 2, {"missing": ("-999",)}, [None, -999, "-999", -999.0], 20),
        (["n.d.", "a", "b", "c"] * 9, {"missing": ("n.d.",)}, [None, "N.D."], "a"),
        (BIRTHS, {}, ["16-Mar-55", "16-Mar-1955", "1955-03-16"], "2055-03-16"),
        ([f"16-Mar-{year:02}" for year in range(5, 32)], {}, ["16-Mar-29", "2029-03-16"], "1929-03-16"),
        (DOLLARS, {}, ["$67,349", 67349, "$67,349.00"], 67.349),
        ([1200.5, 17, 4000, 88] * 5, {}, ["$5,444.61", 5444.61], 5444),
        ([1200, 17, 4000, 88] * 5, {"decimal": "."}, ["1,234", 1234], 1.234),
        ([f"{number}%" for number in range(5, 60, 3)], {}, ["55%", 55, 0.55], "0.55%"),
        ([0.1, 0.25, 0.6, 0.9] * 5, {}, ["55%", 0.55], 55),
        (["1.1", "1.10", "1.2"] * 9, {}, ["1.1", 1.1], "1.10"),
        (["01882", "1882", "20095"] * 9, {}, ["1882", 1882, "1882.0"], "01882"),
        (["1", ""] * 9, {}, [1, "1", True], None),
        (["x", ""] * 9, {}, [None, "", False], "x"),
        ([f"{hour}:15" for hour in range(6, 23)], {}, ["13:30", "13:30:00", "1:30 PM"], "1:30"),
        ([f"{hours}h {hours + 3}m" for hours in range(30)], {}, ["1h 30m", "90 min", "PT1H30M"], "1h"),
    ],
)
def test_spellings_of_one_value_are_read_alike_and_another_value_is_not(learn, cells, options, alike, other):
    features, _ = encode(learn(cells, **options)[1], *alike, other)
    assert len(set(features[:-1])) == 1
    assert features[-1] != features[0]


def test_a_marker_of_missing_values_warns_as_a_blank_does(learn):
    assert encode(learn([-999, *range(20, 60, 2)], missing=("-999",))[1], -999, 20)[1] == [["missing"], []]


def test_a_case_that_was_kept_stays_kept(learn):
    assert encode(learn(["a", "A", "b"] * 9, keep_case=["x"])[1], "b", "B")[1] == [[], ["unseen"]]


@pytest.mark.parametrize(
    ("cells", "notice"),
    [
        (BIRTHS, "years of two digits, read as 1925 to 2024"),
        ([f"2024-01-{day:02}" for day in range(1, 29)] + ["never"] * 20, "pass --missing never"),
        ([f"{number / 10}" for number in range(100)] + ["1.10"], "1.10 and 1.1 are one number"),
    ],
)
def test_what_is_assumed_is_said(learn, cells, notice):
    assert any(notice in line for line in learn(cells)[0].notices)


def test_row_numbers_with_gaps_are_no_feature(learn):
    assert learn([*range(1, 30), *range(45, 60), 90])[0].schema.identifiers == ["x"]


def test_classes_that_are_equal_only_as_numbers_stay_apart(tmp_path):
    labels = ["1.1", "1.10", "01882", "1882", "2", "2.0"] * 6
    table = read_table(
        write(tmp_path / "t.csv", [["x", "y"], *zip("pqr" * 12, labels, strict=True)]), expected=["y"]
    )
    assert sorted(prepare(table, target="y").schema.classes) == ["01882", "1.1", "1.10", "1882", "2"]


def test_the_date_format_that_arff_declares_is_kept(tmp_path):
    head = "@relation r\n@attribute x date \"ddMMyyyy'T'HH\"\n"
    head += "@attribute other numeric\n@attribute y {a,b}\n@data\n"
    (path := tmp_path / "t.arff").write_text(
        head + "".join(f"0{day}022024T10,{day % 3},{'ab'[day % 2]}\n" for day in range(1, 9))
    )
    features, _ = encode(
        Encoder(prepare(read_table(path), target="y").schema), "03022024T10", "2024-02-03 10:00"
    )
    assert features[0] == features[1]


def test_an_export_writes_what_the_model_read(learn):
    reader = reader_for(learn([0, 1, 1] * 5)[0].schema.columns[0])
    assert [reader.plain(cell) for cell in (True, "yes", "no", None)] == [1, 1, 0, None]


def test_several_files_are_one_table_whatever_their_order_of_columns_and_notation(tmp_path):
    (first := tmp_path / "a.csv").write_text("Amount;Day;y\n1.250;31/01/2024;a\n0,5;01/02/2024;b\n")
    (second := tmp_path / "b.csv").write_text("y,day,amount,id\na,01/31/2024,0.5,7\nb,02/01/2024,1.250,8\n")
    table = joined_by_name([read_table(first), read_table(second)])
    amount, day = (reader_for(column) for column in prepare(table, target="y").schema.columns)
    assert [amount.plain(cell, table.notation) for cell in table.column("amount")] == [1250, 0.5, 0.5, 1.25]
    assert [day.plain(cell, table.notation) for cell in table.column("day")] == [
        "2024-01-31",
        "2024-02-01",
    ] * 2
    assert table.place(3) == f"Line 3 of {second}"
    assert "Left out 'id'" in table.notices[-1]


NAMES = ["rate", "amount", "born", "at", "code", "ticked", "y"]
ROW = st.tuples(
    st.none() | st.integers(1, 99),
    st.none() | st.integers(0, 10**7).map(lambda cents: cents / 100),
    st.dates(date(1950, 1, 1), date(2010, 1, 1)),
    st.builds(time, st.integers(0, 23), st.integers(0, 59)),
    st.sampled_from(["01882", "1882", "1.1", "1.10"]),
    st.sampled_from([1, None]),
)


def as_text(rate, amount, born, at, code, ticked):
    money = None if amount is None else f"${amount:,.2f}"
    return [rate and f"{rate}%", money, born.strftime("%d-%b-%y"), at.strftime("%H:%M"), code, ticked]


def saved_in_every_format(folder, rows):
    yield write(folder / "t.csv", [NAMES[:-1], *(as_text(*row) for row in rows)])
    typed = [[row[0] and row[0] / 100, *row[1:]] for row in rows]
    book = openpyxl.Workbook()
    for row in [NAMES[:-1], *typed]:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.number_format = "0%"
    book.save(folder / "t.xlsx")
    yield folder / "t.xlsx"
    records = [dict(zip(NAMES, row, strict=False)) for row in typed]
    pq.write_table(pa.Table.from_pylist(records), folder / "t.parquet")
    yield folder / "t.parquet"
    (folder / "t.json").write_text(json.dumps(records, default=str))
    yield folder / "t.json"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    random, rows = np.random.default_rng(0), [NAMES]
    for rate, year, hour, code, ticked in random.integers(
        [1, 1950, 0, 0, 0], [99, 2010, 24, 4, 2], (120, 5)
    ).tolist():
        cells = (
            rate,
            rate * 811.37,
            date(year, 3, 16),
            time(hour),
            ["01882", "1882", "1.1", "1.10"][code],
            ticked or None,
        )
        rows.append(
            [*as_text(*cells), "ab"[(rate > 50) + (year > 1980) + (hour > 12) + code % 2 + ticked > 2]]
        )
    table = read_table(write(tmp_path_factory.mktemp("train") / "t.csv", rows))
    return Model(fit(prepare(table, target="y"), Options(panel="ucm")).bundle)


@pytest.mark.slow
@quick(15)
@given(rows=st.lists(ROW, min_size=1, max_size=8))
def test_one_table_gets_the_same_decisions_from_every_format_and_from_a_request(model, tmp_path, rows):
    request = model.encoder.encode_rows([dict(zip(NAMES, as_text(*row), strict=False)) for row in rows])
    assert len(model.encoder.schema.columns) == 6
    for path in saved_in_every_format(tmp_path, rows):
        encoded = model.encoder.encode_table(read_table(path, expected=NAMES))
        np.testing.assert_array_equal(encoded.features, request.features, err_msg=path.name)
        assert model.decide(encoded).label.tolist() == model.decide(request).label.tolist()


CELLS = st.sampled_from(
    [["p", "q"], [0, 1], [0.14, 1.29, 2.4, 1e9], ["", "x"], ["2024-01-31", "2021-05-02", ""], [5]]
)


@quick(12)
@given(
    columns=st.lists(CELLS, min_size=1, max_size=3),
    rows=st.integers(1, 24),
    classes=st.integers(1, 4),
    run=st.integers(1, 4),
)
@pytest.mark.slow
def test_any_small_table_trains_or_is_refused_plainly(tmp_path, columns, rows, classes, run):
    cells = [[*(own[row // run % len(own)] for own in columns), "abcd"[row % classes]] for row in range(rows)]
    path = write(tmp_path / "t.csv", [[*"uvw"[: len(columns)], "y"], *cells])
    try:
        bundle = fit(prepare(read_table(path, expected=["y"]), target="y"), Options()).bundle
    except InputError:
        return
    assert len(Model(bundle).classes) == min(classes, rows)


@pytest.mark.slow
def test_equal_classes_and_a_column_that_says_nothing_train(tmp_path):
    rows = [["x", "y"], *(["pq"[row // 4 % 2], "abcd"[row % 4]] for row in range(96))]
    bundle = fit(prepare(read_table(write(tmp_path / "t.csv", rows)), target="y"), Options()).bundle
    assert bundle.manifest.figures.rules["verdict"].accuracy.value < 0.4
