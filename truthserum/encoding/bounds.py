"""How far beyond the training values a number or a date may lie before the model has no basis for it."""

import math

from truthserum.encoding.profile import Profile
from truthserum.encoding.schema import Bounds, Column, DateColumn, NumberColumn, Schema

_MAGNITUDES = 5
"""A long tail seldom reaches this many times further than it has before."""

_RANGES = 50
_GROWING_FROM = 1e7
"""Timestamps, dates such as 20240131 and serial numbers soon leave a narrow range behind."""

_DATE_RANGES = 5
_DATE_SECONDS = 30 * 365.25 * 86_400
_ASSUMED_DEVIATIONS = 3
_FEWEST_DEVIATIONS = 30


def number_bounds(low: float, high: float) -> Bounds:
    """From the smallest and the largest training value."""
    by_magnitude = _MAGNITUDES * max(abs(low), abs(high))
    margin = min(by_magnitude, _RANGES * (high - low))
    return low - margin, high + (by_magnitude if low >= _GROWING_FROM else margin)


def date_bounds(low: float, high: float) -> Bounds:
    """In seconds. Rows that are served have later dates than any in training."""
    margin = max(_DATE_RANGES * (high - low), _DATE_SECONDS)
    return low - margin, high + margin


def with_bounds(schema: Schema, profile: Profile) -> Schema:
    """Bundles of formats 1 and 2 stored no bounds, so theirs are estimated."""
    varying = {spread.name for spread in profile.columns if spread.edges}
    columns = [
        _with_estimate(column, profile.rows) if column.name in varying else column
        for column in schema.columns
    ]
    return schema.model_copy(update={"columns": columns})


def _with_estimate(column: Column, rows: int) -> Column:
    if isinstance(column, NumberColumn) and column.bounds is None:
        scale, bounds_of = column.scale, number_bounds
    elif isinstance(column, DateColumn) and column.bounds is None:
        scale, bounds_of = column.parts[0].scale, date_bounds
    else:
        return column
    median = column.median
    low, high = bounds_of(median - _ASSUMED_DEVIATIONS * scale, median + _ASSUMED_DEVIATIONS * scale)
    # By Samuelson's inequality, no training value lay further than this from the median.
    reach = scale * max(math.sqrt(rows) + 1, _FEWEST_DEVIATIONS)
    return column.model_copy(update={"bounds": (min(low, median - reach), max(high, median + reach))})
