"""Made-up rows that look like training rows, for a bundle to check itself with."""

import math
from typing import Any

import numpy as np

from truthserum.cells import Notation
from truthserum.cells.dates import date_text, read_date
from truthserum.cells.images import image_text
from truthserum.cells.numbers import other_mark, read_number
from truthserum.cells.words import spelling_of, text_of
from truthserum.features.schema import Column, Schema
from truthserum.tables import Table

_ROWS = 32
_WORDS = 8
_IMAGE_SHAPE = (4, 4, 3)
_BLEND = 0.37
"""How far a number lies from one real value towards another. At a half, it would lie on a tree's split."""


def probe_rows_of(schema: Schema, table: Table) -> list[dict[str, Any]]:
    """Each cell comes from another row than its neighbours do, and each word of a text from another text.

    An image is noise.
    """
    random = np.random.default_rng(0)
    order = random.permutation(len(table))
    columns = dict(zip(table.names, table.columns, strict=True))
    rows: list[dict[str, Any]] = [{} for _ in range(_ROWS)]
    for position, column in enumerate(schema.columns):
        cells = columns[column.name]
        for number, row in enumerate(rows):
            if column.kind == "image":
                row[column.name] = image_text(random.integers(256, size=_IMAGE_SHAPE, dtype=np.uint8))
            elif column.kind == "text":
                texts = [
                    text_of(cell)[:200].split() or [""] for cell in random.choice(cells, _WORDS).tolist()
                ]
                row[column.name] = " ".join(words[random.integers(len(words))][:8] for words in texts)
            else:
                pair = cells[order[(number * 7 + position + np.array([0, 3])) % len(order)]].tolist()
                first, second = (_for_json(column, cell, table.notation) for cell in pair)
                blend = column.kind == "number" and None not in (first, second)
                row[column.name] = first + _BLEND * (second - first) if blend else first
    return rows


def _for_json(column: Column, cell: object, notation: Notation) -> Any:
    if column.kind == "number":
        number = read_number(
            cell, notation.decimal, notation.decimal and other_mark(notation.decimal), column.unit
        )
        return None if math.isnan(number) else number
    if column.kind == "date":
        seconds = read_date(cell, notation.date_order)
        return None if math.isnan(seconds) else date_text(seconds)
    return spelling_of(cell) or None
