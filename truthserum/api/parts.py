"""A file's rows in parts for a server, kept on disk so that all can be checked before any is recorded."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import orjson

from truthserum.arrays import in_chunks
from truthserum.encoding.outline import SchemaOutline
from truthserum.parsing import CellError
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.dates import date_text, read_date
from truthserum.parsing.images import as_path, file_text
from truthserum.parsing.words import text_of
from truthserum.tables import Table
from truthserum.tables.nested import unnested

_JSON_TYPES = frozenset({bool, list, dict})


@dataclass(frozen=True)
class RowBatch:
    """Some rows with all of their columns. `start` counts the rows before them, and `places` names each."""

    start: int
    rows: list[dict[str, Any]]
    places: list[str]

    def halves(self) -> tuple["RowBatch", "RowBatch"]:
        half = len(self.rows) // 2
        return (
            RowBatch(self.start, self.rows[:half], self.places[:half]),
            RowBatch(self.start + half, self.rows[half:], self.places[half:]),
        )


class Spool:
    """`digest` stands for the content. `heading` has no rows, but the whole file's notation and notices."""

    def __init__(self, tables: Iterable[Table], outline: SchemaOutline, file: IO[bytes], rows: int) -> None:
        self._file, self._images = file, list[str]()
        digest, start = sha256(), 0
        for given in tables:
            table = unnested(given, outline.names)
            found = outline.positions_in(table)
            if not table.has_header:
                named = {position: name for name, position in found.items()}
                table = replace(table, names=[named.get(*column) for column in enumerate(table.names)])
            images = [one.name for one in outline.columns if one.kind == "image" and one.name in found]
            self._images, self.heading = [table.names[found[name]] for name in images], table.take(slice(0))
            for chunk in in_chunks(len(table), rows):
                part = _part_of(table.take(chunk), start)
                digest.update(orjson.dumps(self.rows_to_send(part), default=str))
                file.write(orjson.dumps(part, default=str, option=orjson.OPT_APPEND_NEWLINE))
                start += len(part.rows)
        self.digest = digest.hexdigest()

    def __iter__(self) -> Iterator[RowBatch]:
        self._file.seek(0)
        return (RowBatch(**orjson.loads(line)) for line in self._file)

    def rows_to_send(self, part: RowBatch) -> list[dict[str, Any]]:
        """With the content of each image in place of its path."""
        rows, faults = list(map(dict, part.rows)), BadCells(part.places.__getitem__)
        for name in self._images:
            for position, row in enumerate(rows):
                if isinstance(path := as_path(row.get(name), self.heading.folder), Path):
                    try:
                        row[name] = file_text(path)
                    except CellError as error:
                        faults.bad_cell(position, name, path, error)
        faults.check()
        return rows


def _part_of(table: Table, start: int) -> RowBatch:
    columns = []
    for name, column in zip(table.names, table.columns, strict=True):
        cells = column.tolist()
        if pattern := table.date_patterns.get(name):
            cells = _in_iso(cells, pattern)
        columns.append(map(_as_json, cells))
    rows = [dict(zip(table.names, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return RowBatch(start, rows, list(map(table.place, range(len(table)))))


def _in_iso(cells: Sequence[Any], pattern: str) -> list[Any]:
    """A cell that is no date stays, for the server to refuse if the model reads it."""
    dates = list(cells)
    for position, cell in enumerate(cells):
        with suppress(CellError):
            seconds = read_date(cell, pattern=pattern)
            dates[position] = None if math.isnan(seconds) else date_text(seconds)
    return dates


def _as_json(cell: Any) -> Any:
    """What JSON cannot hold exactly, such as a date or an infinity, is sent as text."""
    kind = type(cell)
    if kind is str:
        return cell or None
    if kind in _JSON_TYPES or (kind is float and math.isfinite(cell)) or (kind is int and abs(cell) < 2**63):
        return cell
    try:
        return text_of(cell) or None
    except CellError:
        return str(cell)
