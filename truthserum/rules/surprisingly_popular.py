"""The surprisingly popular rule: HMTS in Luo and Liu, "Machine truth serum" (Eq. 4-6, 10, 11)."""

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN, Tally, ballots
from truthserum.rules.proposal import Proposal, best_scoring

SMALLEST_BELIEF = 1e-6
"""Keeps the ratio in Eq. 10 defined."""


def peer_agreement(count: Tally) -> Floats:
    """Eq. 4, (rows, voters): the share of its peers that voted as each voter did.

    NaN for a voter that abstained or had no peers.
    """
    alike = np.take_along_axis(count.counts, count.votes, axis=1) - 1
    peers = count.cast[:, None] - 1
    return np.where((count.votes != ABSTAIN) & (peers > 0), alike / np.maximum(peers, 1), np.nan)


def expected_shares(votes: Integers, beliefs: Floats) -> Floats:
    """Eq. 5 and 10, (rows, voters, classes): the vote shares that each voter expects.

    `beliefs` (rows, voters, classes) is the agreement that a voter would expect if it chose each class.
    What its own vote leaves is divided among the other classes in proportion to those beliefs.
    """
    chosen = ballots(votes, beliefs.shape[2])
    clipped = np.minimum(np.maximum(beliefs, SMALLEST_BELIEF, dtype=np.float64), 1)
    own, others = clipped * chosen, clipped * ~chosen
    left = 1 - own.sum(axis=2, keepdims=True)
    shares: Floats = own + others * (left / others.sum(axis=2, keepdims=True))
    return shares


def prior(votes: Integers, expected: Floats) -> Floats:
    """Eq. 6 and 11, (rows, classes): the mean of `expected` over the voters that voted; even if none did."""
    voted = votes != ABSTAIN
    cast = voted.sum(axis=1, keepdims=True)
    total = np.einsum("rvc,rv->rc", expected, voted.astype(np.float64))
    mean: Floats = np.where(cast > 0, total / np.maximum(cast, 1), 1 / expected.shape[2])
    return mean


def propose(count: Tally, prior: Floats) -> Proposal:
    """Section 4.3: the class with the largest surprise.

    Surprises sum to zero, so where none is positive all are zero and the majority keeps the draw.
    """
    return best_scoring(count.posterior - prior, count.majority)
