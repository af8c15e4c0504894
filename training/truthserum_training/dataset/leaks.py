"""Columns that give the target away."""

import shlex
from collections.abc import Collection, Mapping

import numpy as np
from scipy.stats import hypergeom

from truthserum.arrays import Flags, Floats, Integers
from truthserum.parsing import shown
from truthserum_training.dataset.levels import FEW_LEVELS
from truthserum_training.dataset.quick_model import side_by_side

_MOST_ROWS = 5_000
_FEWEST_ROWS = 20
_ERRORS_LEFT = 0.01

_NEARLY_ALL = 0.95
_BY_CHANCE = 1e-6


def class_shown_by(blank: Flags, labels: Integers, *, amounts: bool) -> int | None:
    """The class that a column shows by being filled in or not, if any. Both arrays are (rows,).

    Such a column is filled in once the outcome is known. It is blank when a decision is needed, and since
    a blank is valid input, nothing else would show that every decision is then the same.
    """
    sizes = np.bincount(labels)
    blanks = np.bincount(labels[blank], minlength=len(sizes))
    filled_for = int((sizes - blanks).argmax())
    # A tick or a word that a part of one class has may well be its cause. An amount or a date seldom is.
    part = 0.2 if amounts and filled_for != sizes.argmax() else 0.5
    # It is filled in for a part of one class alone, or for all but the commonest.
    for counts, label, coverage in (
        (sizes - blanks, filled_for, part),
        (blanks, int(sizes.argmax()), _NEARLY_ALL),
    ):
        own, others = counts[label], counts.sum() - counts[label]
        pure = own >= _NEARLY_ALL * counts.sum() and others <= (1 - _NEARLY_ALL) * (
            len(labels) - sizes[label]
        )
        chance = hypergeom.sf(own - 1, len(labels), sizes[label], own + others) if pure else 1
        if own >= coverage * sizes[label] and chance < _BY_CHANCE:
            return label
    return None


def placeholders(numbers: Floats) -> Flags:
    """(rows,): where many different amounts stand beside one far commoner value, such as 0, that value."""
    distinct, counts = np.unique(numbers, return_counts=True)
    stands_out = len(distinct) > FEW_LEVELS and counts.max() > len(numbers) / 5
    found: Flags = (numbers == distinct[counts.argmax()]) & stands_out
    return found


def giving_away(
    blocks: Mapping[str, Floats], numeric: Collection[str], labels: Integers, groups: Integers | None
) -> list[str]:
    """The columns that alone fix nearly all the errors of always guessing the largest class.

    Such a column is kept, since it may be the true cause. If it is a leak, rows come without its value, and
    are referred.
    """
    rows = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
    # Any column seems to know the label of a case that it has seen before, so copies and groups count once.
    cases = side_by_side(blocks.values(), rows) if groups is None else groups[rows]
    if len(once := np.sort(np.unique(cases, axis=0, return_index=True)[1])) >= _FEWEST_ROWS:
        rows = rows[once]
    labels = labels[rows]
    if len(labels) < _FEWEST_ROWS:
        return []
    counts = np.bincount(labels)
    baseline = len(labels) - counts.max()
    leaking = []
    for name, block in blocks.items():
        values = block[rows, 0] if name in numeric else block[rows] @ np.arange(1, block.shape[1] + 1)
        errors = _errors_by_value(values, labels)
        if name in numeric:
            errors = min(errors, _errors_by_order(values, labels, int(np.count_nonzero(counts))))
        if errors <= _ERRORS_LEFT * baseline and baseline >= 5:
            leaking.append(name)
    return leaking


def leak_notices(leaking: list[str]) -> list[str]:
    notices = [
        f"Column {shown(name)} alone gives the target away. If it is not known when a decision is needed, "
        f"pass --ignore {shlex.quote(name)}."
        for name in leaking[:5]
    ]
    return [*notices, f"{len(leaking) - 5} more columns give the target away."] if leaking[5:] else notices


def _errors_by_value(values: Floats, labels: Integers) -> int:
    """Guess each value's most common label. A value seen once counts as an error."""
    _, groups = np.unique(values, return_inverse=True)
    counts = np.zeros((groups.max() + 1, labels.max() + 1), dtype=np.int64)
    np.add.at(counts, (groups, labels), 1)
    best = counts.max(axis=1)
    return int(len(labels) - best[best > 1].sum())


def _errors_by_order(values: Floats, labels: Integers, classes: int) -> int:
    """How many more times the label changes along the column than it must. Ties lie in random order."""
    return int(np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")]))) - (classes - 1)
