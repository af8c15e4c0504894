"""One way in for every format."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CELLS, MAX_ROWS, MAX_TABLE_CHARACTERS
from truthserum.parsing import Cells
from truthserum.parsing.words import Markers
from truthserum.tables.joining import joined
from truthserum.tables.notation import with_notation
from truthserum.tables.options import NEW_WORKBOOK_START, OLD_WORKBOOK_START, Format, ReadOptions
from truthserum.tables.source import TableSource, name_of, open_source
from truthserum.tables.table import Table

if TYPE_CHECKING:
    from truthserum.tables.partitions import Part

_MODULES: dict[Format, str] = {
    "csv": "delimited",
    "parquet": "parquet",
    "xlsx": "workbooks",
    "jsonl": "json_records",
    "arff": "arff",
}
_SUFFIXES: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".arff": "arff",
}
_DEFAULTS = ReadOptions()


def format_of(path: Path | str) -> Format:
    """By the name's ending. Delimited text goes under too many endings to list."""
    return _SUFFIXES.get(Path(str(path).lower().removesuffix(".gz")).suffix, "csv")


def read_table(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    *,
    expected: Sequence[str] = (),
    blank_rows: bool = False,
) -> Table:
    """A whole file of one row or more. `expected` are names that help to find its header.

    A row whose cells are all blank teaches nothing, so it is kept only with `blank_rows`.
    """
    batches: list[Table] = []
    rows = characters = 0
    with closing(_batches(path, options, expected)) as reader:
        for batch in reader:
            batches.append(batch)
            rows += len(batch)
            characters += sum(map(_characters, batch.columns))
            sizes = (
                (rows, MAX_ROWS, "rows"),
                (rows * len(batch.names), MAX_CELLS, "cells"),
                (characters, MAX_TABLE_CHARACTERS, "characters"),
            )
            for size, limit, unit in sizes:
                if size > limit:
                    raise LimitError(
                        f"There are over {limit:,} {unit} in {name_of(path)}, the limit: use a sample."
                    )
    table = joined(batches)
    if Path(path).is_dir():
        table = replace(table, source=str(path), lines=np.arange(1, rows + 1))
    return with_notation(table if blank_rows else _without_blank_rows(table), options.notation)


def read_batches(
    path: Path | str, options: ReadOptions = _DEFAULTS, *, expected: Sequence[str] = ()
) -> Generator[Table]:
    """A file of any length, some rows at a time. The last batch has all of the reader's notices."""
    return _with_notation(_batches(path, options, expected), options)


def read_part(part: "Part", options: ReadOptions) -> Generator[Table]:
    """Some rows of a Parquet table, as `read_batches` gives them."""
    from truthserum.tables import partitions

    return _with_notation((without_missing(batch, options) for batch in partitions.read(part)), options)


def _with_notation(batches: Generator[Table], options: ReadOptions) -> Generator[Table]:
    notation = options.notation
    with closing(batches):
        for batch in batches:
            table = with_notation(batch, notation)
            notation = table.notation
            yield table


def _batches(path: Path | str, options: ReadOptions, expected: Sequence[str]) -> Generator[Table]:
    rows = 0
    with closing(
        _of_folder(Path(path)) if Path(path).is_dir() else _of_file(path, options, expected)
    ) as batches:
        for batch in filter(len, batches):
            rows += len(batch)
            yield without_missing(batch, options)
    if not rows:
        raise InputError(f"There are no data rows in {name_of(path)}.")


def _of_file(path: Path | str, options: ReadOptions, expected: Sequence[str]) -> Generator[Table]:
    with open_source(path) as source:
        module = import_module(f"truthserum.tables.{_MODULES[options.format or _format_of(path, source)]}")
        for batch in module.read(source, options, expected):
            yield replace(batch, source=source.name, notices=tuple(source.notices), folder=Path(path).parent)


def _format_of(path: Path | str, source: TableSource) -> Format:
    """Programs give the ending .xls to workbooks of both kinds, and to text."""
    is_xls = str(path).lower().removesuffix(".gz").endswith(".xls")
    is_workbook = is_xls and source.start().startswith((OLD_WORKBOOK_START, NEW_WORKBOOK_START))
    return "xlsx" if is_workbook else format_of(path)


def _of_folder(folder: Path) -> Generator[Table]:
    from truthserum.tables import partitions

    for file in partitions.files_of(folder):
        yield from partitions.read(file)


def without_missing(batch: Table, options: ReadOptions) -> Table:
    if not options.missing:
        return batch
    markers = Markers(options.missing)
    columns = [_blanked(cells, markers) for cells in batch.columns]
    return replace(batch, columns=columns, missing=options.missing)


def _blanked(cells: Cells, markers: Markers) -> Cells:
    if cells.dtype.kind in "fiu":
        found = np.isin(cells, markers.numbers).tolist()
    else:
        is_marked = cache(markers.__contains__)
        found = [is_marked(cell) if isinstance(cell, str) else cell in markers for cell in cells.tolist()]
    if not any(found):
        return cells
    cells = cells.copy() if cells.dtype.kind == "T" else cells.astype(object)
    cells[found] = ""
    return cells


def _characters(cells: Cells) -> int:
    if cells.dtype.kind == "O":
        return sum(len(cell) for cell in cells.tolist() if isinstance(cell, str))
    return int(np.strings.str_len(cells).sum()) if cells.dtype.kind == "T" else 0


def _without_blank_rows(table: Table) -> Table:
    blank = np.arange(len(table))
    for cells in table.columns:
        blank = blank[[cell is None or cell == "" or cell != cell for cell in cells[blank].tolist()]]
        if not len(blank):
            return table
    if len(blank) == len(table):
        raise InputError(f"There are no data rows in {table.source}.")
    others = f", like {len(blank) - 1:,} more" * (len(blank) > 1)
    notice = f"{table.place(blank[0])} has no values and is skipped{others}."
    kept = table.take(np.setdiff1d(np.arange(len(table)), blank))
    return replace(kept, notices=(*table.notices, notice))
