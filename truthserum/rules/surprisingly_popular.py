"""The surprisingly popular rule: HMTS in Luo and Liu, "Machine truth serum" (Eq. 4-6, 10, 11)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.definition import ByClass, Definition, GraphOutputs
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


def with_stated(beliefs: Floats, agreement: Floats) -> Floats:
    """`beliefs`, (rows, voters, classes), but what the last voters stated where `agreement` is not NaN."""
    if (unstated := np.isnan(agreement)).all():
        return beliefs
    first = beliefs.shape[1] - agreement.shape[1]
    stated = np.where(unstated[:, :, None], beliefs[:, first:], agreement[:, :, None])
    return np.concatenate([beliefs[:, :first], stated], axis=1)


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


@dataclass(frozen=True)
class Beliefs:
    """What the voters expected."""

    agreement: Floats  # (rows, voters): the share expected to agree; NaN for an abstention
    prior: Floats  # (rows, classes)

    @classmethod
    def of(cls, votes: Integers, expected: Floats) -> "Beliefs":
        """From the vote shares that each voter expects, (rows, voters, classes)."""
        own = expected[np.arange(len(votes))[:, None], np.arange(votes.shape[1]), votes]
        return cls(np.where(votes == ABSTAIN, np.nan, own), prior(votes, expected))


@dataclass
class SurprisinglyPopularAnswer:
    """`proposed` has the largest posterior minus prior; it becomes `label` where the guard allows."""

    label: str
    proposed: str
    prior: dict[str, float]
    posterior: dict[str, float]


def _observe(count: Tally, graphs: GraphOutputs) -> Beliefs:
    beliefs = with_stated(graphs.panel["beliefs"], graphs.agreement)
    return Beliefs.of(count.votes, expected_shares(count.votes, beliefs))


def _details(count: Tally, beliefs: Beliefs, classes: tuple[str, ...]) -> list[Any]:
    return [ByClass(beliefs.prior, classes), ByClass(count.posterior, classes)]


def _because(answer: SurprisinglyPopularAnswer) -> str:
    got, expected = answer.posterior[answer.label], answer.prior[answer.label]
    return f"it got {got:.0%} of the votes where the voters expected {expected:.0%}"


DEFINITION = Definition(
    title="The surprisingly popular rule",
    observe=_observe,
    propose=lambda count, beliefs: propose(count, beliefs.prior),
    evidence=lambda count, beliefs: count.posterior - beliefs.prior,
    answer=SurprisinglyPopularAnswer,
    details=_details,
    because=_because,
    recorded=lambda beliefs: {"beliefs": beliefs.agreement},
)
