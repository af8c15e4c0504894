"""Rows in, arrays out, by the stored schema alone. Training, `predict` and the server share it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from types import MappingProxyType
from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.encoding.columns import (
    CellCoder,
    Coder,
    FeatureCoder,
    ImageCoder,
    PassedCoder,
    StatedCoder,
    coder_for,
)
from truthserum.encoding.number_levels import NumberLevels
from truthserum.encoding.numbers import NumberCoder, refuse_nan
from truthserum.encoding.readers import NO_NOTATION
from truthserum.encoding.rows import REFERRING_CODES, Encoded, RowWarning, WarningsByRow
from truthserum.encoding.schema import NumberColumn, PassedColumn, Schema
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_REQUEST_PIXELS
from truthserum.parsing import CellError, Cells, Notation, listed, shown
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.companions import STATED
from truthserum.parsing.images import as_path, count_pixels
from truthserum.parsing.words import match_names, nearest_name
from truthserum.tables import Table
from truthserum.tables.joining import with_blank_columns
from truthserum.tables.nested import cells_at, unnested

_NO_FILES: Mapping[str, bytes] = MappingProxyType({})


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
        self._number_coder = NumberCoder(self._numbers, schema.missing)
        self._levels: NumberLevels | None = None
        # Where every column is a tick box, a row with no tick is an ordinary row.
        self._only_ticks = all(column.kind == "category" and column.tick for column in schema.columns)
        self.coders = [
            coder_for(column, schema, files)
            for column in schema.columns
            if not isinstance(column, NumberColumn | PassedColumn)
        ]
        self.coders += [
            PassedCoder(column, schema) for column in schema.columns if column.name in schema.passed
        ]
        stated = [
            StatedCoder(column.name, part)
            for column in schema.columns
            if column.kind == "vote"
            for part in column.stated
        ]
        self.coders += stated
        self._optional = dict.fromkeys([*schema.outside_voters, *(coder.name for coder in stated)])
        self._passed = {form: schema.passed_as(form) for form in ("number", "word")}
        self.features = [Feature(column.name, numeric=True) for column in self._numbers]
        self.spans = {column.name: slice(at, at + 1) for at, column in enumerate(self._numbers)}
        for coder in self.coders:
            if isinstance(coder, FeatureCoder):
                self.spans[coder.name] = slice(len(self.features), len(self.features) + coder.width)
                self.features += [Feature(coder.name, coder.numeric)] * coder.width
        self._names = list(dict.fromkeys([*schema.names, *self._optional]))
        self._voters = {name: position for position, name in enumerate(schema.outside_voters)}
        self._pick_numbers = _picker([column.name for column in self._numbers])

    def with_levels(self, features: Mapping[int, Floats]) -> "Encoder":
        """This encoder for a panel that looks up these values of some features."""
        encoder = copy(self)
        encoder._levels = NumberLevels(self._numbers, features) if features else None
        return encoder

    def encode_rows(self, rows: Sequence[Mapping[str, Any]]) -> Encoded:
        """Rows from JSON. None is missing; NaN is refused, and so is a row that lacks a needed column."""
        faults = BadCells()
        warned: WarningsByRow = defaultdict(list)
        try:
            numbers, others = self._pick(rows)
        except KeyError:
            numbers, others = self._pick(self._respelt(rows, warned, faults))
        for coder, cells in zip(self.coders, others, strict=True):
            if float in set(map(type, cells)):
                refuse_nan(coder.name, cells, faults)
            if isinstance(coder, ImageCoder):
                _check_pixels(coder.name, cells)
        matrix = self._number_coder.read_json(numbers, len(rows), warned, faults)
        return self._encode(matrix, others, [NO_NOTATION] * len(others), warned, faults)

    def encode_table(self, table: Table) -> Encoded:
        """Rows from a file or from memory, where NaN is missing too. Only here may an image be a path."""
        given = unnested(table, self._names)
        table = self.completed(given)
        found = self.positions_in(table)
        _check_earlier_rows(self.schema, table)
        faults = BadCells(table.place)
        warned: WarningsByRow = defaultdict(list)
        if absent := self._absent(table.names[len(given.names) :]):
            warned.update((row, [absent]) for row in range(len(table)))
        columns = [table.columns[found[column.name]] for column in self._numbers]
        numbers = self._number_coder.read_columns(columns, len(table), table.notation, warned, faults)
        others = [_table_cells(coder, table, found[coder.name]) for coder in self.coders]
        notations = [table.notation_at(found[coder.name]) for coder in self.coders]
        return self._encode(numbers, others, notations, warned, faults)

    def completed(self, table: Table) -> Table:
        """With a column for each path that the model reads, and blanks for some voters that it lacks."""
        table = unnested(table, self._names)
        has_a_voter = match_names(list(self._voters), table.names)
        return with_blank_columns(table, list(self._optional)) if has_a_voter else table

    def positions_in(self, table: Table) -> dict[str, int]:
        """Where each column of the training table is. Raises InputError if one that is used is absent."""
        schema = self.schema
        trained = [*self._names, *(column.name for column in schema.left_out), *filter(None, [schema.target])]
        return table.positions(trained, optional=schema.target, needed=schema.names)

    def _pick(self, rows: Sequence[Mapping[str, Any]]) -> tuple[list[Any], list[list[Any]]]:
        numbers = list(chain.from_iterable(map(self._pick_numbers, rows)))
        return numbers, [[row[coder.name] for row in rows] for coder in self.coders]

    def _respelt(
        self, rows: Sequence[Mapping[str, Any]], warned: WarningsByRow, faults: BadCells
    ) -> list[dict[str, Any]]:
        """The rows under the schema's own spelling of each name."""
        respelt = []
        keys: list[str] | None = None
        for position, row in enumerate(rows):
            if list(row) != keys:
                keys, found = list(row), match_names(self._names, row)
                lacking = [name for name in self._names if name not in found]
            cells = {name: row[key] for name, key in found.items()} | cells_at(row, lacking)
            for name in lacking:
                if name not in cells and name not in self._optional:
                    near = nearest_name(name, [key for key in keys[:200] if key not in found])
                    hint = f"it has {shown(near)}" if near else "send null for a missing value"
                    faults.add(position, name, f"Row {position} has no column {shown(name)}: {hint}.")
            if absent := self._absent([name for name in lacking if name not in cells]):
                warned[position].append(absent)
            respelt.append(self._optional | cells)
        faults.check()
        return respelt

    def _absent(self, names: Sequence[str]) -> RowWarning | None:
        """One warning for all of a row's absent voters, since in a crowd most are."""
        if not (voters := [name for name in names if name in self._voters]):
            return None
        return RowWarning(voters[0], "missing", f"A voter with no column abstains: {listed(voters, 5)}.")

    def _encode(
        self,
        numbers: Floats,
        others: Sequence[Cells | list[Any]],
        notations: Sequence[Notation],
        warned: WarningsByRow,
        faults: BadCells,
    ) -> Encoded:
        rows = len(numbers)
        features = np.zeros((rows, len(self.features)), dtype=np.float32)
        votes = np.empty((rows, len(self._voters)), dtype=np.int64)
        stated = {part: np.full(votes.shape, np.nan) for part in STATED}
        own_cells = {}
        passed = {
            "number": np.empty((rows, len(self._passed["number"]))),
            "word": np.empty((rows, len(self._passed["word"])), dtype=object),
        }

        if self._levels is not None:
            self._levels.restore(numbers, warned)
        features[:, : len(self._numbers)], empty = self._number_coder.standardise(numbers, warned)

        for coder, cells, notation in zip(self.coders, others, notations, strict=True):
            values = _read(
                coder, cells if isinstance(cells, list) else cells.tolist(), notation, warned, faults
            )
            if len(values) < rows:
                continue
            if empty:
                empty = [row for row in empty if coder.is_empty(values[row], warned.get(row, ()))]
            if isinstance(coder, FeatureCoder):
                coder.fill(features[:, self.spans[coder.name]], values)
            elif isinstance(coder, CellCoder):
                own_cells[coder.name] = values
            elif isinstance(coder, PassedCoder):
                passed[coder.form][:, self._passed[coder.form].index(coder.name)] = values
            elif isinstance(coder, StatedCoder):
                stated[coder.part][:, self._voters[coder.voter]] = values
            else:
                votes[:, self._voters[coder.name]] = values
        faults.check()

        unfamiliar = np.zeros(rows, dtype=np.bool_)
        for row in () if self._only_ticks else empty:
            unfamiliar[row] = True
            if row not in warned:
                warned[row].append(RowWarning(self._names[0], "missing", "No column of the row has a value."))
        warnings: list[tuple[RowWarning, ...]] = [()] * rows
        for row, found in warned.items():
            warnings[row] = tuple(found)
            if any(
                warning.code in REFERRING_CODES or warning.column in self.schema.decisive for warning in found
            ):
                unfamiliar[row] = True
        return Encoded(
            features=features,
            votes=votes,
            vote_probability=stated["probability"],
            vote_agreement=stated["agreement"],
            cells=own_cells,
            numbers=passed["number"],
            words=passed["word"],
            warnings=warnings,
            unfamiliar=unfamiliar,
        )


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


def _check_earlier_rows(schema: Schema, table: Table) -> None:
    """Until a streamed file shows its own notation it is read by training's, which may turn out wrong."""
    notation, flag = table.notation, None
    if notation.assumed_date_order and (order := notation.date_order):
        orders = {column.order or "dmy" for column in schema.columns if column.kind == "date"}
        flag = f"--date-order {order}" if orders - {order} else flag
    if notation.assumed_decimal and (mark := notation.decimal):
        marks = {column.decimal or "." for column in schema.columns if column.kind == "number"}
        flag = f"--decimal {'comma' if mark == ',' else 'point'}" if marks - {mark} else flag
    if flag:
        raise InputError(
            f"Only its later rows show that {table.source} writes dates or numbers otherwise than the "
            f"training file, so the earlier ones would be misread: pass {flag}."
        )


def _table_cells(coder: Coder, table: Table, position: int) -> Cells | list[Any]:
    cells = table.columns[position]
    return (
        [as_path(cell, table.folder) for cell in cells.tolist()] if isinstance(coder, ImageCoder) else cells
    )


def _check_pixels(name: str, cells: Sequence[Any]) -> None:
    if sum(map(count_pixels, cells)) > MAX_REQUEST_PIXELS:
        raise LimitError(
            f"The images in column {shown(name)} have over {MAX_REQUEST_PIXELS:,} pixels, "
            "the limit for a request: scale them down, or send it in parts."
        )
