"""Two models of how voters err, each fitted to votes alone by expectation-maximisation.

In both, `weight` is (voters,): the power to which each one's likelihood is raised.
"""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.jury.minimising import log_total
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats
from truthserum.rules.verdict import softmax

PRIOR_VOTES = 4.0
"""Each voter starts from this many votes in the pattern of the whole jury."""

_MOST_CELLS = 150_000_000
"""Over all the rounds of a fit, which bounds the time."""

_SETTLED = 3e-4
_TINY = 1e-150


@dataclass(frozen=True)
class Fit:
    """An item's score for a class is the logarithm of its share, plus the evidence of each vote."""

    tables: Floats  # (voters, vote, class)
    probabilities: Floats  # (items, classes)
    log_likelihood: float
    parameters: float  # those of a voter with few votes have hardly left the prior, and count in part

    @property
    def shares(self) -> Floats:
        return _shares(self.probabilities)


def fit_lures(votes: Votes, weight: Floats, skill: Floats, prior_votes: float = PRIOR_VOTES) -> Fit:
    """Each item has one tempting wrong answer, its lure, so that wrong votes may coincide.

    A voter knows the answer, falls for the lure, or guesses by its own habits, each at a rate of its own.
    Agreement among voters that are easily lured then counts for little. It starts from `skill`, (voters,).
    """
    classes, habits, power = votes.classes, votes.habits, weight[:, None]
    knows, lured = skill[:, None], skill[:, None] / 4
    guesses = (1 - knows - lured) * (habits + 1) / (habits + 1).sum(axis=1, keepdims=True)
    truth = np.full((votes.items, classes), 1 / classes)
    differ = (1 - np.eye(classes)) / (classes - 1)
    for rounds_left in _rounds(60, truth.size + len(votes.vote)):
        # The likelihood of a truth and a lure is a product of one factor for each, so no pair is listed.
        for_truth, for_lure = power * np.log1p(knows / guesses), power * np.log1p(lured / guesses)
        truth_scores, lure_scores = votes.support(for_truth) + np.log(_shares(truth)), votes.support(for_lure)
        as_truth, as_lure = softmax(truth_scores) + _TINY, softmax(lure_scores) + _TINY
        joint = as_truth * (as_lure @ differ)
        total = joint.sum(axis=1, keepdims=True)
        before, truth, lure = truth, joint / total, as_lure * (as_truth @ differ) / total
        if not rounds_left or _settled(before, truth):
            break
        known = votes.hits(truth) * knows / (knows + guesses)
        fallen = votes.hits(lure) * lured / (lured + guesses)
        counts = np.column_stack([known.sum(axis=1), fallen.sum(axis=1), habits - known - fallen])
        pooled = weight @ counts + np.array([2, 0.5, *[1.5 / classes] * classes])
        counts += prior_votes * pooled / pooled.sum()
        knows, lured, guesses = np.split(counts / counts.sum(axis=1, keepdims=True), [1, 2], axis=1)
    of_guesses = (power * habits * np.log(guesses)).sum()
    return Fit(
        # Of an item's two leading classes, one is the truth and the other the lure: this is their log-odds.
        tables=(for_truth - for_lure)[:, :, None] * np.eye(classes),
        probabilities=truth,
        log_likelihood=log_total(truth_scores) + log_total(lure_scores) + np.log(total).sum() + of_guesses,
        parameters=_parameters(votes, weight, min(classes + 1, classes * (classes - 1)), prior_votes),
    )


def fit_confusions(votes: Votes, weight: Floats, truth: Floats) -> Fit:
    """Each voter has a table of confusions and errs on its own (Dawid and Skene, 1979).

    It starts from the probabilities `truth`, (items, classes).
    """
    classes = votes.classes
    for _ in _rounds(30, len(votes.vote) * classes):
        tables = weight[:, None, None] * np.log(confusion_tables(votes, truth, PRIOR_VOTES / 2))
        scores = votes.scores(tables) + np.log(_shares(truth))
        before, truth = truth, softmax(scores)
        if _settled(before, truth):
            break
    parameters = _parameters(votes, weight, classes * (classes - 1), PRIOR_VOTES / 2 * classes)
    return Fit(tables, truth, log_total(scores), parameters)


def confusion_tables(votes: Votes, truth: Floats, prior_votes: float) -> Floats:
    """(voters, vote, true class): the chance of each vote under each class, given each item's `truth`."""
    counts = votes.confusions(truth)
    pooled = counts.sum(axis=0) + np.eye(votes.classes) + 1 / votes.classes
    counts += prior_votes * pooled / pooled.sum(axis=0)
    tables: Floats = counts / counts.sum(axis=1, keepdims=True)
    return tables


def _parameters(votes: Votes, weight: Floats, each: int, prior_votes: float) -> float:
    return each * float(1 + weight @ (votes.cast / (votes.cast + prior_votes)))


def _shares(truth: Floats) -> Floats:
    """(classes,): smoothed, so that no class is ever ruled out."""
    shares: Floats = (truth.sum(axis=0) + 1) / sum(truth.shape)
    return shares


def _rounds(wanted: int, cells: int) -> range:
    """A countdown. Rounds that each go over many cells are fewer."""
    return range(min(wanted, max(_MOST_CELLS // max(cells, 1), wanted // 5)))[::-1]


def _settled(before: Floats, after: Floats) -> bool:
    return bool(np.abs(after - before).sum() < _SETTLED * len(after))
