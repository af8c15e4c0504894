"""A model in which wrong votes may coincide, because each item has one tempting wrong answer, its lure.

A voter knows the answer, falls for the lure, or guesses by its own habits, each at a rate of its own.
Agreement among voters that are easily lured then counts for little.
"""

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

_PRIOR_KNOWS, _PRIOR_LURED, _PRIOR_GUESSES = 2.0, 0.5, 1.5
"""The votes that each voter is credited with before any is seen."""

_TINY = 1e-150


def fit_lures(votes: Votes, say: Floats) -> Estimate:
    """By expectation-maximisation. `say` is (voters,): the power to which each one's likelihood is raised."""
    classes, habits, say = votes.classes, votes.habits, say[:, None]
    totals = votes.cast[:, None] + _PRIOR_KNOWS + _PRIOR_LURED + _PRIOR_GUESSES
    knows = _first_skills(votes)[:, None]
    lured = knows / 4
    guesses = (1 - knows - lured) * (habits + 1) / (habits + 1).sum(axis=1, keepdims=True)
    truth = np.full((votes.items, classes), 1 / classes)
    differ = (1 - np.eye(classes)) / (classes - 1)
    for rounds_left in reversed(range(most_rounds(60, truth.size))):
        # The likelihood of a truth and a lure is a product of one factor for each, so no pair is listed.
        for_truth, for_lure = say * np.log1p(knows / guesses), say * np.log1p(lured / guesses)
        bias = np.log(class_shares(truth))
        truth_scores, lure_scores = votes.support(for_truth) + bias, votes.support(for_lure)
        as_truth, as_lure = softmax(truth_scores) + _TINY, softmax(lure_scores) + _TINY
        joint = as_truth * (as_lure @ differ)
        total = joint.sum(axis=1, keepdims=True)
        before, truth, lure = truth, joint / total, as_lure * (as_truth @ differ) / total
        if not rounds_left or settled(before, truth):
            break
        known = votes.hits(truth) * knows / (knows + guesses)
        fallen = votes.hits(lure) * lured / (lured + guesses)
        knows = (known.sum(axis=1, keepdims=True) + _PRIOR_KNOWS) / totals
        lured = (fallen.sum(axis=1, keepdims=True) + _PRIOR_LURED) / totals
        guesses = (habits - known - fallen + _PRIOR_GUESSES / classes) / totals
    of_guesses = float((say * habits * np.log(guesses)).sum())
    log_likelihood = log_total(truth_scores) + log_total(lure_scores) + np.log(total).sum() + of_guesses
    # Of an item's two leading classes, one is the truth and the other the lure: this is their log-odds.
    evidence = (for_truth - for_lure)[:, :, None] * np.eye(classes)
    return Estimate(JuryModel(evidence, bias), truth, float(log_likelihood))


def _first_skills(votes: Votes) -> Floats:
    """(voters,): from agreement with peers beyond chance, so that one who always says the same starts low."""
    counts = votes.counts
    peers = counts.sum(axis=1, keepdims=True) - 1
    agreed = votes.hits((counts - 1) / peers.clip(min=1)).sum(axis=1)
    in_company = np.bincount(votes.voter, peers[votes.item, 0] > 0, votes.voters)
    shares = votes.habits.sum(axis=0) / max(len(votes.vote), 1)
    by_chance = in_company * (votes.habits @ shares) / votes.cast.clip(min=1)
    kappa = (agreed - by_chance + 1) / (in_company - by_chance + 4)
    typical = np.average(kappa, weights=in_company + 1e-9)
    skills: Floats = (kappa / np.sqrt(max(typical, 0.01))).clip(0.05, 0.75)
    return skills
