"""Columns within columns, named by their paths: `grade.verdict`, `judges.0.vote` or `votes.*`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

import numpy as np

from truthserum.errors import LimitError
from truthserum.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from truthserum.parsing import Cells, shown
from truthserum.tables.table import Table, as_cells


def is_pattern(name: str) -> bool:
    return not {"*", "?", "["}.isdisjoint(name)


def unnested(table: Table, paths: Iterable[str], *, lists_as_rows: bool = False) -> Table:
    """The table in which each object that lies on one of these paths has become a column for each key.

    A list's keys are its positions, from 0. With `lists_as_rows`, a list whose position the path leaves
    out becomes a row for each of its entries.
    """
    for path in paths:
        steps = path.split(".")
        if len(steps) == 1 or table.find(path):
            continue
        for depth, step in enumerate(steps[1:], 1):
            parent = ".".join(steps[:depth])
            as_rows = lists_as_rows and not (step.isdigit() or is_pattern(step))
            for name in [name for name in table.names if name == parent or fnmatchcase(name, parent)]:
                table = _opened(with_lists_as_rows(table, [name]) if as_rows else table, name)
    return table


def cells_at(row: Mapping[str, Any], paths: Iterable[str]) -> dict[str, Any]:
    """The cells that `unnested` would give this row, for those of the paths that it has."""
    found = {}
    for path in paths:
        if path in row:
            found[path] = row[path]
        for key in (path[:at] for at, character in enumerate(path) if character == "." and path[:at] in row):
            for cell in cells_at(_fields(_parsed(row[key])), [path[len(key) + 1 :]]).values():
                found[path] = cell
    return found


def list_lengths(cells: Cells) -> list[int]:
    """0 for a cell that is no list."""
    return [len(cell) if isinstance(cell, list) else 0 for cell in _all_parsed(cells)]


def with_lists_as_rows(table: Table, names: Sequence[str]) -> Table:
    """A row for each entry of the lists in these columns, which are equally long. An empty list is blank."""
    lengths = list_lengths(table.column(names[0]))
    if not any(lengths):
        return table
    repeats = np.maximum(lengths, 1)
    _check_size(int(repeats.sum()), len(table.names), names[0])
    longer = table.take(np.arange(len(table)).repeat(repeats))
    for name in names:
        lists = (
            cell or [None] if isinstance(cell, list) else [cell] for cell in _all_parsed(table.column(name))
        )
        longer.columns[table.names.index(name)] = as_cells(list(chain.from_iterable(lists)))
    return longer


def _opened(table: Table, name: str) -> Table:
    rows = list(map(_fields, _all_parsed(table.column(name))))
    keys = [key for key in dict.fromkeys(chain.from_iterable(rows)) if f"{name}.{key}" not in table.names]
    if not keys:
        return table
    _check_size(len(table), len(table.names) + len(keys), name)
    at, names, columns = table.names.index(name), list(table.names), list(table.columns)
    names[at : at + 1] = [f"{name}.{key}" for key in keys]
    columns[at : at + 1] = [as_cells([row.get(key) for row in rows]) for key in keys]
    return replace(table, names=names, columns=columns)


def _fields(cell: Any) -> dict[str, Any]:
    if isinstance(cell, list):
        return {str(position): entry for position, entry in enumerate(cell)}
    return {str(key): value for key, value in cell.items()} if isinstance(cell, dict) else {}


def _all_parsed(cells: Cells) -> list[Any]:
    return list(map(_parsed, cells.tolist()))


def _parsed(cell: Any) -> Any:
    """A CSV export keeps nested data as JSON in one cell, and pandas keeps a list as an array."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def _check_size(rows: int, columns: int, name: str) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise LimitError(
            f"What is nested in {shown(name)} comes to {rows:,} rows of {columns:,} columns; the limits are "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )
