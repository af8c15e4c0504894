"""Columns of numbers, durations and dates."""

import shlex
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np

from truthserum.arrays import Floats
from truthserum.encoding.bounds import date_bounds, number_bounds
from truthserum.encoding.schema import DateColumn, DatePart, NumberColumn
from truthserum.parsing import Mark
from truthserum.parsing.dates import DATE_PARTS, date_parts, has_short_year, read_date
from truthserum.parsing.durations import Clock, clock_shown, looks_like_duration, read_duration
from truthserum.parsing.numbers import looks_like_number, other_mark, read_number, unit_of
from truthserum_training.dataset.values import MOSTLY, Reading, Values

_CENTURY = 100
_YEARS_AHEAD = 10
"""Due dates lie ahead, but the middle of a column of dates is seldom further ahead than this."""

_USUAL_PERCENTAGE = 10
_LARGEST_FRACTION = 1.5


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers, and what was worked out in order to read it."""

    reading: Reading
    unit: str | None = None
    clock: Clock | None = None


def holds_durations(values: Values) -> bool:
    """Cells that all have one unit, such as 5 m, are numbers of that unit."""
    if values.share(looks_like_duration) < MOSTLY:
        return False
    return values.share(looks_like_number) < 1 or len(set(map(unit_of, values.sample)) - {None}) > 1


def read_numbers(values: Values) -> Numbers:
    """A unit counts where most cells have it: $5 and 12%, but not the odd 5more."""
    if holds_durations(values):
        clock = clock_shown(values.distinct)
        return Numbers(values.read(partial(read_duration, clock=clock)), clock=clock)
    sample = values.sample
    unit, count = Counter(map(unit_of, sample)).most_common(1)[0] if sample else (None, 0)
    unit = unit if count > len(sample) / 2 else None
    decimal, thousands = _marks(values)
    return Numbers(values.read(partial(read_number, decimal=decimal, thousands=thousands, unit=unit)), unit)


def _marks(values: Values) -> tuple[Mark | None, Mark | None]:
    decimal = values.table.notation.decimal
    return decimal, None if decimal is None else other_mark(decimal)


def column_of_numbers(values: Values, found: Numbers) -> NumberColumn:
    numbers, (decimal, thousands) = found.reading.present, _marks(values)
    return number_column(values.name, numbers).model_copy(
        update={
            "decimal": "," if decimal == "," else None,
            "thousands": thousands if values.table.notation.groups_thousands else None,
            "unit": found.unit,
            "clock": found.clock,
            "zero_or_one": bool(np.isin(numbers, (0, 1)).all()),
            "fractions": _takes_fractions(np.abs(numbers), found.unit),
        }
    )


def _takes_fractions(sizes: Floats, unit: str | None) -> bool:
    """Whether 55% and 0.55 are one value: where no percentage is that small, or no number much above 1."""
    if unit == "%":
        return bool(np.median(sizes) >= _USUAL_PERCENTAGE and not ((sizes > 0) & (sizes < 1)).any())
    return unit is None and bool(sizes.max() <= _LARGEST_FRACTION)


def number_column(name: str, numbers: Floats) -> NumberColumn:
    """From the values that are present, of which there may be none."""
    median = float(np.median(numbers)) if len(numbers) else 0.0
    varies = len(numbers) and np.ptp(numbers)
    bounds = number_bounds(float(numbers.min()), float(numbers.max())) if varies else None
    return NumberColumn(name=name, median=median, scale=_scale(numbers), bounds=bounds)


def _scale(numbers: Floats) -> float:
    return (float(numbers.std()) or 1.0) if len(numbers) and np.ptp(numbers) else 1.0


def refuse_slips(values: Values, reading: Reading, things: str) -> None:
    if reading.errors:
        cell = str(values.distinct[next(iter(reading.errors))])
        blank = f"pass --missing {shlex.quote(cell)}, " if cell.isprintable() and len(cell) < 30 else ""
        override = shlex.quote(f"{values.name}=category")
        values.refuse(
            reading.errors, f"correct it, {blank}or pass --type {override} if the column is not of {things}"
        )


def read_dates(values: Values, last_year: int | None = None) -> Reading:
    notation = values.notation
    return values.read(
        partial(read_date, order=notation.date_order, last_year=last_year, pattern=notation.date_pattern)
    )


def column_of_dates(values: Values, reading: Reading) -> DateColumn:
    refuse_slips(values, reading, "dates")
    pattern, last_year = values.notation.date_pattern, last_year_of(values, reading)
    if any(has_short_year(cell, pattern) for cell in values.distinct):
        reading = read_dates(values, last_year)
        values.notices.append(
            f"Column {values.title} has years of two digits, "
            f"read as {last_year - _CENTURY + 1} to {last_year}."
        )
    seconds = reading.present if len(reading.present) else np.zeros(1)
    parts = [
        DatePart.model_validate({"part": part, "centre": float(np.median(found)), "scale": _scale(found)})
        for part, found in zip(DATE_PARTS, date_parts(seconds).T, strict=True)
        if part == "time" or np.ptp(found)
    ]
    return DateColumn(
        name=values.name,
        median=float(np.quantile(seconds, 0.5, method="lower")),
        parts=parts,
        order=values.notation.date_order,
        last_year=last_year,
        pattern=pattern,
        bounds=date_bounds(float(seconds.min()), float(seconds.max())),
    )


def last_year_of(values: Values, reading: Reading) -> int:
    """The last of the hundred years that two digits stand for: those that keep the dates together."""
    short = np.array([has_short_year(cell, values.notation.date_pattern) for cell in values.distinct])
    short = short[values.codes[~np.isnan(reading.numbers)]]
    years = reading.present.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64) + 1970
    today = datetime.now(UTC).year
    if not len(years):
        return today + _YEARS_AHEAD
    if 2 * short.sum() <= len(years):
        first, last = (int(year) for year in np.quantile(years[~short], [0.01, 0.99]))
    else:
        digits = np.unique(years % _CENTURY)
        gaps = np.diff(digits, append=digits[0] + _CENTURY)
        start = int(digits[(gaps.argmax() + 1) % len(digits)])
        middle = start + int(np.median((years - start) % _CENTURY))
        first = start + (today + _YEARS_AHEAD - middle) // _CENTURY * _CENTURY
        last = first + _CENTURY - int(gaps.max())
    # Most of the years to spare go after the last, since later rows bring later dates.
    return last + max(_CENTURY - 1 - (last - first), 0) * 2 // 3
