"""Data frames of pandas or polars, used without importing either."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from truthserum.errors import InputError
from truthserum.parsing import Cells, listed
from truthserum.tables.table import Table, numbered


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def table_of(frame: Any, names: Sequence[str] | None = None) -> Table:
    """Under `names`, if given. Columns that pandas has merely numbered are taken to have no names."""
    own = list(frame.columns)
    if repeated := [name for name in dict.fromkeys(own) if own.count(name) > 1]:
        raise InputError(f"The data frame has more than one column named {listed(repeated)}: rename them.")
    if names is None:
        names = list(map(numbered, range(len(own))) if own == list(range(len(own))) else map(str, own))
    columns = dict(zip(names, (frame[name] for name in own), strict=True))
    table = Table.from_columns({name: _cells(column) for name, column in columns.items()})
    declared = frozenset(name for name, column in columns.items() if str(column.dtype) == "category")
    return replace(table, categorical=declared, source="the data frame")


def frame_like(frame: Any, columns: Mapping[str, Sequence[Any]]) -> Any:
    """A frame of the same library, and with the same index if it has one."""
    return type(frame)(columns, index=frame.index) if hasattr(frame, "index") else type(frame)(columns)


def _cells(column: Any) -> Cells:
    """pandas has several kinds of missing value, and a table has two: NaN among floats, else None."""
    cells = np.asarray(column)
    if cells.dtype == object and hasattr(column, "isna"):
        return np.where(column.isna(), np.array(None), cells)
    return cells


def rows_of(frame: Any) -> list[dict[str, Any]]:
    """One dict for each row, of plain Python cells."""
    table = table_of(frame)
    columns = (column.tolist() for column in table.columns)
    return [dict(zip(table.names, cells, strict=True)) for cells in zip(*columns, strict=True)]
