"""The verdict: a softmax over classes of evidence that adds up."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.jury import JuryWeights
from truthserum.rules.majority import ABSTAIN, Tally, ballots

PROBABILITY_FLOOR = 0.003
"""Bounds how hard one sure voter can veto a class."""

_LEAST_LEAD = 1e-6

_TINY = 1e-300
"""Keeps a logarithm finite where a mistake costs nothing."""


@dataclass(frozen=True)
class Weights:
    """A weight for each source of evidence and class."""

    voters: Floats  # (2, voters, classes): on a voter's probability, then on its logarithm
    rules: dict[str, Floats]  # by name, each (classes,)
    bias: Floats  # (classes,)
    majority: float = 0.0  # a head start for the majority's class, which its voters share
    jury: JuryWeights | None = None  # for the voters that follow those of `voters`
    calibrated: bool = True  # whether true labels stand behind the probabilities
    scales: Floats | None = None  # (jurors + 1,): a cascade's factor on all the scores, by how many voted


def voter_evidence(votes: Integers, probabilities: Floats) -> Floats:
    """(rows, 2, voters, classes): each probability and its logarithm; nothing from an abstention."""
    shares = probabilities[:, None].astype(np.float64)
    terms = np.concatenate([shares, np.log(shares + PROBABILITY_FLOOR)], axis=1)
    evidence: Floats = terms * (votes != ABSTAIN)[:, None, :, None]
    return evidence


def voter_parts(
    weights: Weights,
    count: Tally,
    probabilities: Floats,
    vote_probability: Floats | None = None,
    voters: Integers | None = None,
) -> Floats:
    """(rows, voters, classes): what each voter adds to each class's score, from the parts of `Evidence`."""
    first = weights.voters.shape[1]
    parts: Floats = (voter_evidence(count.votes[:, :first], probabilities[:, :first]) * weights.voters).sum(1)
    if weights.jury is not None:
        votes = count.votes[:, first:]
        jurors = np.arange(votes.shape[1]) if voters is None else voters
        parts = np.concatenate([parts, weights.jury.evidence(jurors, votes, vote_probability)], axis=1)
    if weights.majority:
        backed = (count.votes == count.majority[:, None]) / np.maximum(count.most, 1)[:, None]
        parts[np.arange(len(parts)), :, count.majority] += weights.majority * backed
    return parts


def absent_share(weights: Weights, votes: Integers, voters: Integers | None = None) -> Floats:
    """(rows,): how much of the jury that usually votes did not, by influence.

    It is 0 with no jury, and for a cascade, whose absences are usual and were measured.
    """
    if weights.jury is None or weights.jury.absences is None or weights.scales is not None:
        return np.zeros(len(votes))
    of_jury = votes[:, weights.voters.shape[1] :]
    return weights.jury.absences.absent_share(
        np.arange(of_jury.shape[1]) if voters is None else voters, of_jury
    )


def support(votes: Integers, parts: Floats) -> Floats:
    """(rows, classes): each class's share of the votes, each weighed by what it adds to its class's lead."""
    chosen = ballots(votes, parts.shape[2])
    # Where no vote adds anything, they all weigh the same.
    leads = np.maximum(parts - parts.sum(axis=2, keepdims=True) / parts.shape[2], _LEAST_LEAD)
    totals = (leads * chosen).sum(axis=1)
    shares: Floats = totals / np.maximum(totals.sum(axis=1, keepdims=True), _TINY)
    return shares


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
