"""Excel workbooks, old and new: which sheet holds the table, and its rows as they are shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.parsing.words import match_names, name_key
from truthserum.tables.batches import Record, table_of
from truthserum.tables.layout import find_layout
from truthserum.tables.options import OLD_WORKBOOK_START, ReadOptions
from truthserum.tables.row_kinds import extent_of, first_full_row
from truthserum.tables.source import TableSource
from truthserum.tables.table import Table
from truthserum.tables.workbooks import xls, xlsx
from truthserum.tables.workbooks.sheet import Merge, Sheet

_LOOKED_AT = 30
_FEWEST_DATA_ROWS = 5


def read(source: TableSource, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    with (xls if source.start().startswith(OLD_WORKBOOK_START) else xlsx).sheets_of(source) as sheets:
        sheet = _choose(sheets, source, options.sheet, expected)
        records = _filled_down(sheet.records(), sheet.merges())
        layout = find_layout(records, source, options.header_line, expected, ragged=True)
        for batch in layout.batches():
            yield replace(table_of(layout.names, batch), line_word="row")


def _choose(
    sheets: Sequence[Sheet], source: TableSource, wanted: str | None, expected: Sequence[str]
) -> Sheet:
    """Unless told, the first visible sheet with an expected name, or else with a table."""
    by_title = {sheet.title: sheet for sheet in sheets}
    if wanted is not None:
        if wanted not in (found := match_names([wanted], by_title)):
            titles = ", ".join(map(shown, by_title))
            raise InputError(f"There is no sheet {shown(wanted)} in {source.name}, only {titles}.")
        return by_title[found[wanted]]
    if not sheets:
        raise InputError(f"There is no sheet of cells in {source.name}.")
    keys, tops = set(map(name_key, expected)), {sheet.title: _top(sheet) for sheet in sheets}
    headers = [rows[first_full_row(rows, ragged=True)] for rows in tops.values() if rows]

    def fit(sheet: Sheet) -> tuple[int, ...]:
        rows = tops[sheet.title]
        return (
            sheet.visible,
            any(cell in keys for row in rows for cell in row),
            not any(_describes(rows, header) for header in headers),
            min(sum(len(row) - row.count("") > 1 for row in rows), _FEWEST_DATA_ROWS) // 2,
            any(rows),
        )

    chosen = max(sheets, key=fit)
    if len(sheets) > 1:
        source.notices.append(
            f"Read the sheet {shown(chosen.title)} of {source.name}; --sheet names another."
        )
    return chosen


def _top(sheet: Sheet) -> list[list[str]]:
    """The first rows that hold something, with each cell as a name."""
    rows = [[name_key(str(cell)) for cell in cells] for _, cells in islice(sheet.records(), _LOOKED_AT)]
    return [row for row in rows if any(row)]


def _describes(rows: list[list[str]], header: list[str]) -> bool:
    """Whether these rows list the names of a header down one column, each once."""
    names = set(header[:_LOOKED_AT]) - {""}
    columns = ([cell for cell in column if cell in names] for column in zip_longest(*rows))
    return any(len(set(listed)) == len(listed) > max(len(names) / 2, 1) for listed in columns)


def _filled_down(records: Iterator[Record], merges: Sequence[Merge]) -> Iterator[Record]:
    """A merged cell's value stands in each of its rows. Across columns it is a title, and stands once."""
    starting: dict[int, list[Merge]] = {}
    for merge in merges:
        starting.setdefault(merge.first_row, []).append(merge)
    running: dict[int, tuple[int, Any]] = {}
    for number, cells in records:
        for column, (last_row, value) in running.items():
            if number <= last_row:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        for merge in starting.get(number, ()):
            if merge.column < len(cells):
                running[merge.column] = merge.last_row, cells[merge.column]
        yield number, cells[: extent_of(cells)]
