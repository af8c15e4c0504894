"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from truthserum.cells.words import match_names
from truthserum.errors import InputError
from truthserum.tables.batches import check_width, distinct_names, in_batches, table_of
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import Source
from truthserum.tables.table import Table


def read(source: Source, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    """A key that a line lacks is blank there."""
    keys: dict[str, Any] = {}
    for batch in in_batches(_objects(source, options.encoding), width=1):
        for _, row in batch:
            if not row.keys() <= keys.keys():
                for key, spelt in match_names(list(keys), row).items():
                    row[key] = row.pop(spelt)
                keys |= dict.fromkeys(row)
                check_width(len(keys), source)
        names = distinct_names(list(keys))
        for part in in_batches(((line, list(map(row.get, keys))) for line, row in batch), len(keys)):
            yield table_of(names, part)


def _objects(source: Source, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(source.lines(encoding), 1):
        if line.isspace() or not line:
            continue
        try:
            # Not orjson, which refuses the NaN that Python programs write for a missing value.
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InputError(
                f"Line {number} of {source.name} is not one whole JSON object: JSON Lines has an object on "
                "each line, and no brackets around them. For another format, pass --format."
            )
        yield number, row
