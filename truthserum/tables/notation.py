"""A file's way of writing numbers and dates, from those of its cells that can be read in only one way."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from truthserum.parsing import DateOrder, Mark, Notation, shown
from truthserum.parsing.dates import date_orders_shown, has_two_orders, looks_like_date
from truthserum.parsing.numbers import (
    decimal_marks_shown,
    groups_thousands,
    has_two_readings,
    looks_like_number,
)
from truthserum.parsing.words import PLACEHOLDERS
from truthserum.tables.table import Table

_LONGEST = 60
_SAMPLE = 30
_THREE_DIGITS = re.compile(r"\d[.,]\d{3}(?!\d)")
_Choice = TypeVar("_Choice")


def with_notation(table: Table, known: Notation) -> Table:
    """Settle what is not yet known, where the table's cells all agree on it."""
    marks: set[Mark] = set()
    orders: set[DateOrder] = set()
    numbers: list[str] = []
    dates: list[str] = []
    ambiguous = None
    for texts in _distinct_texts(table):
        sample = [text for text in texts[:_SAMPLE] if text.lower() not in PLACEHOLDERS]
        if known.decimal is None and 2 * sum(map(looks_like_number, sample)) > len(sample):
            numbers.append("\n".join(texts))
            marks |= decimal_marks_shown(numbers[-1])
            ambiguous = ambiguous or next(
                (
                    text
                    for text in sample
                    if "." in text and text[0] not in "$\u00a3" and has_two_readings(text)
                ),
                None,
            )
        elif known.date_order is None and 2 * sum(map(looks_like_date, sample)) > len(sample):
            dates.append("\n".join(texts))
            orders |= date_orders_shown(dates[-1])
    decimal = known.decimal or _only(marks)
    grouped = decimal is not None and any(groups_thousands(lines, decimal) for lines in numbers)
    order = known.date_order or _only(orders)
    notation = Notation(
        decimal,
        order,
        known.groups_thousands or grouped,
        assumed_decimal=known.assumed_decimal
        or (decimal is None and any(map(_THREE_DIGITS.search, numbers))),
        assumed_date_order=known.assumed_date_order or (order is None and any(map(has_two_orders, dates))),
    )
    notices = table.notices
    if ambiguous and notation.decimal is None:
        notices += (
            f"Nothing in {table.source} shows whether the point in {shown(ambiguous)} is decimal; "
            "if it parts thousands, pass --decimal comma.",
        )
    return replace(table, notation=notation, notices=notices)


def _distinct_texts(table: Table) -> Iterator[list[str]]:
    for cells in table.columns:
        if cells.dtype.kind in "OTU":
            short = (cell for cell in cells.tolist() if isinstance(cell, str) and len(cell) < _LONGEST)
            yield [text.strip() for text in dict.fromkeys(short)]


def _only(found: set[_Choice]) -> _Choice | None:
    return found.pop() if len(found) == 1 else None
