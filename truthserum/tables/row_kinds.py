"""What a row looks like: a title, a header, units, a remark, totals or data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from truthserum.parsing.dates import looks_like_date
from truthserum.parsing.numbers import looks_like_number
from truthserum.parsing.words import PLACEHOLDERS, name_key
from truthserum.tables.batches import Record

MOST_TITLE_ROWS = 30
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

_SAMPLE_COLUMNS = 100
_FEWEST_ANSWERS = 8
_QUALTRICS_IDS = '{"ImportId"'


def find_top(rows: list[list[Any]], expected: Sequence[str], *, ragged: bool) -> tuple[int, bool]:
    """The first row of the table proper, and whether it is a header."""
    keys = {name_key(name) for name in expected if not _is_value(name)}
    named = [len(keys & {name_key(str(cell)) for cell in row}) for row in rows[:MOST_TITLE_ROWS]]
    top = first_full_row(rows, ragged=ragged)
    # A survey's header is blank above all but the first answer to a question, and the next row has the rest.
    for upper in range(max(top - 1, 0), min(top + 1, len(named) - 1)):
        both = with_names_from(rows[upper], rows[upper + 1])
        gained = len(keys & {name_key(str(cell)) for cell in both}) - named[upper + 1]
        fills_a_gap = named[upper + 1] and both.count("") < rows[upper + 1].count("")
        if (
            (gained > 0 or (gained == 0 and fills_a_gap))
            and len(set(rows[upper]) - {""}) > 1
            and is_further_header(rows[upper + 1 :])
        ):
            return upper, True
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


def first_full_row(rows: list[list[Any]], *, ragged: bool) -> int:
    """Titles fill few of the columns that the rows below them fill."""
    filled = [len(row) - row.count("") for row in rows]
    usual, width = most_usual(filled[len(rows) // 2 :]), most_usual(map(len, rows[len(rows) // 2 :]))
    for position, row in enumerate(rows[:MOST_TITLE_ROWS]):
        unnamed_index = row[0] == "" and filled[position] == usual - 1
        full = 2 * filled[position] > usual or unnamed_index
        if (
            full
            and (ragged or len(row) >= min(width, usual) - 1)
            and not (is_remark(row) and len(row) != width)
        ):
            return position
    return 0


def _is_header(row: list[Any], below: list[list[Any]], *, strictly: bool = False) -> bool:
    """Whether a row is unlike those below: words above numbers, and no cell that comes again."""
    folded = folded_cells(row)
    below = [other for other in below if folded_cells(other) != folded]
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


def is_sparse_data(row: list[Any], below: list[Any], *, ragged: bool) -> bool:
    return (ragged or len(row) == len(below)) and any(map(_is_value, row))


def has_units_row(rows: list[list[Any]]) -> bool:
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


def is_further_header(rows: list[list[Any]]) -> bool:
    """Whether the first of the rows below a header is one too, as in the exports of surveys.

    It has nothing in common with the rest, and words where they have numbers or always the same few answers.
    """
    if len(rows) < 2 or any(map(_is_value, rows[0])):
        return False
    row, *below = rows
    if _QUALTRICS_IDS in str(row[0]) or _QUALTRICS_IDS in str(below[0][0]):
        return True
    above_values, strangers, gaps = 0, Counter[str](), 0
    for position, of_values in enumerate(_value_columns(below)):
        cell = row[position] if position < len(row) else ""
        column = Counter(
            other[position] for other in below if position < len(other) and other[position] != ""
        )
        if _is_placeholder(cell):
            gaps += cell == "" and column.total() == len(below)
        elif of_values:
            above_values += 1
        elif cell in column and len(column) > 1:
            return False
        elif cell not in column and len(below) >= _FEWEST_ANSWERS and 2 * len(column) <= column.total():
            strangers[str(cell)] += 1
    repeated = max(strangers.values(), default=0) > 1
    return above_values + strangers.total() > 1 and bool(above_values or gaps or repeated)


def with_names_from(header: list[Any], further: list[Any]) -> list[Any]:
    """The header, with the further row's cell wherever it has none."""
    return [own or other for own, other in zip_longest(header, further, fillvalue="")]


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


def is_blank(cells: list[Any]) -> bool:
    return cells.count("") == len(cells)


def is_remark(cells: list[Any]) -> bool:
    return isinstance(cells[0], str) and cells[0].startswith(("# ", "##", "```"))


def is_footnote(record: Record, above: Record) -> bool:
    """Words that an empty line sets apart from the row above."""
    ends = above[0] + sum(cell.count("\n") for cell in above[1] if isinstance(cell, str))
    text = str(record[1][0])
    return record[0] > ends + 1 and " " in text and (text.startswith("(") or not _is_value(text))


def has_row_names(header: list[Any], rows: list[list[Any]]) -> bool:
    """As R writes them: a first column of distinct cells, which the header passes over."""
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1] != "" for row in rows)
        and len({row[0] for row in rows}) == len(rows) > 2
        and not any("." in row[0] for row in rows)
    )


def is_totals(cells: list[Any]) -> bool:
    rest = [cell for cell in cells[1:] if cell != ""]
    return bool(TOTAL.fullmatch(str(cells[0]))) and bool(rest) and all(map(looks_like_number, rest))


def extent_of(cells: list[Any]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell != ""), 0)


def folded_cells(cells: list[Any]) -> list[str]:
    return [str(cell).casefold() for cell in cells[: extent_of(cells)]]


def most_usual(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]
