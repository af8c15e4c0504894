"""A confusion table for each voter, with voters independent given the truth (Dawid and Skene, 1979)."""

import numpy as np

from truthserum.aggregation.jury.model import (
    Estimate,
    JuryModel,
    class_shares,
    log_total,
    most_rounds,
    settled,
)
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats
from truthserum.rules.verdict import softmax

_PRIOR_VOTES = 2.0
"""For each class, each voter starts from this many votes in the pattern of the whole jury."""


def confusion_tables(votes: Votes, probabilities: Floats, prior_votes: float = _PRIOR_VOTES) -> Floats:
    """(voters, vote, true class): the chance of each vote under each class."""
    counts = votes.confusions(probabilities)
    pooled = counts.sum(axis=0) + np.eye(votes.classes) + 1 / votes.classes
    counts += prior_votes * pooled / pooled.sum(axis=0)
    tables: Floats = counts / counts.sum(axis=1, keepdims=True)
    return tables


def fit_dawid_skene(votes: Votes, say: Floats, start: Estimate, *, keep_shares: bool = False) -> Estimate:
    """By expectation-maximisation from `start`. With `keep_shares`, each class stays as common as there."""
    truth, bias = start.probabilities, np.log(start.shares)
    for _ in range(most_rounds(30, len(votes.vote) * votes.classes)):
        evidence = say[:, None, None] * np.log(confusion_tables(votes, truth))
        scores = votes.scores(evidence)
        bias = _bias_for(start.shares, scores, bias) if keep_shares else np.log(class_shares(truth))
        before, truth = truth, softmax(scores + bias)
        if settled(before, truth):
            break
    return Estimate(JuryModel(evidence, bias), truth, log_total(scores + bias))


def _bias_for(shares: Floats, scores: Floats, bias: Floats) -> Floats:
    """Some steps of iterative scaling towards the bias under which the classes have these shares."""
    for _ in range(5):
        bias = bias + np.log(shares / class_shares(softmax(scores + bias)))
    return bias
