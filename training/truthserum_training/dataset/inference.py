"""From a column's cells to its entry in the schema."""

import shlex
from collections import Counter

import numpy as np

from truthserum.encoding.schema import Column, ImageColumn, Kind, LeftOut, TextColumn
from truthserum.parsing import shown
from truthserum.parsing.dates import looks_like_date
from truthserum.parsing.numbers import looks_like_number
from truthserum.parsing.text import count_words
from truthserum.parsing.words import PLACEHOLDERS, are_truth_values, is_numeral
from truthserum_training.dataset import levels, quantities, unused
from truthserum_training.dataset.identifiers import are_codes, are_serial_numbers
from truthserum_training.dataset.levels import FEW_LEVELS
from truthserum_training.dataset.quantities import Numbers
from truthserum_training.dataset.values import MOSTLY, Reading, Values

IMAGE_SIDE = 32

_SAMPLE = 200
_FEW_SLIPS = 3


def infer_column(values: Values, kind: Kind | None = None) -> Column | LeftOut:
    """What the column is. One whose `kind` is given is left out only if it is empty, or an identifier."""
    name = values.name
    if kind == "identifier":
        return unused.identifier(name)
    if kind == "image":
        return ImageColumn(name=name, side=IMAGE_SIDE)
    if kind is None and values.notation.date_pattern is not None:
        kind = "date"
    if kind in (None, "number"):
        reading = values.plain_numbers(from_text=values.notation.decimal != ",")
        declared = kind is None and name in values.table.categorical
        if reading is not None and not declared:
            return _numbers(values, Numbers(reading), inferred=kind is None)
    if any(isinstance(cell, list | dict) for cell in values.distinct) and kind is None:
        return LeftOut(name=name, reason="it holds lists or objects")
    if kind is None:
        return _infer(values)
    if kind == "number":
        return _numbers(values, quantities.read_numbers(values), inferred=False)
    if not values.filled:
        return unused.empty(name)
    match kind:
        case "text":
            return TextColumn(name=name)
        case "category":
            return levels.category_column(values)
        case "boolean":
            return levels.boolean_column(values)
        case "date":
            return quantities.column_of_dates(values, quantities.read_dates(values))


def _infer(values: Values) -> Column | LeftOut:
    name, declared = values.name, values.name in values.table.categorical
    if not declared and (values.share(looks_like_number) > 0.3 or quantities.holds_durations(values)):
        found = quantities.read_numbers(values)
        # Times with a word among them, such as `closed`, are a category.
        if _is_mostly(found.reading, values) and not (found.clock and found.reading.errors):
            return _numbers(values, found, inferred=True)
        _suggest_missing(values, found.reading, "numbers")
    filled = values.filled
    rows, meant = filled.total(), filled.keys() - PLACEHOLDERS
    if not filled or (not meant and len(filled) == 1):
        return unused.empty(name)
    if unused.is_stray(values, rows):
        return unused.stray(name)
    if len(filled) == 1:
        return levels.tick_or_constant(values)
    if (
        are_truth_values(meant)
        and filled.keys() - meant <= {"na", "none", "-"}
        and not all(map(is_numeral, meant))
    ):
        return levels.boolean_column(values)
    if values.share(looks_like_date) >= MOSTLY:
        dates = quantities.read_dates(values)
        # Codes such as 10.2.45 and 2019-20 only look like dates.
        if sum(values.counts[code] for code in dates.slips) <= (1 - MOSTLY) * dates.filled_rows:
            return quantities.column_of_dates(values, dates)
        _suggest_missing(values, dates, "dates")
    if _is_text(filled):
        return TextColumn(name=name)
    return unused.identifier(name) if are_codes(name, len(filled), rows) else levels.category_column(values)


def _is_mostly(reading: Reading, values: Values) -> bool:
    """Whether the cells that are not numbers are slips, rather than levels such as `3+` or parts of codes."""
    bad, rows = sum(values.counts[code] for code in reading.slips), reading.filled_rows
    if len(np.unique(reading.present)) + len(reading.errors) - len(reading.slips) <= FEW_LEVELS:
        return bad <= max(1, 0.01 * rows) and bad <= (1 - MOSTLY) * rows
    return bad <= (1 - MOSTLY) * rows or (len(reading.slips) <= _FEW_SLIPS and bad < rows / 2)


def _suggest_missing(values: Values, reading: Reading, things: str) -> None:
    """Where a few words, such as `never`, keep many different numbers or dates from being read as such."""
    if 0 < len(reading.slips) <= _FEW_SLIPS and len(values.distinct) > FEW_LEVELS:
        words = [str(values.distinct[code]) for code in reading.slips]
        flags = " ".join(f"--missing {shlex.quote(word)}" for word in words if word.isprintable())
        values.notices.append(
            f"Column {values.title} is not read as {things} because of {shown(words[0])}. "
            f"If that stands for no value, pass {flags}."
        )


def _numbers(values: Values, found: Numbers, *, inferred: bool) -> Column | LeftOut:
    name, numbers = values.name, found.reading.present
    quantities.refuse_slips(values, found.reading, "numbers")
    if not len(numbers):
        return unused.empty(name)
    if not inferred:
        return quantities.column_of_numbers(values, found)
    if unused.is_stray(values, len(numbers)):
        return unused.stray(name)
    if found.unit is None and found.clock is None and are_serial_numbers(name, numbers):
        return unused.identifier(name)
    if values.has_padded_numbers and (pair := levels.merged_codes(values)):
        if levels.are_numeric_codes(values, pair):
            return levels.category_column(values)
        values.notices.append(
            f"In column {values.title}, {pair[0]} and {pair[1]} are one number. "
            f"If they are different codes, pass --type {shlex.quote(f'{name}=category')}."
        )
    if numbers.min() == numbers.max():
        return levels.tick_or_constant(values)
    return quantities.column_of_numbers(values, found)


def _is_text(filled: Counter[str]) -> bool:
    """The more words its cells have, the more a column may repeat itself and still be text."""
    sample = list(filled)[:: max(1, len(filled) // _SAMPLE)]
    words = sum(count_words(key[:500]) for key in sample) / len(sample)
    variety = len(filled) / filled.total()
    if words >= 6:
        return len(filled) > FEW_LEVELS or variety > 0.5
    return (words >= 3 and (variety > 0.2 and len(filled) > FEW_LEVELS)) or (words >= 1.5 and variety > 0.7)
