"""JSON: one object on each line, an array of objects, or one object on many lines."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import Any

from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_JSON_CHARACTERS
from truthserum.parsing.words import match_names, name_key
from truthserum.tables.batches import check_width, distinct_names, in_batches, table_of
from truthserum.tables.options import ReadOptions
from truthserum.tables.source import TableSource
from truthserum.tables.table import Table

_BEFORE_THE_TEXT = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # blanks and byte order marks
_DOCUMENT = re.compile(rb"\[|\{[ \0]*[\r\n]")
_Objects = Iterator[tuple[int, dict[str, Any]]]


def read(source: TableSource, options: ReadOptions, expected: Sequence[str]) -> Iterator[Table]:
    """A key that a record lacks is blank there."""
    is_document = _DOCUMENT.match(source.start().lstrip(_BEFORE_THE_TEXT)) is not None
    keys: dict[str, Any] = {}
    objects = (_in_document if is_document else _on_lines)(source, options.encoding)
    for batch in in_batches(_records(objects, expected), width=1):
        for _, row in batch:
            if not row.keys() <= keys.keys():
                for key, spelt in match_names(list(keys), row).items():
                    row[key] = row.pop(spelt)
                keys |= dict.fromkeys(row)
                check_width(len(keys), source)
        names = distinct_names(list(keys))
        for part in in_batches(((line, list(map(row.get, keys))) for line, row in batch), len(keys)):
            yield replace(table_of(names, part), line_word="record" if is_document else "line")


def _records(objects: _Objects, expected: Sequence[str]) -> _Objects:
    """One object of objects, whose keys name no column, holds the records. Each key is a record's `item`."""
    starts = {name_key(start) for name in expected for start in (name, name.partition(".")[0])}
    first = list(islice(objects, 2))
    only = first[0][1] if len(first) == 1 else {}
    is_keyed = starts and only and all(isinstance(value, dict) for value in only.values())
    if is_keyed and not any(fnmatchcase(name_key(key), start) for key in only for start in starts):
        return enumerate(({"item": key} | record for key, record in only.items()), 1)
    return chain(first, objects)


def _on_lines(source: TableSource, encoding: str | None) -> _Objects:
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
                f"Line {number} of {source.name} is not one whole JSON object: the file must have an object "
                "on each line, or be an array of objects. For another format, pass --format."
            )
        yield number, row


def _in_document(source: TableSource, encoding: str | None) -> _Objects:
    lines, characters = [], 0
    for line in source.lines(encoding, longest=MAX_JSON_CHARACTERS):
        if (characters := characters + len(line)) > MAX_JSON_CHARACTERS:
            raise LimitError(
                f"{source.name} has over {MAX_JSON_CHARACTERS:,} characters, the limit for a JSON array: "
                "save it with one object on each line."
            )
        lines.append(line)
    try:
        rows = json.loads("".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.name} is not well-formed JSON: {error}.") from error
    for number, row in enumerate([rows] if isinstance(rows, dict) else rows, 1):
        if not isinstance(row, dict):
            raise InputError(f"Record {number} of {source.name} is not a JSON object of names and values.")
        yield number, row
