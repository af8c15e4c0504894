"""Excel workbooks."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import openpyxl

from truthserum.cells import shown
from truthserum.cells.words import match_names, name_key
from truthserum.errors import InputError, TruthSerumError
from truthserum.tables.batches import Record, table_of
from truthserum.tables.layout import find_layout
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import Source
from truthserum.tables.table import Table

_LOOKED_AT = 30
_READ_AT_ONCE = 1000


def read(source: Source, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    with source.seekable() as file:
        with _reading(source):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheet = _choose(book.worksheets, source, options.sheet, expected)
            layout = find_layout(_records(sheet, source), source, options.header_line, expected, ragged=True)
            for batch in layout.batches():
                yield replace(table_of(layout.names, batch), line_word="row")


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # They speak of styles and extensions, which a table has no use for.
            warnings.simplefilter("ignore", UserWarning)
            yield
    except TruthSerumError:
        raise
    # A damaged workbook fails in zipfile, in the XML parser or in openpyxl, whose errors share no base.
    except Exception as error:
        raise InputError(
            f"Cannot read {source.name} as an xlsx workbook ({error}): save it again, or pass --format."
        ) from error


def _choose(sheets: list[Any], source: Source, wanted: str | None, expected: Sequence[str]) -> Any:
    """Unless told, the first visible sheet with an expected name, or else with a table."""
    by_title = {sheet.title: sheet for sheet in sheets}
    if wanted is not None:
        if wanted not in (found := match_names([wanted], by_title)):
            titles = ", ".join(map(shown, by_title))
            raise InputError(f"There is no sheet {shown(wanted)} in {source.name}, only {titles}.")
        return by_title[found[wanted]]
    keys = set(map(name_key, expected))

    def fit(sheet: Any) -> tuple[bool, ...]:
        rows = [
            [cell for cell in cells if cell != ""] for _, cells in islice(_records(sheet, source), _LOOKED_AT)
        ]
        named = any(name_key(str(cell)) in keys for row in rows for cell in row)
        return sheet.sheet_state == "visible", named, sum(len(row) > 1 for row in rows) > 1, any(rows)

    if not sheets:
        raise InputError(f"There is no sheet of cells in {source.name}.")
    chosen = max(sheets, key=fit)
    if len(sheets) > 1:
        source.notices.append(
            f"Read the sheet {shown(chosen.title)} of {source.name}; --sheet names another."
        )
    return chosen


def _records(sheet: Any, source: Source) -> Iterator[Record]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    while True:
        with _reading(source):
            some = [(number, _cells(row)) for number, row in islice(rows, _READ_AT_ONCE)]
        if not some:
            return
        yield from some


def _cells(row: Sequence[Any]) -> list[Any]:
    cells = ["" if cell is None else cell.strip() if isinstance(cell, str) else cell for cell in row]
    while cells and cells[-1] == "":
        cells.pop()
    return cells
