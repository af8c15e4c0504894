"""From a column's cells to its entry in the schema."""

import shlex
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from truthserum.arrays import Floats
from truthserum.cells import AmbiguousCellError, CellError, Mark
from truthserum.cells.dates import DATE_PARTS, date_parts, looks_like_date, read_date
from truthserum.cells.labels import most_common
from truthserum.cells.numbers import looks_like_number, other_mark, read_number, unit_of
from truthserum.cells.text import count_words
from truthserum.cells.words import BLANKS, PLACEHOLDERS, TRUTH, are_truth_values, is_numeral
from truthserum.features.schema import (
    BooleanColumn,
    CategoryColumn,
    Column,
    DateColumn,
    DatePart,
    ImageColumn,
    Kind,
    LeftOut,
    NumberColumn,
    TextColumn,
)
from truthserum_training.data.identifiers import are_codes, are_serial_numbers, is_unnamed
from truthserum_training.data.values import Reading, Values

IMAGE_SIDE = 32

_SAMPLE = 200
_MOSTLY = 0.8
_FEW_LEVELS = 12
_FEWEST_FOR_A_LEVEL = 3
_FEWEST_FOR_A_BLANK_LEVEL = 5
_NEARLY_EMPTY = 0.05


def infer_column(values: Values, kind: Kind | None = None) -> Column | LeftOut:
    """What the column is. One whose `kind` is given is left out only if it is empty, or an identifier."""
    name = values.name
    if kind == "identifier":
        return _identifier(name)
    if kind == "image":
        return ImageColumn(name=name, side=IMAGE_SIDE)
    if kind in (None, "number"):
        reading = values.plain_numbers(from_text=values.table.notation.decimal != ",")
        declared = kind is None and name in values.table.categorical
        if reading is not None and not declared:
            return _numbers(values, reading, None, inferred=kind is None)
    if any(isinstance(cell, list | dict) for cell in values.distinct) and kind is None:
        return LeftOut(name=name, reason="it holds lists or objects")
    if kind is None:
        return _infer(values)
    if kind == "number":
        return _numbers(values, *_read_numbers(values), inferred=False)
    if not _filled(values):
        return _empty(name)
    match kind:
        case "text":
            return TextColumn(name=name)
        case "category":
            return _category(values)
        case "boolean":
            return _boolean(values)
        case "date":
            return _date(values)


def _infer(values: Values) -> Column | LeftOut:
    name = values.name
    if name not in values.table.categorical and _sample_share(values, looks_like_number) > 0.3:
        reading, unit = _read_numbers(values)
        if _is_mostly(reading, values):
            return _numbers(values, reading, unit, inferred=True)
    filled = _filled(values)
    rows, meant = filled.total(), filled.keys() - PLACEHOLDERS
    if not filled or (not meant and len(filled) == 1):
        return _empty(name)
    if _is_stray(values, rows):
        return _stray(name)
    if len(filled) == 1 and not _has_blank_level(min(rows, len(values.cells) - rows)):
        return _constant(name)
    if (
        are_truth_values(meant)
        and filled.keys() - meant <= {"na", "none", "-"}
        and not all(map(is_numeral, meant))
    ):
        return _boolean(values)
    if _sample_share(values, looks_like_date) >= _MOSTLY and (dates := _inferred_date(values)):
        return dates
    if _is_text(filled):
        return TextColumn(name=name)
    return _identifier(name) if are_codes(name, len(filled), rows) else _category(values)


def _filled(values: Values) -> Counter[str]:
    return Counter({key: count for key, count in values.key_counts.items() if key not in BLANKS})


def _sample(values: Values) -> list[object]:
    cells = values.distinct[:: max(1, len(values.distinct) // _SAMPLE)]
    return [cell for cell in cells if str(cell).strip().lower() not in PLACEHOLDERS]


def _sample_share(values: Values, test: Callable[[object], bool]) -> float:
    sample = _sample(values)
    return float(sum(map(test, sample)) / max(len(sample), 1))


def _marks(values: Values) -> tuple[Mark | None, Mark | None]:
    decimal = values.table.notation.decimal
    return decimal, None if decimal is None else other_mark(decimal)


def _read_numbers(values: Values) -> tuple[Reading, str | None]:
    """A unit counts where most cells have it: $5 and 12%, but not the odd 5more."""
    sample = _sample(values)
    unit, count = Counter(map(unit_of, sample)).most_common(1)[0] if sample else (None, 0)
    unit = unit if count > len(sample) / 2 else None
    decimal, thousands = _marks(values)
    return values.read(partial(read_number, decimal=decimal, thousands=thousands, unit=unit)), unit


def _is_mostly(reading: Reading, values: Values) -> bool:
    """Whether the cells that are not numbers are slips, rather than levels such as `3+` or parts of codes."""
    slips = [code for code, error in reading.errors.items() if not isinstance(error, AmbiguousCellError)]
    bad = sum(values.counts[code] for code in slips)
    rows = len(reading.present) + reading.bad_rows
    if len(np.unique(reading.present)) + len(reading.errors) - len(slips) <= _FEW_LEVELS:
        return bad <= max(1, 0.01 * rows) and bad <= (1 - _MOSTLY) * rows
    return bad <= (1 - _MOSTLY) * rows or (len(slips) <= 3 and bad < rows / 2)


def _numbers(values: Values, reading: Reading, unit: str | None, *, inferred: bool) -> NumberColumn | LeftOut:
    name, numbers = values.name, reading.present
    if reading.errors:
        values.refuse(reading.errors, _mend(values, reading, "numbers"))
    if not len(numbers):
        return _empty(name)
    if inferred and numbers.min() == numbers.max():
        return _constant(name)
    if inferred and _is_stray(values, len(numbers)):
        return _stray(name)
    if inferred and unit is None and are_serial_numbers(name, numbers):
        return _identifier(name)
    decimal, thousands = _marks(values)
    texts = "".join(cell for cell in values.cells.tolist() if isinstance(cell, str)) if thousands else ""
    return number_column(name, numbers).model_copy(
        update={
            "decimal": "," if decimal == "," else None,
            "thousands": thousands if thousands and thousands in texts else None,
            "unit": unit,
            "zero_or_one": bool(np.isin(numbers, (0, 1)).all()),
        }
    )


def number_column(name: str, numbers: Floats) -> NumberColumn:
    """From the values that are present, of which there may be none."""
    median = float(np.median(numbers)) if len(numbers) else 0.0
    return NumberColumn(name=name, median=median, scale=_scale(numbers))


def _scale(numbers: Floats) -> float:
    return (float(numbers.std()) or 1.0) if len(numbers) and np.ptp(numbers) else 1.0


def _mend(values: Values, reading: Reading, things: str) -> str:
    cell = str(values.distinct[next(iter(reading.errors))])
    blank = f"pass --missing {shlex.quote(cell)}, " if cell.isprintable() and len(cell) < 30 else ""
    override = shlex.quote(f"{values.name}=category")
    return f"mend it, {blank}or pass --type {override} if the column is not of {things}"


def _inferred_date(values: Values) -> DateColumn | None:
    """None for codes such as 10.2.45 and 2019-20, which only look like dates."""
    reading = values.read(partial(read_date, order=values.table.notation.date_order))
    slips = [code for code, error in reading.errors.items() if not isinstance(error, AmbiguousCellError)]
    bad = sum(values.counts[code] for code in slips)
    return (
        _date(values, reading) if bad <= (1 - _MOSTLY) * (len(reading.present) + reading.bad_rows) else None
    )


def _date(values: Values, reading: Reading | None = None) -> DateColumn:
    order = values.table.notation.date_order
    reading = reading or values.read(partial(read_date, order=order))
    if reading.errors:
        values.refuse(reading.errors, _mend(values, reading, "dates"))
    seconds = reading.present if len(reading.present) else np.zeros(1)
    parts = [
        DatePart.model_validate({"part": part, "centre": float(np.median(found)), "scale": _scale(found)})
        for part, found in zip(DATE_PARTS, date_parts(seconds).T, strict=True)
        if part == "time" or np.ptp(found)
    ]
    median = float(np.quantile(seconds, 0.5, method="lower"))
    return DateColumn(name=values.name, median=median, parts=parts, order=order)


def _boolean(values: Values) -> BooleanColumn:
    error = CellError("is neither true nor false")
    if others := {
        code: error for code, key in enumerate(values.keys) if key not in TRUTH.keys() | PLACEHOLDERS
    }:
        values.refuse(others, f"mend it, or pass --type {shlex.quote(f'{values.name}=category')}")
    true, false = (
        sum(count for key, count in values.key_counts.items() if TRUTH.get(key) is truth)
        for truth in (True, False)
    )
    blanks = len(values.cells) - true - false
    return BooleanColumn(name=values.name, mode=true > false, blank_is_level=_has_blank_level(blanks))


def _category(values: Values) -> CategoryColumn:
    filled, spellings = _filled(values), values.spellings()
    keys = sorted(filled, key=lambda key: (-filled[key], key))
    frequent = sum(filled[key] >= _FEWEST_FOR_A_LEVEL for key in keys)
    return CategoryColumn(
        name=values.name,
        levels=[most_common(spellings[key]) for key in keys],
        common=len(keys) if len(keys) <= _FEW_LEVELS else max(frequent, _FEW_LEVELS),
        blank_is_level=_has_blank_level(len(values.cells) - filled.total()),
    )


def _has_blank_level(blanks: int) -> bool:
    return blanks >= _FEWEST_FOR_A_BLANK_LEVEL


def _is_text(filled: Counter[str]) -> bool:
    """The more words its cells have, the more a column may repeat itself and still be text."""
    sample = list(filled)[:: max(1, len(filled) // _SAMPLE)]
    words = sum(count_words(key[:500]) for key in sample) / len(sample)
    variety = len(filled) / filled.total()
    if words >= 6:
        return len(filled) > _FEW_LEVELS or variety > 0.5
    return (words >= 3 and (variety > 0.2 and len(filled) > _FEW_LEVELS)) or (words >= 1.5 and variety > 0.7)


def _is_stray(values: Values, filled: int) -> bool:
    """Cells that spilt past the header's last name."""
    return is_unnamed(values.name) and filled < _NEARLY_EMPTY * len(values.cells) and values.table.has_header


def _stray(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it has no name and is nearly empty")


def _identifier(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is an identifier", identifier=True)


def _empty(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is empty")


def _constant(name: str) -> LeftOut:
    return LeftOut(name=name, reason="it is constant")
