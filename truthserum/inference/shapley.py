"""Shapley values from walks: each turns a baseline row into the explained row, one column at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from math import factorial

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, in_chunks

STEPS = 2048
"""About how many steps a row's walks have in all. Each step is one run of the model on one row."""

_STEPS_AT_ONCE = 256

Worth = Callable[[Integers, Flags], Floats]
"""Scores mixed rows. It takes their baseline rows, and (rows, columns): the explained row's cells."""


@dataclass(frozen=True)
class Walks:
    """Equally many start from each baseline row. The same ones serve for every explained row."""

    starts: Integers  # (walks,): a baseline row
    orders: Integers  # (walks, columns): when each column's turn comes

    @classmethod
    def planned(cls, baseline_rows: int, columns: int, steps: int = STEPS) -> "Walks":
        """Every order where the steps allow that. Else random ones, which differ from one start to the next.

        Each random order is also walked backwards, which makes the values exact for interactions of two.
        """
        pairs = max(steps // (2 * baseline_rows * columns), 1)
        if factorial(columns) <= 2 * pairs:
            orders = np.tile(list(permutations(range(columns))), (baseline_rows, 1))
        else:
            forwards = np.random.RandomState(0).rand(baseline_rows * pairs, columns).argsort(axis=1)
            orders = np.stack([forwards, columns - 1 - forwards], axis=1).reshape(-1, columns)
        return cls(np.arange(baseline_rows).repeat(len(orders) // baseline_rows), orders)


def shapley_values(
    worth: Worth, walks: Walks, *, differs: Flags, of_baseline: Floats, of_row: float
) -> Floats:
    """(columns,): each column's mean gain at its turn. They add up to `of_row` less the mean `of_baseline`.

    `differs` (baseline rows, columns) marks the cells that are not the explained row's already.
    """
    columns = differs.shape[1]
    moving = differs[walks.starts]
    # Columns that change nothing go last, where they take no step.
    turns = np.where(moving, walks.orders, columns).argsort(axis=1, kind="stable").argsort(axis=1)
    lengths = moving.sum(axis=1)
    worths = np.full((len(turns), columns + 1), of_row)
    worths[:, 0] = np.where(lengths > 0, of_baseline[walks.starts], of_row)
    taken = np.arange(columns)
    walk, step = np.nonzero((taken > 0) & (taken < lengths[:, None]))
    for chunk in in_chunks(len(walk), _STEPS_AT_ONCE):
        these, so_far = walk[chunk], step[chunk]
        worths[these, so_far] = worth(walks.starts[these], turns[these] < so_far[:, None])
    values: Floats = np.take_along_axis(np.diff(worths), turns, axis=1).mean(axis=0)
    return values
