"""What both kinds of workbook give for a sheet."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from truthserum.errors import InputError, TruthSerumError
from truthserum.parsing.numbers import Percent
from truthserum.tables.batches import Record
from truthserum.tables.source import TableSource

_LITERALS = re.compile(r'"[^"]*"|[\\_*].')


class Merge(NamedTuple):
    """Rows count from 1, and the column from 0."""

    first_row: int
    last_row: int
    column: int


@dataclass(frozen=True)
class Sheet:
    title: str
    visible: bool
    records: Callable[[], Iterator[Record]]
    merges: Callable[[], list[Merge]]


def as_shown(value: Any, number_format: Callable[[], str]) -> Any:
    if isinstance(value, str):
        return value.strip()
    if type(value) in (int, float) and _shows_percent(number_format()):
        return Percent(value)
    return "" if value is None else value


@lru_cache(maxsize=256)
def _shows_percent(number_format: str) -> bool:
    """A percent sign in quotes is only text, and does not multiply by 100."""
    return "%" in _LITERALS.sub("", number_format)


@contextmanager
def reading(source: TableSource, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # They speak of styles and extensions, which a table has no use for.
            warnings.simplefilter("ignore", UserWarning)
            yield
    except TruthSerumError:
        raise
    # A damaged workbook fails in zipfile, in the XML parser or in its library, whose errors share no base.
    except Exception as error:
        raise InputError(
            f"Cannot read {source.name} as an {kind} workbook ({error}): save it again, or pass --format."
        ) from error
