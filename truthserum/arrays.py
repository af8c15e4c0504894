"""Kinds of array, and how to cut and join things that hold one entry for each row."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Part = TypeVar("Part")


def join_rows(parts: Sequence[Part]) -> Part:
    """Concatenate arrays or lists, or dataclasses and dicts of them. Other values come from the first."""
    first: Any = parts[0]
    if len(parts) == 1:
        return parts[0]
    joined: Any = first
    if isinstance(first, np.ndarray):
        joined = np.concatenate(cast(Sequence[Any], parts))
    elif isinstance(first, list):
        joined = list(chain.from_iterable(cast(Sequence[Any], parts)))
    elif isinstance(first, dict):
        joined = {key: join_rows([cast(Any, part)[key] for part in parts]) for key in first}
    elif is_dataclass(type(first)):
        names = [field.name for field in fields(first)]
        joined = replace(
            first, **{name: join_rows([getattr(part, name) for part in parts]) for name in names}
        )
    return cast(Part, joined)


def take_rows(whole: Part, rows: Integers | slice) -> Part:
    """Select rows from anything that `join_rows` joins."""
    source: Any = whole
    taken: Any = source
    if isinstance(source, np.ndarray):
        taken = source[rows]
    elif isinstance(source, list):
        taken = source[rows] if isinstance(rows, slice) else [source[row] for row in rows]
    elif isinstance(source, dict):
        taken = {key: take_rows(value, rows) for key, value in source.items()}
    elif is_dataclass(type(source)):
        names = [field.name for field in fields(source)]
        taken = replace(source, **{name: take_rows(getattr(source, name), rows) for name in names})
    return cast(Part, taken)


def in_chunks(rows: int, size: int) -> list[slice]:
    """Slices that cover `rows` rows, `size` at a time."""
    return [slice(start, start + size) for start in range(0, rows, size)]


def rows_at_once(most: int, classes: int) -> int:
    """An SVM keeps several values for each row and pair of classes, so many classes allow fewer rows."""
    return max(1, min(most, 1_000_000 // classes**2))
