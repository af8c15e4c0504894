"""The verdict: a softmax over classes of evidence that adds up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN, Tally

PROBABILITY_FLOOR = 0.003
"""Bounds how hard one sure voter can veto a class."""

_TINY = 1e-300
"""Keeps a logarithm finite where a mistake costs nothing."""


@dataclass(frozen=True)
class Weights:
    """A weight for each source of evidence and class."""

    voters: Floats  # (2, voters, classes): on a voter's probability, then on its logarithm
    rules: dict[str, Floats]  # by name, each (classes,)
    bias: Floats  # (classes,)
    majority: float = 0.0  # a head start for the majority's class, which its voters share


def voter_evidence(votes: Integers, probabilities: Floats) -> Floats:
    """(rows, 2, voters, classes): each probability and its logarithm; nothing from an abstention."""
    shares = probabilities[:, None].astype(np.float64)
    terms = np.concatenate([shares, np.log(shares + PROBABILITY_FLOOR)], axis=1)
    evidence: Floats = terms * (votes != ABSTAIN)[:, None, :, None]
    return evidence


def contributions(
    weights: Weights, count: Tally, of_voters: Floats, of_rules: Mapping[str, Floats]
) -> Floats:
    """(rows, voters + rules + 1, classes): what each voter, each rule and the bias add to a class's score."""
    rows, _, voters, classes = of_voters.shape
    parts = np.empty((rows, voters + len(weights.rules) + 1, classes))
    parts[:, :voters] = (of_voters * weights.voters).sum(axis=1)
    if weights.majority:
        backed = (count.votes == count.majority[:, None]) / np.maximum(count.most, 1)[:, None]
        parts[np.arange(rows), :voters, count.majority] += weights.majority * backed
    for position, (rule, weight) in enumerate(weights.rules.items(), voters):
        parts[:, position] = of_rules[rule] * weight
    parts[:, -1] = weights.bias
    return parts


def softmax(scores: Floats) -> Floats:
    """(rows, classes): probabilities from scores."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
    return probabilities


def expected_costs(probabilities: Floats, costs: Floats) -> Floats:
    """(rows, classes): the cost to expect of deciding each class. `costs` is (true, decided)."""
    # A matrix product would round differently from one size of batch to another.
    expected: Floats = np.einsum("rt,td->rd", probabilities, costs)
    return expected


def log_odds_in_cost(probabilities: Floats, costs: Floats, label: Integers, against: Integers) -> Floats:
    """(rows,): what deciding `label` in place of `against` is expected to save, over what it risks.

    It is positive where `label` is the cheaper. Where all mistakes cost the same, it is the plain log-odds.
    """
    saved = probabilities * (costs[:, against] - costs[:, label]).T
    saving, risk = saved.clip(min=0).sum(axis=1), -saved.clip(max=0).sum(axis=1)
    log_odds: Floats = np.log(saving + _TINY) - np.log(risk + _TINY)
    return log_odds
