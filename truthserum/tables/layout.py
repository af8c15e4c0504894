"""Which rows of a sheet or a text file are the header, and which are data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, tee
from typing import Any

from truthserum.errors import InputError
from truthserum.parsing import counted, listed
from truthserum.tables.batches import Record, check_width, distinct_names, in_batches
from truthserum.tables.row_kinds import (
    MOST_TITLE_ROWS,
    TOTAL,
    extent_of,
    find_top,
    first_full_row,
    folded_cells,
    has_row_names,
    has_units_row,
    is_blank,
    is_footnote,
    is_further_header,
    is_remark,
    is_sparse_data,
    is_totals,
    most_usual,
    with_names_from,
)
from truthserum.tables.source import TableSource

_SAMPLE_ROWS = 100
_MOST_HELD_ROWS = 10_000
_MOST_FURTHER_HEADERS = 2


@dataclass
class Layout:
    """`records` are the rows below the header. In a `ragged` format, a row ends at its last value."""

    source: TableSource
    header: list[Any] | None
    names: list[str]
    records: Iterator[Record]
    ragged: bool
    fewest_cells: int  # that a row may have

    def batches(self) -> Iterator[list[Record]]:
        """Rows of one width. There is always a batch, if only an empty one."""
        return in_batches(self._fitted(self._data()), len(self.names))

    def _data(self) -> Iterator[Record]:
        """Without repeated headers, the titles above them, comments, a last row of totals, and footnotes.

        A row of blank cells is a row, unless it only sets one of those apart.
        """
        header = folded_cells(self.header or [])
        held: list[Record] = []
        totals, last = 0, None
        for record in self.records:
            line, cells = record
            if is_blank(cells):
                if self.ragged or max(len(cells), 1) >= max(extent_of(self.header or self.names), 1):
                    held.append(record)
                if len(held) > _MOST_HELD_ROWS and cells:
                    yield from held
                    held = []
            elif header and str(cells[0]).casefold() == header[0] and folded_cells(cells) == header:
                titles = [number for number, title in held if self._is_title(title)]
                yield from (row for row in held if row[0] not in titles and not is_blank(row[1]))
                self._skipped([*titles, line], "a repeated header")
                held = []
            elif len(cells) < len(self.names) and is_remark(cells) and not self.ragged:
                self._skipped([line], "a comment")
            elif self._is_title(cells) and len(held) < MOST_TITLE_ROWS:
                held.append(record)
            elif isinstance(cells[0], str) and TOTAL.fullmatch(cells[0]):
                yield from (row for row in held if not is_blank(row[1]))
                held, last, totals = [record], record, totals + 1
            else:
                yield from held
                held, last = [], record
                yield record
        yield from self._end(held, last, one_total=totals == 1)

    def _end(self, held: list[Record], last: Record | None, *, one_total: bool) -> list[Record]:
        """The data among the rows that follow the last sure row of data."""
        filled = [row for row in held if not is_blank(row[1])]
        if filled and one_total and is_totals(filled[0][1]):
            self._skipped([filled.pop(0)[0]], "a row of totals")
            held = filled
        if filled and last and is_footnote(filled[0], last):
            self._skipped([line for line, _ in filled], "below the table")
            return []
        # Empty lines at the end of a file are no rows.
        while held and not held[-1][1]:
            held.pop()
        return held

    def _is_title(self, cells: list[Any]) -> bool:
        return len(cells) - cells.count("") == 1 and cells[0] != "" and len(self.names) > 1

    def _skipped(self, lines: Sequence[int], what: str) -> None:
        _note_skipped(self.source, lines, what)

    def _fitted(self, records: Iterator[Record]) -> Iterator[Record]:
        width = len(self.names)
        for line, cells in records:
            if len(cells) != width:
                if 0 < len(cells) < self.fewest_cells or extent_of(cells) > width:
                    model = "the header has" if self.header else "the other lines have"
                    raise InputError(
                        f"Line {line} of {self.source.name} has {counted(len(cells), 'cell')} "
                        f"where {model} {width}: fix the line, or pass --delimiter or --header-line "
                        "if the file is laid out otherwise."
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells


def find_layout(
    records: Iterator[Record],
    source: TableSource,
    header_line: int | None,
    expected: Sequence[str],
    *,
    ragged: bool,
) -> Layout:
    """`expected` are names that the header is likely to hold."""
    if header_line:
        records = (record for record in records if record[0] >= header_line)
    ahead, records = tee(records)
    filled = (record for record in ahead if not is_blank(record[1]))
    sample = [_within_limit(record, source) for record in islice(filled, _SAMPLE_ROWS)]
    if not sample:
        raise InputError(
            f"There is no table in {source.name}: it is empty{' from that line on' * bool(header_line)}."
        )
    rows = [cells for _, cells in sample]
    top, has_header = (0, True) if header_line else find_top(rows, expected, ragged=ragged)
    if header_line == 0:
        top, has_header = first_full_row(rows, ragged=ragged), False
    while not has_header and top and is_sparse_data(rows[top - 1], rows[top], ragged=ragged):
        top -= 1
    _note_skipped(source, [line for line, _ in sample[:top]], "above the table")
    header, body = rows[top] if has_header else None, sample[top + has_header :]
    # With no header and no title, blank rows at the very top are data too.
    last_above = sample[top + has_header - 1][0] if top + has_header else 0
    titles = list(header or [])
    if header is not None and has_units_row(rows[top + 1 :]):
        last_above = body.pop(0)[0]
        _note_skipped(source, [last_above], "a row of units")
    for _ in range(_MOST_FURTHER_HEADERS if header is not None else 0):
        if is_further_header([cells for _, cells in body]):
            last_above, further = body.pop(0)
            titles = with_names_from(titles, further)
            _note_skipped(source, [last_above], "a further header row")
    if header is None and header_line is None:
        source.notices.append(
            f"Found no header in {source.name}, so columns go by number; --header-line names one."
        )
    if header is not None and not ragged and has_row_names(header, [cells for _, cells in body]):
        header, titles = ["", *header], ["", *titles]
        source.notices.append(
            f"The header of {source.name} is one short: took the first column as row names."
        )
    if ragged:
        width = max(map(extent_of, rows[top:]))
    else:
        width = len(header) if header is not None else most_usual(map(len, rows[top:]))
    names = distinct_names([*titles, *[""] * width][:width])
    fewest = 0 if ragged else width if header is None else _fewest_cells(header, body, source)
    records = dropwhile(lambda record: record[0] <= last_above, records)
    return Layout(source, header, names, records, ragged, fewest)


def _fewest_cells(header: list[Any], body: list[Record], source: TableSource) -> int:
    """Some tools leave the last columns off every row. Among whole rows, a short one is broken."""
    lengths = [len(cells) for _, cells in body if len(cells) > 1 and cells != header]
    if not lengths or max(lengths) >= extent_of(header) or 2 * most_usual(lengths) <= extent_of(header):
        return extent_of(header)
    absent = header[max(lengths) : extent_of(header)]
    source.notices.append(f"The rows of {source.name} end before {listed(absent, 5)}, taken as blank.")
    # The last row may have been cut off.
    return min(lengths[:-1] or lengths)


def _within_limit(record: Record, source: TableSource) -> Record:
    check_width(len(record[1]), source)
    return record


def _note_skipped(source: TableSource, lines: Sequence[int], what: str) -> None:
    if lines and len(source.notices) < 10:
        span = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]} to {lines[-1]}"
        source.notices.append(f"Skipped {span} of {source.name}: {what}.")
