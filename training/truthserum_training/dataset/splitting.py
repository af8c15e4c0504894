"""Which rows must be held out together, and in what order of time they came."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from truthserum.arrays import Flags, Integers
from truthserum.bundles.training_rows import fingerprints
from truthserum.encoding.rows import Encoded

_BY_CHANCE = 0.05
"""A row is distinctive if fewer other rows than this are expected to equal it by chance."""


def distinctive(encoded: Encoded) -> Flags:
    """(rows,): those that no other row would equal unless it were a copy.

    In a table of a few columns with a few values each, equal rows are different cases that look alike, and
    fresh rows will equal them too. Votes are left aside, since voters agree far more often than chance.
    """
    _, first, same = np.unique(_of_inputs(encoded), return_index=True, return_inverse=True)
    expected = np.full(len(first), np.log(len(first) or 1))
    for column in encoded.features[first].T:
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected += np.log(counts[value] / len(first))
    # A text or an image is not written twice by chance.
    found: Flags = (expected < np.log(_BY_CHANCE)) | bool(encoded.cells)
    return found[same]


def with_copies(encoded: Encoded, groups: Integers | None) -> Integers | None:
    """(rows,): the `groups`, joined wherever a row copies another. None if every row stands alone."""
    rows = np.arange(len(encoded))
    links = [] if groups is None else [_first_alike(groups)]
    copied = _first_alike(_of_inputs(encoded))
    if (copied != rows).any():
        links.append(np.where(distinctive(encoded), copied, rows))
    if not links:
        return None
    ends = np.tile(rows, len(links)), np.concatenate(links)
    count, joined = connected_components(sparse.coo_array((np.ones(len(ends[0])), ends), (len(rows),) * 2))
    return joined if count < len(rows) else None


def _of_inputs(encoded: Encoded) -> Integers:
    return fingerprints(replace(encoded, votes=encoded.votes[:, :0], numbers=encoded.numbers[:, :0]))


def _first_alike(values: Integers) -> Integers:
    _, first, same = np.unique(values, return_index=True, return_inverse=True)
    return first[same]
