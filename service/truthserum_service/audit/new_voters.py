"""Votes that requests carried for voters that the model did not have yet."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from truthserum.encoding.schema import Schema
from truthserum.limits import MAX_COLUMNS
from truthserum.parsing import CellError
from truthserum.parsing.answers import AnswerReader
from truthserum.parsing.companions import is_companion
from truthserum.parsing.vote_labels import is_failure
from truthserum.parsing.words import name_key


def further_vote_columns(rows: Iterable[Mapping[str, Any]], schemas: Sequence[Schema]) -> list[str]:
    """The keys that no schema knows and that mostly hold a class, and then every voter's companions."""
    reader = AnswerReader(list(dict.fromkeys(label for schema in schemas for label in schema.classes)))
    known = {
        name_key(name)
        for schema in schemas
        for name in (*schema.names, *(column.name for column in schema.left_out), schema.target or "outcome")
    }

    @lru_cache(10_000, typed=True)
    def names_a_class(cell: object) -> int:
        """1 if it does, -1 if it holds something else, and 0 for an abstention."""
        try:
            if reader.position(cell) is not None:
                return 1
            return 0 if reader.is_blank(cell) or is_failure(str(cell)) else -1
        except CellError:
            return -1

    keys, balance = dict[str, str](), Counter[str]()
    for row in rows:
        for name, cell in row.items():
            if name not in keys and len(keys) < MAX_COLUMNS:
                keys[name] = name_key(name)
            if name in keys and keys[name] not in known:
                balance[keys[name]] += -1 if isinstance(cell, list | dict) else names_a_class(cell)
    spellings = {key: name for name, key in reversed(keys.items())}
    new = [spellings[key] for key, count in balance.items() if count > 0]
    voters = {*new, *(name for schema in schemas for name in schema.outside_voters)}
    companions = [name for name in reversed(spellings.values()) if is_companion(name, voters)]
    return [*(name for name in new if not is_companion(name, keys)), *companions]
