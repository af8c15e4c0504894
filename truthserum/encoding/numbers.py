"""The number columns, which are read and standardised all together."""

import math
from collections.abc import Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.encoding.columns import LARGEST_FEATURE
from truthserum.encoding.readers import NO_NOTATION, NumberReader
from truthserum.encoding.rows import RowWarning, WarningsByRow, extreme_value
from truthserum.encoding.schema import NumberColumn
from truthserum.parsing import CellError, Cells, Notation
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.numbers import LARGEST
from truthserum.parsing.words import Markers

_JSON_NUMBERS = frozenset({int, float, NoneType})


class NumberCoder:
    """Its matrices are (rows, number columns), with NaN for a missing value."""

    def __init__(self, columns: Sequence[NumberColumn], missing: Sequence[str]) -> None:
        self.columns = columns
        self._readers = [NumberReader(column, missing) for column in columns]
        self._marked = Markers(missing).numbers
        self._percentages = [at for at, column in enumerate(columns) if column.unit == "%"]
        self._medians = np.array([column.median for column in columns])
        self._scales = np.array([column.scale for column in columns])
        bounds = np.array([column.bounds or (-np.inf, np.inf) for column in columns]).reshape(-1, 2)
        self._low, self._high = (bounds.T - self._medians) / self._scales
        self._ordinary = self._low.clip(min=-LARGEST_FEATURE), self._high.clip(max=LARGEST_FEATURE)
        self._missing = [
            RowWarning(column.name, "missing", f"No value: taken as the median, {column.median:.10g}.")
            for column in columns
        ]

    def read_json(self, cells: list[Any], rows: int, warned: WarningsByRow, faults: BadCells) -> Floats:
        """From the cells row by row."""
        width = len(self.columns)
        numbers = _bare_numbers(cells)
        unread: Sequence[int] = self._percentages
        if numbers is None:
            numbers, unread = np.empty(len(cells)), range(width)
        else:
            for marker in self._marked:
                numbers[numbers == marker] = np.nan
        numbers = numbers.reshape(rows, width)
        for position in unread:
            reader, own = self._readers[position], cells[position::width]
            refuse_nan(reader.column.name, own, faults)
            numbers[:, position] = _read_each(reader, own, NO_NOTATION, warned, faults)
        return numbers

    def read_columns(
        self, columns: Sequence[Cells], rows: int, notation: Notation, warned: WarningsByRow, faults: BadCells
    ) -> Floats:
        numbers = np.empty((rows, len(columns)))
        for position, (reader, cells) in enumerate(zip(self._readers, columns, strict=True)):
            found = reader.read_all(cells, notation)
            if found is None:
                found = _read_each(reader, cells.tolist(), notation, warned, faults)
            numbers[:, position] = found
        return numbers

    def standardise(self, numbers: Floats, warned: WarningsByRow) -> tuple[Floats, Sequence[int]]:
        """The features, and the rows that hold no number at all. It overwrites `numbers`."""
        if not self.columns:
            return numbers, range(len(numbers))
        numbers -= self._medians
        numbers /= self._scales
        if ((numbers >= self._ordinary[0]) & (numbers <= self._ordinary[1])).all():
            return numbers, ()
        missing = np.isnan(numbers)
        for row, position in np.argwhere(missing).tolist():
            warned[row].append(self._missing[position])
        for row, position in np.argwhere((numbers < self._low) | (numbers > self._high)).tolist():
            warned[row].append(extreme_value(self.columns[position].name))
        features = np.where(missing, 0, numbers.clip(-LARGEST_FEATURE, LARGEST_FEATURE))
        return features, np.flatnonzero(missing.all(axis=1)).tolist()


def refuse_nan(name: str, cells: Sequence[Any], faults: BadCells) -> None:
    for row, cell in enumerate(cells):
        if isinstance(cell, float) and math.isnan(cell):
            faults.bad_cell(row, name, cell, CellError("is not a number"), "send null for a missing value")


def _bare_numbers(cells: list[Any]) -> Floats | None:
    """All at once, if each cell is None or a number within range."""
    if _JSON_NUMBERS.issuperset(map(type, cells)):
        with suppress(OverflowError):
            numbers = np.fromiter(cells, np.float64, len(cells))
            in_range = np.abs(numbers) <= LARGEST
            if in_range.all() or all(cells[at] is None for at in np.flatnonzero(~in_range).tolist()):
                return numbers
    return None


def _read_each(
    reader: NumberReader, cells: list[Any], notation: Notation, warned: WarningsByRow, faults: BadCells
) -> Floats:
    name = reader.column.name
    numbers = [0.0] * len(cells)
    for row, cell in enumerate(cells):
        try:
            number = numbers[row] = reader.read(cell, notation)
        except CellError as error:
            faults.bad_cell(row, name, cell, error)
            continue
        if not math.isnan(number) and (ambiguity := reader.ambiguity(cell, notation)):
            warned[row].append(RowWarning(name, "unseen", ambiguity))
    return np.array(numbers)
