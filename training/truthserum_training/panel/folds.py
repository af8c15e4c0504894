"""Folds that keep groups together and the future apart, and samples that keep every class."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Integers
from truthserum.errors import InputError

Split = tuple[Integers, Integers]
"""A fold's training rows and its held-out rows."""

FEWEST_GROUPS = 4

_NEVER_HELD_OUT = -1
_FOLDS = 5
_MOST_HELD_OUT = 20_000
"""Enough rows to weigh a panel and to measure it to a few tenths of a point."""

_FEW_FOLDS = 3
_ENOUGH_TO_LEARN_FROM = 15_000
_LATEST_SHARE, _BLOCKS = 0.6, 6
"""The first block is only learned from, which leaves half of the rows to measure on."""

_SMALL_CLASS = 25
_KEPT_OF_EACH_CLASS = 20


@dataclass(frozen=True)
class Folds:
    """No group has rows on both sides of a split. `in_time`, each fold's rows are later than the last's."""

    splits: list[Split]
    groups: Integers | None = None  # (rows,)
    in_time: bool = False

    def training_folds(self, fold: int) -> frozenset[int]:
        """The folds whose labels the rules that decide this one may learn from."""
        return frozenset(range(fold if self.in_time else len(self.splits))) - {fold}

    @property
    def measured(self) -> list[int]:
        """The earliest fold in time has no earlier one to learn from, so it is only learned from."""
        return [fold for fold in range(len(self.splits)) if self.training_folds(fold)]

    def measured_rows(self) -> Integers:
        """Fold after fold, as the held-out decisions are."""
        return np.concatenate([self.splits[fold][1] for fold in self.measured])


def assign_folds(
    labels: Integers, eligible: Integers, *, groups: Integers | None = None, times: Integers | None = None
) -> Folds:
    """Hold out the `eligible` rows, or in a large table some of them. Rows must be in random order."""
    if not len(labels):
        return Folds([])
    own = np.arange(len(labels)) if groups is None else groups
    if times is not None:
        return Folds(_in_time(eligible, own, times), groups, in_time=True)
    held_out, count = eligible, _FOLDS
    if len(eligible) > _MOST_HELD_OUT:
        held_out, count = _whole_groups(eligible, own, min(_MOST_HELD_OUT, len(eligible) // 4)), _FEW_FOLDS
    folds = np.full(len(labels), _NEVER_HELD_OUT)
    folds[held_out] = _deal(labels[held_out], own[held_out], count)
    return Folds(_with_even_classes(splits(folds), labels), groups)


def splits(folds: Integers) -> list[Split]:
    """From the fold in which each row is held out, (rows,).

    Where enough rows are never held out, every fold trains on just those, so that one fit serves all.
    """
    never = folds == _NEVER_HELD_OUT
    shared = never.sum() >= _ENOUGH_TO_LEARN_FROM
    return [
        (np.flatnonzero(never if shared else folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[~never])
    ]


def _whole_groups(rows: Integers, groups: Integers, wanted: int) -> Integers:
    """The rows of random groups, until there are `wanted` rows and enough groups."""
    _, first, group, sizes = np.unique(
        groups[rows], return_index=True, return_inverse=True, return_counts=True
    )
    # A large group tends to show first, and a few such would fill the folds. So each is ranked by the chance
    # that a group of its size shows as early as it did, which is even over all sizes.
    order = np.argsort(1 - (1 - first / len(rows)) ** sizes, kind="stable")
    taken = max(int(np.searchsorted(np.cumsum(sizes[order]), wanted)) + 1, FEWEST_GROUPS)
    return rows[np.isin(group, order[:taken])]


def _deal(labels: Integers, groups: Integers, count: int) -> Integers:
    """Groups are dealt like cards, by class and size, so that a class of one row needs no special case."""
    _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("The rows that can be held out are all in one group: there must be several.")
    folds = np.empty(len(sizes), dtype=np.int64)
    folds[np.lexsort((first, -sizes, labels[first]))] = np.arange(len(sizes)) % count
    return folds[group]


def _with_even_classes(found: list[Split], labels: Integers) -> list[Split]:
    """Every fold trains on as many rows of a small class as the fold with the fewest.

    Otherwise the classes that are a row short would be the held-out rows' own. The rules would learn to
    favour them, which gains on these rows and loses on fresh ones.
    """
    sizes = np.bincount(labels)
    fewest = np.min([np.bincount(labels[training], minlength=len(sizes)) for training, _ in found], axis=0)
    allowed = np.where(sizes <= _SMALL_CLASS, fewest, sizes)
    if not allowed.any():
        return found
    return [
        (training[_rank_in_class(labels[training]) < allowed[labels[training]]], held_out)
        for training, held_out in found
    ]


def _rank_in_class(labels: Integers) -> Integers:
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), dtype=np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _in_time(eligible: Integers, groups: Integers, times: Integers) -> list[Split]:
    """The latest rows, in blocks. Each block is decided by voters that learned from earlier rows alone."""
    latest = np.sort(times[eligible])[-int(_LATEST_SHARE * len(times)) :]
    starts = np.unique(latest[np.arange(_BLOCKS) * len(latest) // _BLOCKS])
    found: list[Split] = []
    for start, end in zip(starts, [*starts[1:], latest[-1] + 1], strict=True):
        # A large table's blocks are thinned, since shorter ones would miss a change.
        held_out = eligible[(times[eligible] >= start) & (times[eligible] < end)][: _MOST_HELD_OUT // _BLOCKS]
        training = np.flatnonzero((times < start) & ~np.isin(groups, groups[held_out]))
        if len(training):
            found.append((training, held_out))
    if len(found) < 2:
        raise InputError(
            "--time cannot cut the latest rows into two periods with earlier rows to learn from: it needs "
            "more different times among them, and with --group, earlier rows of other groups."
        )
    return found


def sample_rows(labels: Integers, most: int | None, random: np.random.Generator) -> Integers:
    """At most `most` rows, in their own order, at random but for a few of every class."""
    if most is None or len(labels) <= most:
        return np.arange(len(labels))
    priority = random.random(len(labels))
    for label in np.unique(labels):
        priority[np.flatnonzero(labels == label)[:_KEPT_OF_EACH_CLASS]] -= 1
    return np.sort(np.argsort(priority)[:most])
