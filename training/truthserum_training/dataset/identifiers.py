"""Telling a column that names its rows from one that measures them."""

import re

import numpy as np

from truthserum.arrays import Floats

_NEARLY_ALL = 0.9
_FEWEST_ROWS = 30
_FEWEST_NEIGHBOURS = 20
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|#")
_ID_WORDS = {"id", "uuid", "guid", "uid", "identifier"}
_LAST_WORDS = {"no", "nr", "num", "number", "key", "ref", "reference", "code", "serial", "#"}
_WHOLE_NAMES = re.compile(
    r"index|idx|row|unnamed: ?\d+|__index_level_\d+__"
    r"|(customer|client|user|account|order|patient|member|row)(id)?"
)
_PERSON = re.compile(
    r"(customer|client|user|account|patient|member|subject|participant|person|employee|student|respondent)"
    r"(id|no|nr|number|name)?|id"
)
_MOMENTS = {"date", "timestamp", "datetime", "ts"}
_PERIODS = {"time", "at", "day", "week", "month", "quarter", "year", "period"}
_BIRTH = re.compile(r"birth|born|dob\b")
_LONGEST_CYCLE = 53
_TIME = re.compile(r"date|time|year|month|week|day|hour|\bage\b")
_UNNAMED = re.compile(r"column_\d+")


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


def named_as_identifier(name: str, distinct: int, rows: int) -> bool:
    """`customer_id` needs only mostly different values; `order number` needs nearly all different."""
    words = _words(name)
    if words and {words[0], words[-1]} & _ID_WORDS:
        return distinct > rows / 2
    suggestive = bool(words) and (words[-1] in _LAST_WORDS or bool(_WHOLE_NAMES.fullmatch(name.lower())))
    return suggestive and distinct >= _NEARLY_ALL * rows


def named_as_person(name: str) -> bool:
    return _PERSON.fullmatch("".join(_words(name))) is not None


def named_as_case(name: str) -> bool:
    """Whether a name says that the column tells which person or thing a row is about."""
    words = _words(name)
    return named_as_person(name) or bool({*words[:1], *words[-1:]} & _ID_WORDS)


def named_as_time(name: str, distinct: int, *, in_order: bool) -> bool:
    """For a column of numbers, in which a `day` may be that of the month, and a `year` that of a car."""
    words = set(_words(name))
    if in_order:
        return bool(words & (_MOMENTS | _PERIODS))
    return distinct > _LONGEST_CYCLE and (bool(words & _MOMENTS) or words in ({"day"}, {"week"}))


def named_as_birth(name: str) -> bool:
    return _BIRTH.search(name.lower()) is not None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def are_serial_numbers(name: str, numbers: Floats) -> bool:
    """Whole numbers that are named as identifiers, that count the rows, or that come from one series."""
    if (numbers != np.round(numbers)).any() or numbers.min() < 0:
        return False
    distinct, rows = len(np.unique(numbers)), len(numbers)
    if named_as_identifier(name, distinct, rows):
        return True
    if _TIME.search(name.lower()) or rows < _FEWEST_ROWS or distinct < _NEARLY_ALL * rows:
        return False
    # Measurements so close together would have ties. Rows that were deleted leave gaps.
    if distinct == rows and (np.diff(np.sort(numbers)) == 1).sum() >= max(_FEWEST_NEIGHBOURS, rows / 4):
        return True
    # With no name to go by: long numbers that share their first digits, and are too short for timestamps.
    low, middle, high = np.quantile(numbers, [0.25, 0.5, 0.75])
    return is_unnamed(name) and bool(1e5 <= middle < 1e9 and high - low < 0.02 * middle)


def are_codes(name: str, distinct: int, rows: int) -> bool:
    """Words that hardly repeat can teach a voter nothing."""
    return named_as_identifier(name, distinct, rows) or (rows >= 10 and distinct >= _NEARLY_ALL * rows)
