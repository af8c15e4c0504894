"""Which rows of a sheet or a text file are the header, and which are data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from truthserum.errors import InputError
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
    is_footnote,
    is_remark,
    is_sparse_data,
    is_totals,
    most_usual,
)
from truthserum.tables.source import Source

_SAMPLE_ROWS = 100


@dataclass
class Layout:
    """`records` are the rows below the header. In a `ragged` format, a row ends at its last value."""

    source: Source
    header: list[Any] | None
    names: list[str]
    records: Iterator[Record]
    ragged: bool

    def batches(self) -> Iterator[list[Record]]:
        """Rows of one width. There is always a batch, if only an empty one."""
        return in_batches(self._fitted(self._data()), len(self.names))

    def _data(self) -> Iterator[Record]:
        """Without repeated headers, the titles above them, comments, a last row of totals, and footnotes."""
        header = folded_cells(self.header or [])
        held: list[Record] = []
        totals, last = 0, None
        for record in self.records:
            line, cells = record
            if header and str(cells[0]).casefold() == header[0] and folded_cells(cells) == header:
                titles = [number for number, title in held if self._is_title(title)]
                yield from (row for row in held if row[0] not in titles)
                self._skipped([*titles, line], "a repeated header")
                held = []
            elif len(cells) < len(self.names) and is_remark(cells) and not self.ragged:
                self._skipped([line], "a comment")
            elif self._is_title(cells) and len(held) < MOST_TITLE_ROWS:
                held.append(record)
            else:
                yield from held
                held, last = [], record
                if isinstance(cells[0], str) and TOTAL.fullmatch(cells[0]):
                    totals += 1
                    held.append(record)
                else:
                    yield record
        if held and totals == 1 and is_totals(held[0][1]):
            self._skipped([held.pop(0)[0]], "a row of totals")
        if held and last and is_footnote(held[0], last):
            self._skipped([line for line, _ in held], "below the table")
        else:
            yield from held

    def _is_title(self, cells: list[Any]) -> bool:
        return len(cells) - cells.count("") == 1 and cells[0] != "" and len(self.names) > 1

    def _skipped(self, lines: Sequence[int], what: str) -> None:
        _note_skipped(self.source, lines, what)

    def _fitted(self, records: Iterator[Record]) -> Iterator[Record]:
        width = len(self.names)
        needed = 0 if self.ragged else extent_of(self.header) if self.header else width
        for line, cells in records:
            if len(cells) != width:
                if len(cells) < needed or extent_of(cells) > width:
                    model = "the header has" if self.header else "the other lines have"
                    raise InputError(
                        f"Line {line} of {self.source.name} has {len(cells)} cell{'s' * (len(cells) > 1)} "
                        f"where {model} {width}: mend the line, or pass --delimiter or --header-line "
                        "if the file is laid out otherwise."
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells


def find_layout(
    records: Iterator[Record],
    source: Source,
    header_line: int | None,
    expected: Sequence[str],
    *,
    ragged: bool,
) -> Layout:
    """`expected` are names that the header is likely to hold."""
    records = _not_empty(records, source)
    if header_line:
        records = (record for record in records if record[0] >= header_line)
    sample = [_within_limit(record, source) for record in islice(records, _SAMPLE_ROWS)]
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
    if header is not None and has_units_row(rows[top + 1 :]):
        _note_skipped(source, [body.pop(0)[0]], "a row of units")
    if header is None and header_line is None:
        source.notices.append(
            f"Found no header in {source.name}, so columns go by number; --header-line names one."
        )
    if header is not None and not ragged and has_row_names(header, [cells for _, cells in body]):
        header = ["", *header]
        source.notices.append(
            f"The header of {source.name} is one short: took the first column as row names."
        )
    if ragged:
        width = max(map(extent_of, rows[top:]))
    else:
        width = len(header) if header is not None else most_usual(map(len, rows[top:]))
    names = distinct_names([*(header or []), *[""] * width][:width])
    return Layout(source, header, names, chain(body, records), ragged)


def _not_empty(records: Iterator[Record], source: Source) -> Iterator[Record]:
    """Blank cells amid the data are noted, since `predict` then writes fewer rows than may be expected."""
    blank: list[int] = []
    seen = 0
    for line, cells in records:
        if cells.count("") < len(cells):
            if blank:
                _note_skipped(source, blank, "no values")
                blank = []
            seen += 1
            yield line, cells
        elif cells and seen > 1:
            blank = [*blank[:1], line]


def _within_limit(record: Record, source: Source) -> Record:
    check_width(len(record[1]), source)
    return record


def _note_skipped(source: Source, lines: Sequence[int], what: str) -> None:
    if lines and len(source.notices) < 10:
        span = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]} to {lines[-1]}"
        source.notices.append(f"Skipped {span} of {source.name}: {what}.")
