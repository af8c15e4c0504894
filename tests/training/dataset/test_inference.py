from dataclasses import replace

import numpy as np
import pytest

from truthserum.encoding.encoder import Encoder
from truthserum.encoding.schema import LeftOut, Schema
from truthserum.errors import InputError
from truthserum.tables import Table
from truthserum_training.dataset.inference import infer_column
from truthserum_training.dataset.values import Values

RANDOM = np.random.default_rng(0)
SCATTERED = RANDOM.choice(900_000, 100, replace=False).tolist()


def infer(cells, name="x", kind=None):
    return infer_column(Values(Table.from_columns({name: cells}), 0), kind)


def encoder_of(cells):
    return Encoder(Schema(target=None, classes=["a", "b"], columns=[infer(cells)]))


CASES = {
    "numbers with gaps": ("number", "x", ["1.5", "NA", "?", "2", "7"] * 10),
    "codes": ("number", "x", ["1", "2", "3"] * 10),
    "prices": ("number", "x", [f"${number}.50" for number in range(50)]),
    "measurements that all differ": ("number", "income", SCATTERED),
    "counts named number": ("number", "number of visits", SCATTERED),
    "years": ("number", "year", list(range(1950, 2020))),
    "a repeated id": ("number", "store_id", [1, 2, 3] * 20),
    "a name that ends in id": ("number", "paid", SCATTERED),
    "regions": ("category", "x", ["NA", "EU"] * 10),
    "capped counts": ("category", "x", ["0", "1", "2"] * 30 + ["3+"] * 8),
    "three letters": ("category", "x", ["T", "F", "N"] * 10),
    "a third answer": ("category", "x", ["yes", "no", "unknown"] * 10),
    "long levels": ("category", "x", ["paid in full on time", "not paid at all"] * 20),
    "seasons": ("category", "x", ["2018-19", "2019-20", "2020-21"] * 10),
    "ticks": ("category", "x", ["x", ""] * 10),
    "booleans": ("boolean", "x", ["Yes", "no", "Y", "NA", True] * 10),
    "dates": ("date", "x", [f"2024-01-{day:02}" for day in range(1, 29)]),
    "sentences that all differ": ("text", "x", [f"we like item {number} a lot" for number in range(50)]),
    "Chinese": ("text", "x", [f"这个产品很好{chr(0x4E00 + number)}" for number in range(50)]),
    "a customer number": ("it is an identifier", "Customer Number", SCATTERED),
    "a camel-case id": ("it is an identifier", "PassengerId", SCATTERED),
    "a count of rows": ("it is an identifier", "x", list(range(1001, 1101))),
    "codes that all differ": ("it is an identifier", "x", [f"C-{number}" for number in SCATTERED]),
    "nothing": ("it is empty", "x", ["", None, "NA"] * 10),
    "one number": ("it is constant", "x", ["2012", "2012.0"] * 10),
    "one word": ("it is constant", "x", ["a", "A "] * 10),
    "lists": ("it holds lists or objects", "x", [[1], [2]]),
}


@pytest.mark.parametrize("case", CASES)
def test_kinds(case):
    expected, name, cells = CASES[case]
    entry = infer(cells, name)
    assert (entry.reason if isinstance(entry, LeftOut) else entry.kind) == expected


@pytest.mark.parametrize("kind", ["number", "category", "text"])
def test_a_given_kind_wins(kind):
    assert infer(SCATTERED, "id", kind).kind == kind


@pytest.mark.parametrize("kind", ["number", "boolean", "date"])
def test_a_given_kind_that_does_not_fit_is_refused(kind):
    with pytest.raises(InputError, match="Row 0, column 'x': 'red'"):
        infer(["red", "green"], kind=kind)


@pytest.mark.parametrize("numbers", [range(199), [0, 1, 2] * 66 + [1]])
def test_one_slip_among_numbers_is_refused_by_line(numbers):
    table = Table.from_columns({"dose": [*map(str, numbers), "~4"]})
    with pytest.raises(
        InputError, match=r"Line 201 of the table, column 'dose': '~4' .* --type dose=category"
    ):
        infer_column(Values(replace(table, lines=np.arange(2, 202)), 0))


@pytest.mark.parametrize(
    ("cells", "flag"), [(["1,234", "5,678"], "--decimal"), (["01/02/2024", "03/04/2024"], "--date-order")]
)
def test_ambiguous_cells_name_the_flag(cells, flag):
    with pytest.raises(InputError, match=flag):
        infer(cells * 10)


def test_a_declared_category_stays_one():
    table = replace(Table.from_columns({"x": ["1.005", "1.010"] * 9}), categorical=frozenset("x"))
    assert infer_column(Values(table, 0)).kind == "category"


def test_thousands_of_levels_take_few_features_and_rare_ones_do_not_warn():
    encoder = encoder_of([f"L{number}" for number in range(3000)] * 3 + ["once"])
    encoded = encoder.encode_rows([{"x": "L999"}, {"x": "once"}, {"x": "never"}])
    assert not encoded.features[:, :10].any()
    assert encoded.features[:, 10:].ravel().tolist() == pytest.approx([2999 / 3001, 3000 / 3001, 3002 / 3001])
    assert list(map(len, encoded.warnings)) == [0, 0, 1]


@pytest.mark.parametrize(("blanks", "features"), [(1, [[0], [1], [0]]), (5, np.eye(3).tolist())])
def test_blank_is_a_level_where_training_had_enough(blanks, features):
    encoder = encoder_of(["a"] * 9 + ["b"] * 5 + [""] * blanks)
    assert encoder.encode_rows([{"x": "a"}, {"x": "b"}, {"x": None}]).features.tolist() == features


def test_a_column_of_zeros_and_ones_takes_true_and_false():
    encoded = encoder_of([0, 1] * 5).encode_rows([{"x": cell} for cell in (True, "no", 1, 0)])
    assert encoded.features.ravel().tolist() == [1, -1, 1, -1]


def test_a_date_has_the_parts_that_vary():
    parts = infer([f"2024-{month:02}-01" for month in range(1, 13)]).parts
    assert [part.part for part in parts] == ["time", "season_sine", "season_cosine", "weekday"]
