"""Folds and samples that keep every class, however rare."""

import numpy as np

from truthserum.arrays import Integers

NEVER_HELD_OUT = -1

_FOLDS = 5
_MOST_HELD_OUT = 20_000
"""Enough rows to weigh a panel and to measure it to a few tenths of a point."""

_FEW_FOLDS = 3
_ENOUGH_TO_LEARN_FROM = 15_000
_KEPT_OF_EACH_CLASS = 20


def assign_folds(labels: Integers, eligible: Integers) -> Integers:
    """(rows,): the fold in which each row is held out. Rows must be in random order.

    The `eligible` rows of each class are dealt out in turn, so that even a class of one row needs no
    special case. A large table holds out a quarter of them at most, in fewer folds.
    """
    held_out, count = eligible, _FOLDS
    if len(eligible) > _MOST_HELD_OUT:
        held_out, count = eligible[: min(_MOST_HELD_OUT, len(eligible) // 4)], _FEW_FOLDS
    folds = np.full(len(labels), NEVER_HELD_OUT)
    folds[held_out[np.argsort(labels[held_out], kind="stable")]] = np.arange(len(held_out)) % count
    return folds


def splits(folds: Integers) -> list[tuple[Integers, Integers]]:
    """The training rows and the held-out rows of each fold.

    Where enough rows are never held out, every fold trains on just those, so that one fit serves all.
    """
    never = folds == NEVER_HELD_OUT
    shared = never.sum() >= _ENOUGH_TO_LEARN_FROM
    return [
        (np.flatnonzero(never if shared else folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[~never])
    ]


def sample_rows(labels: Integers, most: int | None, random: np.random.Generator) -> Integers:
    """At most `most` rows, in their own order, at random but for a few of every class."""
    if most is None or len(labels) <= most:
        return np.arange(len(labels))
    priority = random.random(len(labels))
    for label in np.unique(labels):
        priority[np.flatnonzero(labels == label)[:_KEPT_OF_EACH_CLASS]] -= 1
    return np.sort(np.argsort(priority)[:most])
