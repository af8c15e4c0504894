"""Request bodies: JSON that can be recorded as it came, and faults located by row and column."""

import codecs
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, islice
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from truthserum.errors import Detail, InputError
from truthserum_service.errors import MalformedError

MAX_DEPTH = 32
MAX_DETAILS = 100

_NESTING = frozenset({dict, list})
_LEAST_INTEGER, _GREATEST_INTEGER = -(2**63), 2**64 - 1
# Each digit becomes 0, and whatever may stand before a value becomes a space.
_OUTLINE = bytes.maketrans(b"123456789:,[\t\n\r", b"000000000      ")
Message = TypeVar("Message", bound=BaseModel)
_Place = Sequence[str | int]


def parse_json(body: bytes) -> Any:
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise _unreadable(body, error) from error
    _check_depth(value, body.count(b"{") + body.count(b"["))
    if _may_hold_long_integers(body) and (refused := _bad_numbers(body)):
        raise refused
    return value


def count_of(value: Any, key: str) -> int:
    """The length of the list under `key`, so that one too long is refused before it is validated."""
    return len(entries) if isinstance(value, dict) and isinstance(entries := value.get(key), list) else 0


def validate(message: type[Message], value: Any) -> Message:
    if not isinstance(value, dict):
        raise InputError(f"The body must be a JSON object, with keys from {', '.join(message.model_fields)}.")
    try:
        return message.model_validate(value)
    except ValidationError as error:
        raise refusal(error.errors(include_url=False, include_input=False)) from error


def refusal(faults: Sequence[Mapping[str, Any]]) -> InputError:
    """pydantic's faults in the one error shape."""
    details = [_detail(fault["loc"], fault["msg"]) for fault in faults[:MAX_DETAILS]]
    return InputError(details[0].message, details)


def _detail(place: _Place, fault: str) -> Detail:
    """A place such as ("rows", 3, "age") names a row and a column."""
    row = place[1] if len(place) > 1 and isinstance(place[1], int) else None
    column = str(place[2]) if row is not None and len(place) > 2 else None
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")
    return Detail(row=row, column=column, message=f"{path or 'The body'}: {fault}.")


def _check_depth(value: Any, brackets: int) -> None:
    """Walk down a level at a time, until too few of the body's brackets are left to pass the limit."""
    level = [value] if type(value) in _NESTING else []
    for room in range(MAX_DEPTH, -1, -1):
        brackets -= len(level)
        if not level or brackets < room:
            return
        children = list(chain.from_iterable(one.values() if type(one) is dict else one for one in level))
        level = list(compress(children, map(_NESTING.__contains__, map(type, children))))
    raise _too_deep()


def _too_deep() -> InputError:
    return InputError(f"JSON may be nested {MAX_DEPTH} levels deep, and this is nested deeper.")


def _unreadable(body: bytes, error: orjson.JSONDecodeError) -> InputError:
    if "depth limit" in error.msg:
        return _too_deep()
    return _bad_numbers(body) or MalformedError(f"The body is not JSON: {error}.")


def _may_hold_long_integers(body: bytes) -> bool:
    """orjson reads an integer beyond 64 bits as a float, and says nothing."""
    # A regular expression would take longer than parsing does.
    outline = body.translate(_OUTLINE)
    return b"0" * 19 in outline and (b" " + b"0" * 20 in outline or b" -" + b"0" * 19 in outline)


def _bad_numbers(body: bytes) -> InputError | None:
    """Numbers that no record could keep as they were sent. A laxer parser finds where they are."""
    try:
        value = from_json(body, allow_inf_nan=True)
    except ValueError:
        return None
    if type(value) not in _NESTING:
        return None
    details = list(islice(_find_bad_numbers(value, ()), MAX_DETAILS))
    return InputError(details[0].message, details) if details else None


def _find_bad_numbers(parent: Any, place: _Place) -> Iterator[Detail]:
    for step, value in parent.items() if type(parent) is dict else enumerate(parent):
        kind = type(value)
        if kind is int:
            if not _LEAST_INTEGER <= value <= _GREATEST_INTEGER:
                yield _detail((*place, step), "an integer of over 64 bits; send it as a string")
        elif kind is float:
            # Many libraries write NaN and Infinity, which JSON lacks.
            if not math.isfinite(value):
                yield _detail((*place, step), "not a finite number; send null for a missing value")
        elif value and kind in _NESTING:
            yield from _find_bad_numbers(value, (*place, step))
