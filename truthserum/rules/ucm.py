"""UCM: "Unlabeled Consensus Modeler" (section 3.2)."""

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import Proposal, best_scoring

UNKNOWN = -1
"""The pseudo-label of a row in conflict."""


def in_conflict(count: Tally) -> Flags:
    """(rows,): whether fewer than 5/6 of the votes cast agree."""
    conflict: Flags = (6 * count.most < 5 * count.cast) | (count.cast == 0)
    return conflict


def pseudo_labels(count: Tally) -> Integers:
    """(rows,): the panel's consensus, or UNKNOWN."""
    return np.where(in_conflict(count), UNKNOWN, count.majority)


def neighbour_shares(distances: Floats, labels: Integers, classes: int) -> Floats:
    """(rows, classes + 1): a distance-weighted KNN's shares, with Unknown last.

    `distances` and `labels` are (rows, neighbours). Neighbours at distance zero share all the weight.
    """
    coincide = distances == 0
    inverse = 1 / np.where(coincide, 1, distances).astype(np.float64)
    weights = np.where(coincide.any(axis=1, keepdims=True), coincide, inverse)
    holds = labels[:, :, None] == np.array([*range(classes), UNKNOWN])
    shares: Floats = (weights[:, :, None] * holds).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return shares


def propose(count: Tally, shares: Floats) -> Proposal:
    """On a row in conflict, the class with the highest vote share plus neighbour share."""
    scores = count.posterior + shares[:, :-1] * in_conflict(count)[:, None]
    return best_scoring(scores, count.majority)
