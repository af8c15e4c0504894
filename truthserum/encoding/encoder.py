"""Rows in, arrays out, by the stored schema alone. Training, `predict` and the server share it."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from types import MappingProxyType, NoneType
from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.encoding.columns import (
    BOUND,
    CellCoder,
    Coder,
    FeatureCoder,
    ImageCoder,
    PassedCoder,
    coder_for,
)
from truthserum.encoding.readers import NO_NOTATION, NumberReader
from truthserum.encoding.rows import Encoded, RowWarning
from truthserum.encoding.schema import NumberColumn, PassedColumn, Schema
from truthserum.errors import LimitError
from truthserum.limits import MAX_REQUEST_PIXELS
from truthserum.parsing import CellError, Cells, Notation, shown
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.images import as_path, count_pixels
from truthserum.parsing.numbers import LARGEST
from truthserum.parsing.words import Markers, match_names, nearest_name
from truthserum.tables import Table

_NO_FILES: Mapping[str, bytes] = MappingProxyType({})
_JSON_NUMBERS = frozenset({int, float, NoneType})
_Warned = defaultdict[int, list[RowWarning]]


@dataclass(frozen=True)
class Feature:
    """One column of `Encoded.features`. A numeric one is standardised; any other is 0 or 1."""

    column: str
    numeric: bool


class Encoder:
    """Numbers come first among the features, then the other columns in the schema's order."""

    def __init__(self, schema: Schema, files: Mapping[str, bytes] = _NO_FILES) -> None:
        self.schema = schema
        self._numbers = [column for column in schema.columns if isinstance(column, NumberColumn)]
        self._readers = [NumberReader(column, schema.missing) for column in self._numbers]
        self._marked = Markers(schema.missing).numbers
        self._percentages = [at for at, column in enumerate(self._numbers) if column.unit == "%"]
        self._medians = np.array([column.median for column in self._numbers])
        self._scales = np.array([column.scale for column in self._numbers])
        self._missing = [
            RowWarning(column.name, "missing", f"No value: taken as the median, {column.median:.10g}.")
            for column in self._numbers
        ]
        self.coders = [
            coder_for(column, schema, files)
            for column in schema.columns
            if not isinstance(column, NumberColumn | PassedColumn)
        ]
        self.coders += [
            PassedCoder(column, schema) for column in schema.columns if column.name in schema.passed
        ]
        self._passed = {form: schema.passed_as(form) for form in ("number", "word")}
        self.features = [Feature(column.name, numeric=True) for column in self._numbers]
        self.spans = {column.name: slice(at, at + 1) for at, column in enumerate(self._numbers)}
        for coder in self.coders:
            if isinstance(coder, FeatureCoder):
                self.spans[coder.name] = slice(len(self.features), len(self.features) + coder.width)
                self.features += [Feature(coder.name, coder.numeric)] * coder.width
        self._names = schema.names
        self._voters = {name: position for position, name in enumerate(schema.outside_voters)}
        self._pick_numbers = _picker([column.name for column in self._numbers])

    def encode_rows(self, rows: Sequence[Mapping[str, Any]]) -> Encoded:
        """Rows from JSON. None is missing; NaN is refused, and so is a row that lacks a column."""
        faults = BadCells()
        try:
            numbers, others = self._pick(rows)
        except KeyError:
            numbers, others = self._pick(self._respelt(rows, faults))
        for coder, cells in zip(self.coders, others, strict=True):
            if float in set(map(type, cells)):
                _refuse_nan(coder.name, cells, faults)
            if isinstance(coder, ImageCoder):
                _check_pixels(coder.name, cells)
        warned: _Warned = defaultdict(list)
        matrix = self._json_numbers(numbers, len(rows), warned, faults)
        return self._encode(matrix, others, [NO_NOTATION] * len(others), warned, faults)

    def encode_table(self, table: Table) -> Encoded:
        """Rows from a file or from memory, where NaN is missing too. Only here may an image be a path."""
        found = self.positions_in(table)
        faults = BadCells(table.place)
        numbers = np.empty((len(table), len(self._numbers)))
        warned: _Warned = defaultdict(list)
        for position, reader in enumerate(self._readers):
            cells = table.columns[found[reader.column.name]]
            column = reader.read_all(cells, table.notation)
            if column is None:
                column = _read_numbers(reader, cells.tolist(), table.notation, warned, faults)
            numbers[:, position] = column
        others = [_table_cells(coder, table, found[coder.name]) for coder in self.coders]
        notations = [table.notation_at(found[coder.name]) for coder in self.coders]
        return self._encode(numbers, others, notations, warned, faults)

    def positions_in(self, table: Table) -> dict[str, int]:
        """Where each column of the training table is. Raises InputError if one that is used is absent."""
        schema = self.schema
        trained = [*self._names, *(column.name for column in schema.left_out), *filter(None, [schema.target])]
        return table.positions(trained, optional=schema.target, needed=self._names)

    def _pick(self, rows: Sequence[Mapping[str, Any]]) -> tuple[list[Any], list[list[Any]]]:
        numbers = list(chain.from_iterable(map(self._pick_numbers, rows)))
        return numbers, [[row[coder.name] for row in rows] for coder in self.coders]

    def _respelt(self, rows: Sequence[Mapping[str, Any]], faults: BadCells) -> list[dict[str, Any]]:
        """The rows under the schema's own spelling of each name."""
        respelt = []
        keys: list[str] | None = None
        for position, row in enumerate(rows):
            if list(row) != keys:
                keys, found = list(row), match_names(self._names, row)
            for name in self._names:
                if name not in found:
                    near = nearest_name(name, [key for key in keys[:200] if key not in found])
                    hint = f"it has {shown(near)}" if near else "send null for a missing value"
                    faults.add(position, name, f"Row {position} has no column {shown(name)}: {hint}.")
            respelt.append({name: row[key] for name, key in found.items()})
        faults.check()
        return respelt

    def _json_numbers(self, cells: list[Any], rows: int, warned: _Warned, faults: BadCells) -> Floats:
        """(rows, number columns), from the cells row by row."""
        width = len(self._numbers)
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
            _refuse_nan(reader.column.name, own, faults)
            numbers[:, position] = _read_numbers(reader, own, NO_NOTATION, warned, faults)
        return numbers

    def _encode(
        self,
        numbers: Floats,
        others: Sequence[Cells | list[Any]],
        notations: Sequence[Notation],
        warned: _Warned,
        faults: BadCells,
    ) -> Encoded:
        rows = len(numbers)
        features = np.zeros((rows, len(self.features)), dtype=np.float32)
        votes = np.empty((rows, len(self._voters)), dtype=np.int64)
        own_cells = {}
        passed = {
            "number": np.empty((rows, len(self._passed["number"]))),
            "word": np.empty((rows, len(self._passed["word"])), dtype=object),
        }

        numbers -= self._medians
        numbers /= self._scales
        if not (np.abs(numbers) <= BOUND).all():
            missing = np.isnan(numbers)
            for row, position in np.argwhere(missing).tolist():
                warned[row].append(self._missing[position])
            numbers = np.where(missing, 0, numbers.clip(-BOUND, BOUND))
        features[:, : len(self._numbers)] = numbers

        for coder, cells, notation in zip(self.coders, others, notations, strict=True):
            values = _read(
                coder, cells if isinstance(cells, list) else cells.tolist(), notation, warned, faults
            )
            if len(values) < rows:
                continue
            if isinstance(coder, FeatureCoder):
                coder.fill(features[:, self.spans[coder.name]], values)
            elif isinstance(coder, CellCoder):
                own_cells[coder.name] = values
            elif isinstance(coder, PassedCoder):
                passed[coder.form][:, self._passed[coder.form].index(coder.name)] = values
            else:
                votes[:, self._voters[coder.name]] = values
        faults.check()

        warnings: list[tuple[RowWarning, ...]] = [()] * rows
        for row, found in warned.items():
            warnings[row] = tuple(found)
        return Encoded(features, votes, own_cells, passed["number"], passed["word"], warnings)


def _picker(names: Sequence[str]) -> Callable[[Mapping[str, Any]], Sequence[Any]]:
    # itemgetter gives a tuple only for two names or more.
    return itemgetter(*names) if len(names) > 1 else lambda row: [row[name] for name in names]


def _read(
    coder: Coder,
    cells: list[Any],
    notation: Notation,
    warned: Mapping[int, list[RowWarning]],
    faults: BadCells,
) -> list[Any]:
    """One value for each good cell."""
    values = []
    known: dict[str, tuple[Any, RowWarning | None]] = {}
    for row, cell in enumerate(cells):
        try:
            if type(cell) is not str:
                value, warning = coder.read(cell, notation)
            elif cell in known:
                value, warning = known[cell]
            else:
                value, warning = known[cell] = coder.read(cell, notation)
        except CellError as error:
            faults.bad_cell(row, coder.name, cell, error)
            continue
        values.append(value)
        if warning is not None:
            warned[row].append(warning)
    return values


def _table_cells(coder: Coder, table: Table, position: int) -> Cells | list[Any]:
    cells = table.columns[position]
    return (
        [as_path(cell, table.folder) for cell in cells.tolist()] if isinstance(coder, ImageCoder) else cells
    )


def _refuse_nan(name: str, cells: Sequence[Any], faults: BadCells) -> None:
    for row, cell in enumerate(cells):
        if isinstance(cell, float) and math.isnan(cell):
            faults.bad_cell(row, name, cell, CellError("is not a number"), "send null for a missing value")


def _check_pixels(name: str, cells: Sequence[Any]) -> None:
    if sum(map(count_pixels, cells)) > MAX_REQUEST_PIXELS:
        raise LimitError(
            f"The images in column {shown(name)} have over {MAX_REQUEST_PIXELS:,} pixels, "
            "the limit for a request: scale them down, or send it in parts."
        )


def _bare_numbers(cells: list[Any]) -> Floats | None:
    """All at once, if each cell is None or a number within range."""
    if _JSON_NUMBERS.issuperset(map(type, cells)):
        with suppress(OverflowError):
            numbers = np.fromiter(cells, np.float64, len(cells))
            in_range = np.abs(numbers) <= LARGEST
            if in_range.all() or all(cells[at] is None for at in np.flatnonzero(~in_range).tolist()):
                return numbers
    return None


def _read_numbers(
    reader: NumberReader, cells: list[Any], notation: Notation, warned: _Warned, faults: BadCells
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
