import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truthserum.parsing import AmbiguousCellError, CellError
from truthserum.parsing.numbers import decimal_marks_shown, plain_numbers, read_number, unit_of


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (" 12 ", 12),
        ("-1.5E+03", -1500),
        (".5", 0.5),
        ("0,125", 0.125),
        ("1,5", 1.5),
        ("1234,567", 1234.567),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1.234.567", 1234567),
        ("1\u00a0234,5", 1234.5),
        ("1'234.50", 1234.5),
        ("12,34,567", 1234567),
        ("\u22127", -7),
        ("(7.5)", -7.5),
        ("7-", -7),
        ("\uff11\uff12", 12),
        ("1.234", 1.234),
    ],
)
def test_a_number_with_one_reading_needs_no_marks(cell, value):
    assert read_number(cell) == value


@pytest.mark.parametrize("cell", [None, "", "NA", "n/a", "?", "NaN", "null", "None", "-", "#DIV/0!"])
def test_missing(cell):
    assert math.isnan(read_number(cell))


@pytest.mark.parametrize(
    "cell",
    [
        "~4",
        "1_000",
        "0x10",
        "1.2.3",
        "1,23,4",
        "--1",
        "inf",
        "1e39",
        "1e999",
        "10\u00b2",
        "5 kg",
        True,
        [1],
        10**400,
    ],
    ids=lambda cell: str(cell)[:10],
)
def test_refused(cell):
    with pytest.raises(CellError):
        read_number(cell)
    assert plain_numbers(["1", cell]) is None


def test_marks_settle_only_what_has_two_readings():
    assert read_number("1,234", ",", ".") == 1.234
    assert read_number("1.234", ",", ".") == 1234
    assert read_number("1,234", ".", ",") == 1234
    assert read_number("1.5", ",", ".") == 1.5
    with pytest.raises(AmbiguousCellError, match=r"1234 or 1\.234"):
        read_number("1,234")


@pytest.mark.parametrize(
    ("cells", "marks"),
    [
        ("1,234 5,678", ""),
        ("1,234 5,6", ","),
        ("0,234", ","),
        ("1,234,567", "."),
        ("1.234,567", ","),
        ("$1,234.50", "."),
        ("12.500 950 80", ","),
        ("12,500 950 80", "."),
        ("12.500 0 -1", ""),
        ("12.501 950 80", ""),
        ("1.5 2,5", ".,"),
        ("1\u00a0234,5 1,219", ","),
    ],
)
def test_what_a_column_shows_of_its_decimal_mark(cells, marks):
    assert decimal_marks_shown(cells.replace(" ", "\n")) == set(marks)


@pytest.mark.parametrize(("cell", "value"), [("-$1,200.50", -1200.5), ("12,5 %", 12.5), ("70 Kg", 70)])
def test_units(cell, value):
    assert read_number(cell, unit=unit_of(cell)) == value


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(st.integers(-(10**12), 10**12), st.integers(0, 4), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_a_number_written_with_any_marks_reads_back(digits, places, marks):
    plain = f"{digits / 10**places:,.{places}f}"
    written = plain.translate(str.maketrans(".,", marks))
    assert read_number(written, marks[0], ",."[marks[0] == ","]) == float(plain.replace(",", ""))
