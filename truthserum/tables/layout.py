"""Which rows of a sheet or a text file are the header, and which are data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from truthserum.cells.dates import looks_like_date
from truthserum.cells.numbers import looks_like_number
from truthserum.cells.words import PLACEHOLDERS, name_key, spelling_of
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_COLUMNS
from truthserum.tables.formulas import unescaped
from truthserum.tables.source import Source
from truthserum.tables.table import Table, as_cells, numbered

Record = tuple[int, list[Any]]
"""A line number, and that line's trimmed cells, of which a blank one is ""."""

_SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 100
_MOST_TITLE_ROWS = 30
_BATCH_ROWS = 10_000
_BATCH_CELLS = 500_000
_BATCH_CHARACTERS = 20_000_000
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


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
        header = _folded(self.header or [])
        held: list[Record] = []
        totals, last = 0, None
        for record in self.records:
            line, cells = record
            if header and str(cells[0]).casefold() == header[0] and _folded(cells) == header:
                titles = [number for number, title in held if self._is_title(title)]
                yield from (row for row in held if row[0] not in titles)
                self._skipped([*titles, line], "a repeated header")
                held = []
            elif len(cells) < len(self.names) and _is_remark(cells) and not self.ragged:
                self._skipped([line], "a comment")
            elif self._is_title(cells) and len(held) < _MOST_TITLE_ROWS:
                held.append(record)
            else:
                yield from held
                held, last = [], record
                if isinstance(cells[0], str) and _TOTAL.fullmatch(cells[0]):
                    totals += 1
                    held.append(record)
                else:
                    yield record
        if held and totals == 1 and _is_totals(held[0][1]):
            self._skipped([held.pop(0)[0]], "a row of totals")
        if held and last and _is_footnote(held[0], last):
            self._skipped([line for line, _ in held], "below the table")
        else:
            yield from held

    def _is_title(self, cells: list[Any]) -> bool:
        return len(cells) - cells.count("") == 1 and cells[0] != "" and len(self.names) > 1

    def _skipped(self, lines: Sequence[int], what: str) -> None:
        _note_skipped(self.source, lines, what)

    def _fitted(self, records: Iterator[Record]) -> Iterator[Record]:
        width = len(self.names)
        needed = 0 if self.ragged else _extent(self.header) if self.header else width
        for line, cells in records:
            if len(cells) != width:
                if len(cells) < needed or _extent(cells) > width:
                    model = "the header has" if self.header else "the other lines have"
                    raise InputError(
                        f"Line {line} of {self.source.name} has {len(cells)} cell{'s' * (len(cells) > 1)} "
                        f"where {model} {width}: mend the line, or pass --delimiter or --header-line "
                        "if the file is laid out otherwise."
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells


def table_of(names: list[str], batch: list[Record], *, categorical: frozenset[str] = frozenset()) -> Table:
    """From rows of Python values."""
    columns = [as_cells([cells[position] for _, cells in batch]) for position in range(len(names))]
    return Table(names, columns, np.array([line for line, _ in batch]), categorical=categorical)


def batch_rows(width: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(width, 1)))


def in_batches(records: Iterable[tuple[int, Any]], width: int) -> Iterator[list[tuple[int, Any]]]:
    """At least one list, each of a bounded size in memory."""
    most = batch_rows(width)
    batch: list[tuple[int, Any]] = []
    characters = 0
    for record in records:
        if len(batch) == most or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
        if len(batch) % 16 == 0:
            characters += 16 * len(str(record[1]))
        batch.append(record)
    yield batch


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
    top, has_header = (0, True) if header_line else _find_top(rows, expected, ragged=ragged)
    if header_line == 0:
        top, has_header = _first_full_row(rows, ragged=ragged), False
    while not has_header and top and _is_sparse_data(rows[top - 1], rows[top], ragged=ragged):
        top -= 1
    _note_skipped(source, [line for line, _ in sample[:top]], "above the table")
    header, body = rows[top] if has_header else None, sample[top + has_header :]
    if header is not None and _has_units_row(rows[top + 1 :]):
        _note_skipped(source, [body.pop(0)[0]], "a row of units")
    if header is None and header_line is None:
        source.notices.append(
            f"Found no header in {source.name}, so columns go by number; --header-line names one."
        )
    if header is not None and not ragged and _has_row_names(header, [cells for _, cells in body]):
        header = ["", *header]
        source.notices.append(
            f"The header of {source.name} is one short: took the first column as row names."
        )
    if ragged:
        width = max(map(_extent, rows[top:]))
    else:
        width = len(header) if header is not None else _usual(map(len, rows[top:]))
    names = distinct_names([*(header or []), *[""] * width][:width])
    return Layout(source, header, names, chain(body, records), ragged)


def distinct_names(header: Sequence[Any]) -> list[str]:
    """A column with no name is numbered, and a name that comes again gets its count."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = stem = unescaped(spelling_of(cell)) or numbered(position)
        count = 1
        while name in names:
            count += 1
            name = f"{stem} ({count})"
        names[name] = None
    return list(names)


def check_width(width: int, source: Source) -> None:
    if width > MAX_COLUMNS:
        raise LimitError(f"There are {width:,} columns in {source.name}; the limit is {MAX_COLUMNS:,}.")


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


def _find_top(rows: list[list[Any]], expected: Sequence[str], *, ragged: bool) -> tuple[int, bool]:
    """The first row of the table proper, and whether it is a header."""
    keys = {name_key(name) for name in expected if not _is_value(name)}
    named = [len(keys & {name_key(str(cell)) for cell in row}) for row in rows[:_MOST_TITLE_ROWS]]
    top = _first_full_row(rows, ragged=ragged)
    if max(named[top:], default=0):
        top = named.index(max(named[top:]), top)
    elif not _is_header(rows[top], rows[top + 1 :]):
        return top, False
    # Of several rows of words, such as group names above column names, the fullest names the columns.
    while (
        top + 2 < len(rows)
        and len(set(rows[top + 1]) - {""}) > len(set(rows[top]) - {""})
        and any(_value_columns(rows[top + 2 :]))
        and _is_header(rows[top + 1], rows[top + 2 :], strictly=True)
    ):
        top += 1
    return top, True


def _first_full_row(rows: list[list[Any]], *, ragged: bool) -> int:
    """Titles fill few of the columns that the rows below them fill."""
    filled = [len(row) - row.count("") for row in rows]
    usual, width = _usual(filled[len(rows) // 2 :]), _usual(map(len, rows[len(rows) // 2 :]))
    for position, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        unnamed_index = row[0] == "" and filled[position] == usual - 1
        full = 2 * filled[position] > usual or unnamed_index
        if (
            full
            and (ragged or len(row) >= min(width, usual) - 1)
            and not (_is_remark(row) and len(row) != width)
        ):
            return position
    return 0


def _is_header(row: list[Any], below: list[list[Any]], *, strictly: bool = False) -> bool:
    """Whether a row is unlike those below: words above numbers, and no cell that comes again."""
    folded = _folded(row)
    below = [other for other in below if _folded(other) != folded]
    if len(row) > 2 and [str(cell) for cell in row] == [str(position) for position in range(len(row))]:
        return True
    words = values = repeats = 0
    for position, (cell, of_values) in enumerate(zip(row, _value_columns(below), strict=False)):
        if _is_placeholder(cell):
            continue
        if _is_value(cell):
            values += 1
        elif of_values:
            words += 1
        else:
            repeats += any(other[position : position + 1] == [cell] for other in below)
    if not below:
        return not any(map(_is_value, row))
    if strictly:
        return words > 0 and not (values or repeats)
    return words > repeats or not (values or repeats)


def _is_sparse_data(row: list[Any], below: list[Any], *, ragged: bool) -> bool:
    return (ragged or len(row) == len(below)) and any(map(_is_value, row))


def _has_units_row(rows: list[list[Any]]) -> bool:
    """A first row with no number, and with nothing where the columns are not of numbers."""
    if len(rows) < 3:
        return False
    of_values = _value_columns(rows[1:])
    cells = list(zip(rows[0], of_values, strict=False))
    units = [cell for cell, is_values in cells if is_values and cell != ""]
    return (
        len(units) > 1
        and all(cell == "" for cell, is_values in cells if not is_values)
        and not any(map(_is_value, units))
        and all(cell == "-" or not _is_placeholder(cell) for cell in units)
    )


def _value_columns(rows: list[list[Any]]) -> list[bool]:
    """For the first columns, whether they hold mostly numbers or dates."""
    rows = rows[-20:]
    found = []
    for position in range(min(max(map(len, rows), default=0), _SAMPLE_COLUMNS)):
        cells = [row[position] for row in rows if position < len(row) and not _is_placeholder(row[position])]
        found.append(2 * sum(map(_is_value, cells)) > len(cells))
    return found


def _is_value(cell: object) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _is_placeholder(cell: object) -> bool:
    return isinstance(cell, str) and cell.lower() in PLACEHOLDERS


def _is_remark(cells: list[Any]) -> bool:
    return isinstance(cells[0], str) and cells[0].startswith(("# ", "##", "```"))


def _is_footnote(record: Record, above: Record) -> bool:
    """Words that an empty line sets apart from the row above."""
    ends = above[0] + sum(cell.count("\n") for cell in above[1] if isinstance(cell, str))
    return record[0] > ends + 1 and " " in str(record[1][0]) and not _is_value(record[1][0])


def _has_row_names(header: list[Any], rows: list[list[Any]]) -> bool:
    """As R writes them: a first column of distinct cells, which the header passes over."""
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1] != "" for row in rows)
        and len({row[0] for row in rows}) == len(rows) > 2
        and not any("." in row[0] for row in rows)
    )


def _is_totals(cells: list[Any]) -> bool:
    rest = [cell for cell in cells[1:] if cell != ""]
    return bool(_TOTAL.fullmatch(str(cells[0]))) and bool(rest) and all(map(looks_like_number, rest))


def _extent(cells: list[Any]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell != ""), 0)


def _folded(cells: list[Any]) -> list[str]:
    return [str(cell).casefold() for cell in cells[: _extent(cells)]]


def _usual(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _note_skipped(source: Source, lines: Sequence[int], what: str) -> None:
    if lines and len(source.notices) < 10:
        span = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]} to {lines[-1]}"
        source.notices.append(f"Skipped {span} of {source.name}: {what}.")
