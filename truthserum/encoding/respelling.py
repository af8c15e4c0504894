"""Rows that were sent as a file writes them, in a spelling that means the same without the file.

A record holds its row alone, so a replay or an export could not know the file's notation.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from truthserum.encoding.readers import DateReader, NumberReader, as_numbers
from truthserum.encoding.schema import DateColumn, Schema
from truthserum.parsing import CellError, Notation
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.words import match_names
from truthserum.tables.table import as_cells


def respelt(schema: Schema, rows: Sequence[Mapping[str, Any]], notation: Notation) -> list[dict[str, Any]]:
    """Plain numbers become JSON's. Any other cell is changed only if it would be misread as it stands."""
    copies, faults = list(map(dict, rows)), BadCells("Row {}".format)
    keys = {names: match_names(schema.names, names) for names in set(map(tuple, rows))}
    spellings = [keys[tuple(row)] for row in rows]
    for column in schema.columns:
        form = schema.passed.get(column.name)
        reader: DateReader | NumberReader
        if isinstance(column, DateColumn):
            reader = DateReader(column, schema.missing)
        elif column.kind == "number" or (column.kind in ("passed", "score") and form == "number"):
            reader = NumberReader(as_numbers(column), schema.missing)
        else:
            continue
        texts = {
            (at, key): rows[at][key]
            for at, spelling in enumerate(spellings)
            if (key := spelling.get(column.name)) is not None and isinstance(rows[at][key], str)
        }
        # To a voter that takes the column as words, 007 is not 7.
        if isinstance(reader, NumberReader) and form != "word":
            numbers = reader.read_all(as_cells(list(texts.values())), notation)
            if numbers is not None:
                for (at, key), number in zip(texts, numbers.tolist(), strict=True):
                    copies[at][key] = None if math.isnan(number) else number
                continue
        for (at, key), text in texts.items():
            try:
                copies[at][key] = _respelt_cell(reader, text, notation)
            except CellError as error:
                faults.bad_cell(at, column.name, text, error)
    faults.check()
    return copies


def _respelt_cell(reader: DateReader | NumberReader, text: str, notation: Notation) -> float | str | None:
    meant = reader.plain(text, notation)
    with suppress(CellError):
        if reader.plain(text) == meant:
            return text
    return (
        reader.column.spelt(meant) if isinstance(reader, NumberReader) and isinstance(meant, float) else meant
    )
