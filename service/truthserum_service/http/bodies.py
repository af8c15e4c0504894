"""Request bodies: JSON that can be recorded as it came, and faults located by row and column."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import hypot, isfinite
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from truthserum.errors import Detail, InputError
from truthserum_service.errors import MalformedError

MAX_DEPTH = 32
MAX_DETAILS = 100

_NESTING = frozenset({dict, list})
_LEAST_INTEGER, _GREATEST_INTEGER = -(2**63), 2**64 - 1
_TOO_DEEP = f"JSON may be nested {MAX_DEPTH} levels deep, and this is nested deeper."
Message = TypeVar("Message", bound=BaseModel)
_Place = Sequence[str | int]


def parse_json(body: bytes) -> Any:
    try:
        # Many libraries write NaN and Infinity, which JSON lacks. They are read so as to say where they are.
        value = from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InputError(_TOO_DEEP) from error
        raise MalformedError(f"The body is not JSON in UTF-8: {error}.") from error
    if type(value) in _NESTING and (details := list(islice(_unrecordable(value, ()), MAX_DETAILS))):
        raise InputError(details[0].message, details)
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


def _unrecordable(parent: Any, place: _Place) -> Iterator[Detail]:
    """The numbers in a list or an object that no record could keep as they were sent."""
    if len(place) >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    try:
        # One call passes a row of ordinary numbers, which is faster than the loop.
        if hypot(*(parent.values() if type(parent) is dict else parent)) < -_LEAST_INTEGER:
            return
    except (TypeError, OverflowError):
        pass
    for step, value in parent.items() if type(parent) is dict else enumerate(parent):
        kind = type(value)
        if kind is float:
            if not isfinite(value):
                yield _detail((*place, step), "not a finite number; send null for a missing value")
        elif kind is int:
            if not _LEAST_INTEGER <= value <= _GREATEST_INTEGER:
                yield _detail((*place, step), "an integer of over 64 bits; send it as a string")
        elif kind in _NESTING:
            yield from _unrecordable(value, (*place, step))
