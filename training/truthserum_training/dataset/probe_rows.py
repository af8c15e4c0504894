"""Made-up rows that look like training rows, for a bundle to check itself with."""

from typing import Any

import numpy as np

from truthserum.encoding.readers import reader_for
from truthserum.encoding.schema import Schema
from truthserum.parsing.images import image_text
from truthserum.parsing.words import spelling_of, text_of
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
    places = {name: place for place, name in enumerate(table.names)}
    rows: list[dict[str, Any]] = [{} for _ in range(_ROWS)]
    for position, column in enumerate(schema.columns):
        cells, notation = table.columns[places[column.name]], table.notation_at(places[column.name])
        reader = reader_for(column, schema.missing)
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
                first, second = (reader.plain(cell, notation) for cell in pair)
                if isinstance(first, float) and isinstance(second, float):
                    first += _BLEND * (second - first)
                row[column.name] = spelling_of(first) if isinstance(first, str) else first
    return rows
