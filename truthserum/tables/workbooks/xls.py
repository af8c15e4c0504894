"""Workbooks of Excel 97 to 2003."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from truthserum.tables.batches import Record
from truthserum.tables.source import TableSource
from truthserum.tables.workbooks.sheet import Merge, Sheet, as_shown, reading


@contextmanager
def sheets_of(source: TableSource) -> Iterator[list[Sheet]]:
    with source.seekable() as file, reading(source, "xls"):
        # Its warnings would go to standard output, among the answers.
        book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, logfile=io.StringIO())
    yield [
        Sheet(
            title=sheet.name,
            visible=sheet.visibility == 0,
            records=partial(_records, sheet, source),
            merges=partial(_merges, sheet),
        )
        for sheet in book.sheets()
    ]


def _records(sheet: Any, source: TableSource) -> Iterator[Record]:
    for number, row in enumerate(sheet.get_rows(), 1):
        with reading(source, "xls"):
            cells = [_value(cell, sheet.book) for cell in row]
        yield number, cells


def _merges(sheet: Any) -> list[Merge]:
    return [Merge(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells]


def _value(cell: Any, book: Any) -> Any:
    """As openpyxl gives it, so that both kinds of workbook mean the same."""

    def number_format() -> str:
        found = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return (found and found.format_str) or ""

    if cell.ctype == xlrd.XL_CELL_DATE:
        epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
        return from_excel(cell.value, epoch, timedelta=is_timedelta_format(number_format()))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "")
    return as_shown(cell.value, number_format)
