"""Files that the libraries would misread or refuse."""

import gzip
import zipfile
from datetime import datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from truthserum.tables import read_table


def rows_of(table):
    return [list(row) for row in zip(*(column.tolist() for column in table.columns), strict=True)]


@pytest.mark.parametrize("path", ["parts/t.parquet", "parts"])
def test_sparks_times_reach_the_ends_of_the_calendar(tmp_path, path):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 31, 10, 30)]
    (tmp_path / "parts").mkdir()
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"until": times}), tmp_path / "parts/t.parquet", **options)
    assert read_table(tmp_path / path).column("until").tolist() == times


def workbook(path, rows, *, built_in_format=2):
    """The numbers of the first column get that format, which openpyxl cannot write."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["A"][1:]:
        cell.number_format = "0.00"
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(b'numFmtId="2"', b'numFmtId="%d"' % built_in_format))
    return read_table(path)


def test_a_workbooks_escaped_line_ends_are_line_ends(tmp_path):
    rows = [["note", "a_x0020_b"], ["two_x000D_\nlines", "good_x000D_"], ["tab_x0009_bed", "bad"]]
    table = workbook(tmp_path / "t.xlsx", rows)
    assert (table.names, rows_of(table)) == (rows[0], [["two\r\nlines", "good"], ["tab\tbed", "bad"]])


@pytest.mark.parametrize(
    ("number_format", "serial", "shown"),
    [
        *[(number_format, 45322, datetime(2024, 1, 31)) for number_format in (27, 31, 58, 71)],
        (32, 0.4375, time(10, 30)),
        (37, 45322, 45322),
    ],
)
def test_the_date_formats_of_east_asian_excel_are_dates(tmp_path, number_format, serial, shown):
    table = workbook(tmp_path / "t.xlsx", [["day", "y"], [serial, "a"]], built_in_format=number_format)
    assert rows_of(table) == [[shown, "a"]]


def test_arff_rows_may_have_weights(tmp_path):
    rows = ["1,'x {2}',{5}", "2, b {0.5}", "{0 3, 1 b}, {2}", "{0 4}{1e1} % light", "5,b", "{1 b}"]
    head = "@relation r\n@attribute a numeric\n@attribute y {'x {2}',b}\n@data\n"
    (path := tmp_path / "t.arff").write_text(head + "\n".join(rows))
    table = read_table(path)
    assert rows_of(table) == [[1, "x {2}"], [2, "b"], [3, "b"], [4, "x {2}"], [5, "b"], [0, "b"]]
    [notice] = table.notices
    assert "each row counts once" in notice


def test_gzip_may_have_several_members(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(b"".join(map(gzip.compress, [b"", b"a,y\n1,", b"x\n2,z\n"])))
    assert rows_of(read_table(path)) == [["1", "x"], ["2", "z"]]
