"""One reader for each kind of column. Training, encoding, probes, drift and export all read through these.

A reader says what a cell means. How that becomes features is a coder's business.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from truthserum.arrays import Floats
from truthserum.encoding.schema import BooleanColumn, CategoryColumn, Column, DateColumn, NumberColumn
from truthserum.parsing import CellError, Cells, Mark, Notation, shown
from truthserum.parsing.dates import date_text, read_date
from truthserum.parsing.durations import duration_text, read_duration
from truthserum.parsing.numbers import (
    LARGEST,
    Percent,
    has_percent_sign,
    other_mark,
    plain_numbers,
    read_number,
)
from truthserum.parsing.words import (
    BLANKS,
    PLACEHOLDERS,
    TRUTH,
    Lookup,
    Markers,
    is_numeral,
    key_of,
    spelling_of,
    text_of,
    value_key,
)

NO_NOTATION = Notation()
"""That of a request, or of a file that does not show its own."""

_NOISY_DECIMALS = 7


class Reader:
    """Reads text, and is the base of the other readers. `missing` is `Schema.missing`."""

    plain_type: type = str

    def __init__(self, missing: Sequence[str] = ()) -> None:
        self.markers = Markers(missing)

    def plain(self, cell: object, notation: Notation = NO_NOTATION) -> float | str | None:
        """The cell in a spelling that needs no flag in any format, or None if missing. Raises CellError."""
        return self.text(cell) or None

    def text(self, cell: object) -> str:
        """Empty for a blank in any spelling."""
        text = text_of(cell)
        return "" if (len(text) < 10 and text.lower() in BLANKS) or cell in self.markers else text


class NumberReader(Reader):
    """Numbers, amounts, percentages and durations."""

    def __init__(self, column: NumberColumn, missing: Sequence[str] = ()) -> None:
        super().__init__(missing)
        self.column = column
        self.plain_type = str if column.clock else float

    def read(self, cell: object, notation: Notation = NO_NOTATION) -> float:
        """NaN if the cell is missing. Raises CellError."""
        if cell in self.markers:
            return math.nan
        column = self.column
        try:
            number = self._number(cell, notation)
        except CellError:
            if column.clock:
                return read_duration(cell, column.clock)
            word = str(cell).strip().lower() if isinstance(cell, str | bool | np.bool_) else None
            if column.zero_or_one and word in TRUTH:
                return float(TRUTH[word])
            raise
        return math.nan if number in self.markers.numbers else number

    def read_all(self, cells: Cells, notation: Notation) -> Floats | None:
        """What `read` gives each cell, if none of them needs a closer look."""
        if self.column.unit == "%":
            return None
        numbers: Floats | None = None
        if cells.dtype.kind in "fiu":
            numbers = cells.astype(np.float64)
        elif self._marks(notation)[1] != ".":
            numbers = plain_numbers(cells.tolist())
        if numbers is None or (np.abs(numbers) > LARGEST).any():
            return None
        numbers[np.isin(numbers, self.markers.numbers)] = np.nan
        return numbers

    def plain(self, cell: object, notation: Notation = NO_NOTATION) -> float | str | None:
        number = self.read(cell, notation)
        if math.isnan(number):
            return None
        return duration_text(number) if self.column.clock else number

    def ambiguity(self, cell: object, notation: Notation = NO_NOTATION) -> str | None:
        """Among percentages written as text, a bare 0.55 may have been meant as 55% or as 0.55%."""
        column = self.column
        if column.unit != "%" or column.fractions is None or has_percent_sign(cell):
            return None
        bare = read_number(cell, *self._marks(notation))
        if not 0 < abs(bare) <= 1:
            return None
        return f"{shown(cell)} has no percent sign: taken as {self.read(cell, notation):g}%."

    def _number(self, cell: object, notation: Notation) -> float:
        column, marks = self.column, self._marks(notation)
        if column.unit is not None or not has_percent_sign(cell):
            number = read_number(cell, *marks, column.unit)
            is_fraction = column.unit == "%" and column.fractions and abs(number) < 1
            return Percent(number).points if is_fraction and not has_percent_sign(cell) else number
        if column.fractions or (column.fractions is None and isinstance(cell, Percent)):
            return float(Percent.of_points(read_number(cell, *marks, "%")))
        raise CellError("is a percentage, and the column holds plain numbers")

    def _marks(self, notation: Notation) -> tuple[Mark | None, Mark | None]:
        """A file that shows its own decimal mark is read by it; other cells by the training file's marks."""
        if notation.decimal:
            return notation.decimal, other_mark(notation.decimal)
        return self.column.decimal, self.column.thousands


class DateReader(Reader):
    def __init__(self, column: DateColumn, missing: Sequence[str] = ()) -> None:
        super().__init__(missing)
        self.column = column
        # A workbook holds 1900-01-01 as a date, and a CSV file in any of several spellings.
        self._marked: list[float] = []
        for marker in missing:
            with suppress(CellError):
                self._marked.append(self._seconds(marker, NO_NOTATION))

    def read(self, cell: object, notation: Notation = NO_NOTATION) -> float:
        """Seconds since 1970, or NaN if the cell is missing. Raises CellError."""
        if cell in self.markers:
            return math.nan
        seconds = self._seconds(cell, notation)
        return math.nan if seconds in self._marked else seconds

    def plain(self, cell: object, notation: Notation = NO_NOTATION) -> str | None:
        seconds = self.read(cell, notation)
        return None if math.isnan(seconds) else date_text(seconds)

    def _seconds(self, cell: object, notation: Notation) -> float:
        column = self.column
        order = notation.date_order or column.order
        # A file that shows its own order of day and month is not bound by the training file's pattern.
        trained = column.pattern if order == column.order else None
        return read_date(cell, order, last_year=column.last_year, pattern=notation.date_pattern or trained)


class LevelReader(Reader):
    """Categories and booleans. The most common level comes first."""

    def __init__(self, column: CategoryColumn | BooleanColumn, missing: Sequence[str] = ()) -> None:
        super().__init__(missing)
        if isinstance(column, BooleanColumn):
            levels = [str(column.mode).lower(), str(not column.mode).lower()]
            column = CategoryColumn(name=column.name, levels=levels, common=2)
        self.levels, self.tick = column.levels, column.tick
        self._keep_case, self._keep_zeros = column.keep_case, column.keep_zeros
        self._lookup = Lookup(self.levels)
        self._zeros_count = self._keep_zeros and self._lookup.tells_zeros_apart

    def position(self, cell: object) -> int | None:
        """None for a blank, and for a value that training did not see. Raises CellError."""
        if cell in self.markers:
            return None
        position = self._lookup.position(cell)
        if position is None and (number := _as_float32_shows(cell)):
            return self._lookup.position(number)
        if position is None:
            return 0 if self.tick and self._truth(cell) == self._truth(self.levels[0]) else None
        if self._zeros_count and self.has_other_zeros(cell, position):
            return None
        if self._keep_case and self._has_other_case(cell, position):
            return None
        return position

    def is_blank(self, cell: object) -> bool:
        """For a cell that has no position. A tick box that says false is as one left blank."""
        return (
            key_of(cell) in PLACEHOLDERS
            or cell in self.markers
            or (self.tick and self._truth(cell) is not None)
        )

    def has_other_zeros(self, cell: object, position: int) -> bool:
        """Whether a text such as 01882 is its level only as a number."""
        level = self.levels[position]
        if not self._keep_zeros or not isinstance(cell, str) or cell == level:
            return False
        return key_of(cell) != key_of(level) and value_key(cell) == value_key(level)

    def plain(self, cell: object, notation: Notation = NO_NOTATION) -> str | None:
        position = self.position(cell)
        if position is None and self.is_blank(cell):
            return None
        return self.levels[0] if self.tick and position == 0 else text_of(cell)

    def _truth(self, cell: object) -> bool | None:
        """The mark of a tick box is true, unless it is a word for false."""
        key = key_of(cell)
        return TRUTH.get(key, True if key == key_of(self.levels[0]) else None)

    def _has_other_case(self, cell: object, position: int) -> bool:
        spelling, level = spelling_of(cell), self.levels[position]
        return isinstance(cell, str) and spelling != level and spelling.casefold() == level.casefold()


def _as_float32_shows(cell: object) -> str | None:
    """0.1 for 0.10000000149 and 41 for 41.0000001. None for any cell but a number with many decimals."""
    key = value_key(cell)
    is_noisy = is_numeral(key) and len(key.partition(".")[2]) >= _NOISY_DECIMALS and abs(float(key)) < 2**24
    return str(np.float32(key)) if is_noisy else None


def as_numbers(column: Column) -> NumberColumn:
    """The column itself, or for one of another kind, how to read plain numbers in it."""
    if isinstance(column, NumberColumn):
        return column
    return NumberColumn(name=column.name, median=0, scale=1, zero_or_one=True, fractions=True)


def reader_for(column: Column, missing: Sequence[str] = ()) -> Reader:
    """`missing` is `Schema.missing`."""
    match column.kind:
        case "number" | "score":
            return NumberReader(as_numbers(column), missing)
        case "date":
            return DateReader(column, missing)
        case "category" | "boolean":
            return LevelReader(column, missing)
    return Reader(missing)
