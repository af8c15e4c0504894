"""Keeping the rows that something is measured on away from what is measured."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Integers


def set_aside(labels: Integers, share: float) -> Integers:
    """About this share of each class, but never its first row. Rows must be in random order."""
    by_class = np.argsort(labels, kind="stable")
    picked = by_class[np.diff(np.floor(np.arange(len(labels) + 1) * share)) > 0]
    return np.setdiff1d(picked, np.unique(labels, return_index=True)[1])


def unlike(unlabeled: Iterable[NDArray[Any]], labelled: Iterable[NDArray[Any]]) -> Integers:
    """The unlabeled rows that repeat no labelled row. A file of all rows is often given as the unlabeled."""
    known = {hash(row.tobytes()) for row in labelled}
    return np.flatnonzero([hash(row.tobytes()) not in known for row in unlabeled])
