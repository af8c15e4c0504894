"""Columns of categories, of true and false, and of tick boxes."""

import shlex
from collections import Counter

from truthserum.encoding.schema import BooleanColumn, CategoryColumn, LeftOut
from truthserum.parsing import CellError
from truthserum.parsing.labels import most_common
from truthserum.parsing.words import PLACEHOLDERS, TRUTH, is_numeral, value_key
from truthserum_training.dataset import unused
from truthserum_training.dataset.values import Values

FEW_LEVELS = 12

_MOST_ONE_HOT_LEVELS = 64
_MOST_CODES_WITH_DECIMALS = 50
_FEWEST_FOR_A_LEVEL = 3
_FEWEST_FOR_A_BLANK_LEVEL = 5
_FEWEST_FOR_A_TICK = 2


def category_column(values: Values) -> CategoryColumn:
    filled, spellings = values.filled, values.spellings()
    keys = sorted(filled, key=lambda key: (-filled[key], key))
    frequent = sum(filled[key] >= _FEWEST_FOR_A_LEVEL for key in keys)
    return CategoryColumn(
        name=values.name,
        levels=[most_common(spellings[key]) for key in keys],
        common=len(keys) if len(keys) <= FEW_LEVELS else max(frequent, FEW_LEVELS),
        blank_is_level=len(values.cells) - filled.total() >= _FEWEST_FOR_A_BLANK_LEVEL,
        keep_case=values.keep_case,
        keep_zeros=True,
        ranked=frequent > _MOST_ONE_HOT_LEVELS,
    )


def boolean_column(values: Values) -> BooleanColumn:
    error = CellError("is neither true nor false")
    if others := {
        code: error for code, key in enumerate(values.keys) if key not in TRUTH.keys() | PLACEHOLDERS
    }:
        values.refuse(others, f"correct it, or pass --type {shlex.quote(f'{values.name}=category')}")
    true, false = (
        sum(count for key, count in values.key_counts.items() if TRUTH.get(key) is truth)
        for truth in (True, False)
    )
    blanks = len(values.cells) - true - false
    return BooleanColumn(
        name=values.name, mode=true > false, blank_is_level=blanks >= _FEWEST_FOR_A_BLANK_LEVEL
    )


def tick_or_constant(values: Values) -> CategoryColumn | LeftOut:
    """For a column with one value: whether a cell is filled may be all that it says."""
    marks = Counter({key: count for key, count in values.filled.items() if key not in PLACEHOLDERS})
    if min(marks.total(), len(values.cells) - marks.total()) < _FEWEST_FOR_A_TICK:
        return unused.constant(values.name)
    level = most_common(values.spellings()[most_common(marks)])
    return CategoryColumn(name=values.name, levels=[level], common=1, blank_is_level=True, tick=True)


def merged_codes(values: Values) -> tuple[str, str] | None:
    """Two cells that are equal as numbers and may differ as codes, such as 01882 and 1882."""
    keys = values.key_counts
    return next(
        ((key, short) for key in keys if is_numeral(key) and key != (short := value_key(key)) in keys), None
    )


def are_numeric_codes(values: Values, pair: tuple[str, str]) -> bool:
    """A zero in front marks a code. One behind may come from two exports of many measurements."""
    return pair[0].lstrip("0") == pair[1] or len(values.key_counts) <= _MOST_CODES_WITH_DECIMALS
