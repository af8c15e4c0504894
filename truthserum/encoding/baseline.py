"""The baseline of reasons: a few made-up rows in which each column is spread as it was in training."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from truthserum.encoding.profile import ColumnSpread, Profile
from truthserum.encoding.schema import BooleanColumn, CategoryColumn, Column, DateColumn, NumberColumn, Schema
from truthserum.parsing.dates import date_text

_MOST_ROWS = 16
_FEWEST_ROWS = 4
_CELLS = 1024
"""The work of a row's reasons grows with the baseline's cells, so a wide table has fewer rows."""


def baseline_rows(schema: Schema, profile: Profile) -> list[dict[str, Any]]:
    """A Latin hypercube over the profile, as JSON rows. Texts, images and votes have none, and are blank.

    One typical row would not do: a column's commonest value could then never be a reason.
    """
    count = min(max(_CELLS // len(schema.columns), _FEWEST_ROWS), _MOST_ROWS)
    spreads = {spread.name: spread for spread in profile.columns}
    # Unlike that of a Generator, this stream is the same in every release of numpy.
    random = np.random.RandomState(0)
    rows: list[dict[str, Any]] = [dict.fromkeys(schema.names) for _ in range(count)]
    for column in schema.columns:
        if (spread := spreads.get(column.name)) is not None:
            quantiles = (random.permutation(count) + 0.5) / count
            bins = np.searchsorted(np.cumsum(spread.shares), quantiles)
            choices = _values_by_bin(column, spread)
            for turn, (row, position) in enumerate(zip(rows, bins.tolist(), strict=True)):
                if position < len(choices) and (values := choices[position]):
                    row[column.name] = values[turn % len(values)]
    return rows


def _values_by_bin(column: Column, spread: ColumnSpread) -> list[list[Any]]:
    """The values that stand for each bin but the last, which holds the missing ones."""
    match column:
        case NumberColumn():
            middles = _middles(spread.edges, column.median, column.scale)
            return [[column.spelt(value)] for value in middles]
        case DateColumn():
            middles = _middles(spread.edges, column.median, column.parts[0].scale)
            return [[date_text(seconds)] for seconds in middles]
        case BooleanColumn():
            return [[column.mode], [not column.mode]]
        case CategoryColumn():
            named = len(spread.bins) - 2
            return [*([level] for level in column.levels[:named]), column.levels[named:]]
    return []


def _middles(edges: list[float], median: float, scale: float) -> list[float]:
    """The median for its own bin, and else the bin's middle. The two open bins are taken to be narrow."""
    if not edges:
        return [median]
    width = float(np.diff(edges).min()) if len(edges) > 1 else 2 * (abs(median - edges[0]) or scale)
    bounds = [edges[0] - width, *edges, edges[-1] + width]
    # The edges have been through float32, which would turn a 1 into 1.00000004.
    decimals = 5 - math.floor(math.log10(scale))
    middles = [round((low + high) / 2, decimals) for low, high in pairwise(bounds)]
    if median not in edges:
        middles[np.searchsorted(edges, median)] = median
    return middles
