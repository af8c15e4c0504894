"""A table written in each supported form reads back the same."""

import csv
import gzip
import io
import json
import math
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from truthserum.parsing.dates import read_date
from truthserum.parsing.numbers import other_mark, read_number
from truthserum.parsing.words import TRUTH, key_of, name_key
from truthserum.tables import open_writer, read_table

NAMES = ["amount", "count", "opened", "active", "note", "label"]
NOTES = ["plain", "two words", "a, b; c", 'say "hi"', "café crème", "it's", "x|y", "=1+1", "NA", None]
ROW = st.tuples(
    st.none() | st.integers(-(10**9), 10**9).map(lambda thousandths: thousandths / 1000),
    st.integers(0, 10**7),
    st.dates(date(1950, 1, 1), date(2050, 1, 1)),
    st.booleans(),
    st.sampled_from(NOTES),
    st.sampled_from(["good", "bad"]),
)
# The last row leaves no doubt of the decimal mark or the order of day and month.
ROWS = st.lists(ROW, min_size=3, max_size=12).map(
    lambda rows: [*rows, (1234.5, 7, date(2024, 1, 31), True, "Zürich", "good")]
)


def quick(examples):
    return settings(
        derandomize=True,
        database=None,
        max_examples=examples,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )


def values_in(table):
    decimal, order = table.notation.decimal, table.notation.date_order
    marks = decimal, decimal and other_mark(decimal)
    rows = []
    for amount, count, opened, active, note, label in zip(
        *(c.tolist() for c in table.columns[:6]), strict=True
    ):
        number = read_number(amount, *marks)
        rows.append(
            (
                None if math.isnan(number) else number,
                read_number(count, *marks),
                read_date(opened, order),
                TRUTH[key_of(active)],
                key_of(note),
                key_of(label),
            )
        )
    return rows


def values_of(rows):
    return [(*row[:2], read_date(row[2]), row[3], key_of(row[4]), row[5]) for row in rows]


STYLES = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t| "),
        "marks": st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "missing": st.sampled_from(["NA", "?", "null", "#N/A", ""]),
        "dates": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "truth": st.sampled_from([("false", "true"), ("No", "Yes"), ("N", "Y"), ("0", "1")]),
        "case": st.sampled_from([str, str.upper, str.title]),
        "padding": st.sampled_from(["", " "]),
        "layout": st.sampled_from(["plain", "title", "gaps", "repeated header", "no header"]),
        "gzip": st.booleans(),
    }
)


def as_text(rows, style):
    spaced = style["delimiter"] == " "

    def number(value):
        marks = {ord("."): style["marks"][0], ord(","): style["marks"][1]}
        return style["missing"] if value is None else f"{value:,}".translate(marks)

    header = list(map(style["case"], NAMES))
    lines = [
        [
            number(amount),
            number(count),
            opened.strftime(style["dates"]),
            style["truth"][active],
            note or "",
            style["case"](label),
        ]
        for amount, count, opened, active, note, label in rows
    ]
    lines = {
        "plain": [header, *lines],
        "title": [["Loans, by quarter"], [], header, *lines],
        "gaps": [header, lines[0], [], [""] * 6, *lines[1:], []],
        "repeated header": [header, *lines[:2], header, *lines[2:]],
        "no header": lines,
    }[style["layout"]]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=style["delimiter"],
        lineterminator=style["end"],
        quoting=csv.QUOTE_ALL if spaced else style["quoting"],
    ).writerows([cell + style["padding"] for cell in line] for line in lines)
    content = text.getvalue().encode(style["encoding"])
    return gzip.compress(content) if style["gzip"] else content


@quick(120)
@given(ROWS, STYLES)
def test_delimited_text(tmp_path, rows, style):
    path = tmp_path / "table.csv"
    path.write_bytes(as_text(rows, style))
    table = read_table(path, expected=["label"])
    assert values_in(table) == values_of(rows)
    assert style["layout"] == "no header" or list(map(name_key, table.names)) == NAMES


def write_parquet(path, rows):
    pq.write_table(pa.table(dict(zip(NAMES, zip(*rows, strict=True), strict=True))), path)


def write_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in [NAMES, *rows]:
        book.active.append(row)
    for cell in book.active["E"]:
        cell.data_type = "s" if cell.value else "n"
    book.save(path)


def write_jsonl(path, rows):
    path.write_text(
        "".join(json.dumps(dict(zip(NAMES, row, strict=True)), default=str) + "\n" for row in rows)
    )


def write_arff(path, rows):
    kinds = ["numeric", "integer", "string", "{True,False}", "string", "{good,bad}"]
    lines = ["% A comment", "@relation loans", *map("@attribute {} {}".format, NAMES, kinds), "@data"]
    for row in rows:
        lines.append(",".join("?" if c is None else repr(c) if isinstance(c, str) else str(c) for c in row))
    path.write_text("\n".join(lines), encoding="utf-8")


@pytest.mark.parametrize("write", [write_parquet, write_xlsx, write_jsonl, write_arff])
@pytest.mark.parametrize("packed", [False, True])
@quick(6)
@given(rows=ROWS)
def test_other_formats(tmp_path, write, packed, rows):
    path = tmp_path / f"table.{write.__name__.removeprefix('write_')}"
    write(path, rows)
    if packed:
        content, path = gzip.compress(path.read_bytes()), tmp_path / f"{path.name}.gz"
        path.write_bytes(content)
    table = read_table(path)
    assert (table.names, values_in(table)) == (NAMES, values_of(rows))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
@quick(20)
@given(
    rows=st.lists(
        st.tuples(st.text("a1'=+-@\",;\t\r\n é").map(str.strip), st.floats(-1e30, 1e30)), min_size=1
    )
)
def test_what_is_written_reads_back(tmp_path, name, rows):
    texts, numbers = map(list, zip(*rows, strict=True))
    with open_writer(tmp_path / name, {"=text": str, "number": float}) as write:
        write({"=text": texts, "number": numbers})
    table = read_table(tmp_path / name, expected=["number"])
    assert table.column("=text").tolist() == texts
    assert list(map(read_number, table.column("number").tolist())) == numbers
