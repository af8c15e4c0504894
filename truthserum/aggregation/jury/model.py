"""What every model of a jury comes to: evidence that adds up."""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.jury.pairs import Copies
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats
from truthserum.rules.verdict import softmax

UNMEASURED = (
    "With no true labels, reliability and confidence are estimates from how the voters agree. They assume "
    "that most voters beat chance, and they cannot see a mistake that nearly all voters share."
)

_MOST_CELLS = 150_000_000
_SETTLED = 3e-4


@dataclass(frozen=True)
class JuryModel:
    """An item's score for a class is the bias plus the evidence of each vote on it."""

    evidence: Floats  # (voters, vote, class)
    bias: Floats  # (classes,)

    def scores(self, votes: Votes) -> Floats:
        """(items, classes)"""
        return votes.scores(self.evidence) + self.bias

    def probabilities(self, votes: Votes) -> Floats:
        """(items, classes)"""
        return softmax(self.scores(votes))


@dataclass(frozen=True)
class Jury:
    """What the votes alone say of their voters."""

    model: JuryModel
    copies: Copies
    redundancy: float  # how many votes are worth one independent vote, beyond what copies explain
    confusions: Floats  # (voters, vote, true class): expected counts


@dataclass(frozen=True)
class Estimate:
    """One model of how voters err, fitted to votes alone."""

    model: JuryModel
    probabilities: Floats  # (items, classes)
    log_likelihood: float  # of the votes

    @property
    def shares(self) -> Floats:
        return class_shares(self.probabilities)


def class_shares(probabilities: Floats) -> Floats:
    """(classes,): smoothed, so that no class is ever ruled out."""
    items, classes = probabilities.shape
    shares: Floats = (probabilities.sum(axis=0) + 1) / (items + classes)
    return shares


def most_rounds(wanted: int, cells: int) -> int:
    """Of expectation-maximisation. Rounds that each go over many `cells` are fewer, which bounds the time."""
    return min(wanted, max(_MOST_CELLS // max(cells, 1), wanted // 5))


def settled(before: Floats, after: Floats) -> bool:
    """Whether a round has left the items' probabilities about where they were."""
    return bool(np.abs(after - before).sum() < _SETTLED * len(after))


def log_total(scores: Floats) -> float:
    """The sum over items of the logarithm of the sum of `exp(scores)`."""
    highest = scores.max(axis=1, keepdims=True)
    return float(highest.sum() + np.log(np.exp(scores - highest).sum(axis=1)).sum())


def log_loss(scores: Floats, truth: Floats) -> tuple[float, Floats]:
    """The loss, and its gradient in the scores."""
    return log_total(scores) - float((scores * truth).sum()), softmax(scores) - truth
