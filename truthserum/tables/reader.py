"""One way in for every format."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from truthserum.cells import Cells, Notation
from truthserum.cells.words import key_of
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CELLS, MAX_ROWS, MAX_TABLE_CHARACTERS
from truthserum.tables.notation import with_notation
from truthserum.tables.options import Format, ReadOptions
from truthserum.tables.source import name_of, open_source
from truthserum.tables.table import Table

if TYPE_CHECKING:
    from truthserum.tables.partitions import Part

_MODULES: dict[Format, str] = {
    "csv": "delimited",
    "parquet": "parquet",
    "xlsx": "workbook",
    "jsonl": "json_lines",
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


def read_table(path: Path | str, options: ReadOptions = _DEFAULTS, *, expected: Sequence[str] = ()) -> Table:
    """A whole file of one row or more. `expected` are names that help to find its header."""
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
    table = _joined(batches)
    if Path(path).is_dir():
        table = replace(table, source=str(path), lines=np.arange(1, rows + 1))
    return with_notation(table, Notation(options.decimal, options.date_order))


def read_batches(
    path: Path | str, options: ReadOptions = _DEFAULTS, *, expected: Sequence[str] = ()
) -> Generator[Table]:
    """A file of any length, some rows at a time. The last batch has all of the reader's notices."""
    return _with_notation(_batches(path, options, expected), options)


def read_part(part: "Part", options: ReadOptions) -> Generator[Table]:
    """Some rows of a Parquet table, as `read_batches` gives them."""
    from truthserum.tables import partitions

    return _with_notation((_without_missing(batch, options) for batch in partitions.read(part)), options)


def _with_notation(batches: Generator[Table], options: ReadOptions) -> Generator[Table]:
    notation = Notation(options.decimal, options.date_order)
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
            yield _without_missing(batch, options)
    if not rows:
        raise InputError(f"There are no data rows in {name_of(path)}.")


def _of_file(path: Path | str, options: ReadOptions, expected: Sequence[str]) -> Generator[Table]:
    module = import_module(f"truthserum.tables.{_MODULES[options.format or format_of(path)]}")
    with open_source(path) as source:
        for batch in module.read(source, options, expected):
            yield replace(batch, source=source.name, notices=tuple(source.notices), folder=Path(path).parent)


def _of_folder(folder: Path) -> Generator[Table]:
    from truthserum.tables import partitions

    for file in partitions.files_of(folder):
        yield from partitions.read(file)


def _without_missing(batch: Table, options: ReadOptions) -> Table:
    missing = {key_of(word) for word in options.missing}
    return replace(batch, columns=[_blanked(cells, missing) for cells in batch.columns]) if missing else batch


def _blanked(cells: Cells, missing: set[str]) -> Cells:
    found = [isinstance(cell, str | int | float) and key_of(str(cell)) in missing for cell in cells.tolist()]
    if not any(found):
        return cells
    cells = cells.copy() if cells.dtype.kind == "T" else cells.astype(object)
    cells[found] = ""
    return cells


def _characters(cells: Cells) -> int:
    if cells.dtype.kind == "O":
        return sum(len(cell) for cell in cells.tolist() if isinstance(cell, str))
    return int(np.strings.str_len(cells).sum()) if cells.dtype.kind == "T" else 0


def _joined(batches: list[Table]) -> Table:
    """In JSON Lines a key may first appear late, so the last batch has the most columns."""
    last = batches[-1]
    columns = []
    for position in range(len(last.names)):
        parts = [
            batch.columns[position] if position < len(batch.names) else np.full(len(batch), None)
            for batch in batches
        ]
        alike = len({part.dtype for part in parts}) == 1
        columns.append(np.concatenate(parts if alike else [part.astype(object) for part in parts]))
    lines = np.concatenate([batch.lines for batch in batches if batch.lines is not None])
    return replace(last, columns=columns, lines=lines)
