"""From records to tables of a bounded size, under distinct names."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from truthserum.errors import LimitError
from truthserum.limits import MAX_COLUMNS
from truthserum.parsing.words import spelling_of
from truthserum.tables.formulas import unescaped
from truthserum.tables.source import TableSource
from truthserum.tables.table import Table, as_cells, numbered

Record = tuple[int, list[Any]]
"""A line number, and that line's trimmed cells, of which a blank one is ""."""

_BATCH_ROWS = 10_000
_BATCH_CELLS = 500_000
_BATCH_CHARACTERS = 20_000_000


def table_of(names: list[str], batch: list[Record]) -> Table:
    """From rows of Python values."""
    columns = [as_cells([cells[position] for _, cells in batch]) for position in range(len(names))]
    return Table(names, columns, np.array([line for line, _ in batch]))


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


def check_width(width: int, source: TableSource) -> None:
    if width > MAX_COLUMNS:
        raise LimitError(f"There are {width:,} columns in {source.name}; the limit is {MAX_COLUMNS:,}.")
