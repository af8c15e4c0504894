"""Whether the items that have a true label can be a random sample of all the items."""

from math import erfc, sqrt

import numpy as np

from truthserum.arrays import Flags, Floats, Integers

_CHANCE = 0.001
"""Each check takes at most about this share of random samples for biased ones."""

FEWEST_TO_TEST = 10


def why_not_random(counts: Floats, truth: Integers) -> str | None:
    """The reason, if they plainly are none. A bias that does not show in the votes goes unnoticed.

    `counts` is (items, classes), the votes for each class. `truth` is (items,), negative where unknown.
    """
    known = truth >= 0
    if known.all():
        return None
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    classes = np.unique(truth[known])
    if len(classes) == 1 and (shares.argmax(axis=1) == classes[0]).mean() ** known.sum() < _CHANCE:
        return "they all have one true label, though the voters often give others"
    if known.sum() < FEWEST_TO_TEST:
        return None
    if _is_unusual(shares, known):
        return "their votes go to other labels than the other items' votes do"
    if _is_unusual(shares.max(axis=1, keepdims=True), known):
        return "their voters agree far more, or far less, than on the other items"
    return None


def differ_in_groups(groups: Integers, known: Flags) -> bool:
    """Whether some groups plainly have more of their items labelled than others. Both are (items,)."""
    if known.sum() < FEWEST_TO_TEST or known.all():
        return False
    return _is_unusual(np.eye(groups.max() + 1)[groups], known)


def _is_unusual(values: Floats, drawn: Flags) -> bool:
    """Whether a random draw of as many rows would seldom have means so far from those of all rows."""
    rows, count = len(values), int(drawn.sum())
    # The largest value's own weight keeps one rare item in the sample from looking like a bias.
    variance = (
        values.var(axis=0) / count * (rows - count) / (rows - 1) + (np.ptp(values, axis=0) / count) ** 2
    )
    gaps = np.abs(values[drawn].mean(axis=0) - values.mean(axis=0)) / np.sqrt(variance.clip(min=1e-12))
    return erfc(gaps.max() / sqrt(2)) * len(gaps) < _CHANCE
