"""From columns to one JSON object for each row, with no Python object made for a row in between."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from truthserum.rules.definition import ByClass

_MARK = b"\0"
"""JSON never holds this byte, so it can mark the places of a row's values."""

_PLACE = orjson.Fragment(_MARK)


def json_rows(columns: Mapping[str, Any]) -> list[bytes]:
    """A column is an array of numbers or flags, a list of any values, a `ByClass`, or a dict of columns.

    Anything else is the value of every row.
    """
    texts: list[Iterable[bytes]] = []
    outline = orjson.dumps(_outline(columns, texts))
    template = outline.replace(b"%", b"%%").replace(_MARK, b"%b")
    return list(map(template.__mod__, zip(*texts, strict=True)))


def _outline(column: Any, texts: list[Iterable[bytes]]) -> Any:
    """The column with a place for each value. What fills each place, row after row, is added to `texts`."""
    if isinstance(column, list):
        texts.append(map(orjson.dumps, column))
        return _PLACE
    if isinstance(column, np.ndarray):
        texts.append(_numbers(column))
        return _PLACE
    if isinstance(column, ByClass):
        # One iterator fills the places of all the classes in turn.
        texts += [iter(_numbers(column.values.ravel()))] * len(column.classes)
        return dict.fromkeys(column.classes, _PLACE)
    if isinstance(column, dict):
        return {name: _outline(inner, texts) for name, inner in column.items()}
    return column


def _numbers(values: NDArray[Any]) -> list[bytes]:
    return orjson.dumps(values.tolist())[1:-1].split(b",")
