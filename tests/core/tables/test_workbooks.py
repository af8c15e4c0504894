from datetime import datetime, time

import openpyxl
import pytest
import xlwt

from truthserum.errors import InputError
from truthserum.tables import ReadOptions, read_table

HEADER = ["age", "city", "y"]
ROWS = [[41, "Oslo", "a"], [35, "Rome", "b"], [29, "Oslo", "a"], [50, "Rome", "b"]]


def save_xlsx(path, sheets, formats, merges):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for (row, column), number_format in formats.items():
        sheet.cell(row + 1, column + 1).number_format = number_format
    for top, bottom, left, right in merges:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def save_xls(path, sheets, formats, merges):
    book = xlwt.Workbook()
    for title, rows in sheets.items():
        sheet = book.add_sheet(title, cell_overwrite_ok=True)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell, xlwt.easyxf(num_format_str=formats.get((row, column))))
    for merge in merges:
        sheet.merge(*merge)
    book.save(path)


@pytest.fixture(params=[save_xlsx, save_xls])
def save(request, tmp_path):
    def save(sheets, formats=None, merges=()):
        path = tmp_path / f"t.{request.param.__name__.removeprefix('save_')}"
        request.param(path, sheets, formats or {}, merges)
        return path

    return save


def rows_of(table):
    return [list(row) for row in zip(*(column.tolist() for column in table.columns), strict=True)]


def test_the_sheet_with_the_table_is_read(save):
    path = save(
        {
            "Cite": [["Please cite us"]],
            "Loans": [["Report"], [], HEADER, *ROWS],
            "Other": [["p", "q"], [1, 2]],
        }
    )
    table = read_table(path)
    assert (rows_of(table), table.place(0)) == (ROWS, f"Row 4 of {path}")
    assert read_table(path, expected=["q"]).names == ["p", "q"]
    assert read_table(path, ReadOptions(sheet="other")).names == ["p", "q"]
    with pytest.raises(InputError, match="'Loans', 'Other'"):
        read_table(path, ReadOptions(sheet="Nope"))


@pytest.mark.parametrize("expected", [[], ["y"], HEADER])
@pytest.mark.parametrize(
    "description",
    [
        [["Column", "Meaning"], ["age", "In years"], ["city", "Where"], ["y", "The class"], ["", "By us"]],
        [HEADER, ["In years", "Where", "The class"]],
    ],
)
def test_a_sheet_that_describes_the_columns_is_passed_over(save, description, expected):
    assert (
        rows_of(read_table(save({"About": description, "Data": [HEADER, *ROWS]}), expected=expected)) == ROWS
    )


def test_a_merged_cell_stands_in_each_of_its_rows(save):
    rows = [["Loans"], HEADER, [41, "Oslo", "a"], [35, None, "b"], [29, None, "a"], [50, None, "b"]]
    table = read_table(save({"Data": rows}, merges=[(0, 0, 0, 2), (2, 4, 1, 1)]))
    assert table.column("city").tolist() == ["Oslo", "Oslo", "Oslo", ""]


def test_cells_keep_what_their_format_means(save):
    rows = [["rate", "mass", "day", "at", "ok"], [0.55, 55, datetime(2024, 1, 31), time(10, 30), True]]
    formats = {(1, 0): "0%", (1, 1): '0"%"', (1, 2): "yyyy-mm-dd", (1, 3): "hh:mm"}
    [[rate, *rest]] = rows_of(read_table(save({"Data": rows}, formats)))
    assert (str(rate), rest) == ("55%", rows[1][1:])


def test_formulas_with_no_saved_value_are_named(tmp_path):
    save_xlsx(path := tmp_path / "t.xlsx", {"Data": [HEADER, *ROWS, ["=A2+1", "Oslo", "a"]]}, {}, ())
    assert "no saved value, the first in A6" in read_table(path).notices[0]


def test_text_that_is_named_as_a_workbook_is_text(tmp_path):
    (path := tmp_path / "t.xls").write_text("a\tb\n1\t2\n")
    assert rows_of(read_table(path)) == [["1", "2"]]
