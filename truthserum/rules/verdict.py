"""The verdict: a softmax over classes of evidence that adds up."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN, Tally, ballots

PROBABILITY_FLOOR = 0.003
"""Bounds how hard one sure voter can veto a class."""


@dataclass(frozen=True)
class Weights:
    """A weight for each source of evidence and class."""

    voters: Floats  # (2, voters, classes): on a voter's probability, then on its logarithm
    rules: Floats  # (rules, classes)
    bias: Floats  # (classes,)


def voter_evidence(votes: Integers, probabilities: Floats) -> Floats:
    """(rows, 2, voters, classes): each probability and its logarithm; nothing from an abstention."""
    shares = probabilities[:, None].astype(np.float64)
    terms = np.concatenate([shares, np.log(shares + PROBABILITY_FLOOR)], axis=1)
    evidence: Floats = terms * (votes != ABSTAIN)[:, None, :, None]
    return evidence


def rule_evidence(count: Tally, prior: Floats, switch_probability: Floats, shares: Floats) -> Floats:
    """(rows, rules, classes), in the order of RULES: surprise, the switch and the neighbours' shares."""
    runner_up = ballots(count.runner_up[:, None], prior.shape[1])[:, 0]
    terms = [count.posterior - prior, runner_up * switch_probability[:, None], shares[:, :-1]]
    return np.concatenate([term[:, None] for term in terms], axis=1)


def contributions(weights: Weights, of_voters: Floats, of_rules: Floats) -> Floats:
    """(rows, voters + rules + 1, classes): what each voter, each rule and the bias add to a class's score."""
    bias = weights.bias[None, None].repeat(len(of_rules), axis=0)
    return np.concatenate([(of_voters * weights.voters).sum(axis=1), of_rules * weights.rules, bias], axis=1)


def softmax(scores: Floats) -> Floats:
    """(rows, classes): probabilities from scores."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
    return probabilities
