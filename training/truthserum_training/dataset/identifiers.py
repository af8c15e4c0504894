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
_CASES = re.compile(r"(customer|client|user|account|patient|member|subject|participant)(id|no|nr|number)?")
_TIME = re.compile(r"date|time|year|month|week|day|hour|\bage\b")
_UNNAMED = re.compile(r"column_\d+")


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


def named_as_identifier(name: str, distinct: int, rows: int) -> bool:
    """`customer_id` needs only mostly different values; `order number` needs nearly all different."""
    words = [word.lower() for word in _WORDS.findall(name)]
    if words and {words[0], words[-1]} & _ID_WORDS:
        return distinct > rows / 2
    suggestive = bool(words) and (words[-1] in _LAST_WORDS or bool(_WHOLE_NAMES.fullmatch(name.lower())))
    return suggestive and distinct >= _NEARLY_ALL * rows


def named_as_case(name: str) -> bool:
    """Whether a name says that the column tells which person or thing a row is about."""
    words = [word.lower() for word in _WORDS.findall(name)]
    return bool(words) and (
        bool({words[0], words[-1]} & _ID_WORDS) or _CASES.fullmatch("".join(words)) is not None
    )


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
