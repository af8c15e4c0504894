"""What the agreement of each pair of voters shows: near copies, and camps that disagree.

Independent voters correlate by the product of their skills. Both findings are in what that leaves over.
"""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN

_MOST_COMPARED = 300
"""Only the busiest voters are compared. The rest of a crowd meet too seldom to show a likeness."""

_MOST_CELLS = 100_000_000
"""Of items by compared voters by classes, which bounds the time."""

_PRIOR_DISAGREEMENTS = 3.0
"""A pair that has seldom met is taken to be independent."""

_HIGHEST_SKILL = 0.95
"""Voters that agree more closely than this allows are taken for copies, not for flawless."""

_ALIKE, _NEAR_COPY, _EXACT_COPY = 0.3, 0.6, 0.92
"""Shares of their errors that two voters have in common."""

_RIVAL_CAMP = 1 / 3
"""The strength of a second way of agreeing, against that of the first, at which neither can be trusted."""


@dataclass(frozen=True)
class Dependence:
    weight: Floats  # (voters,): how much of an independent witness each is; 1/n for one of n exact copies
    copies: list[list[int]]  # the groups of near copies
    divided: bool  # into camps, of which the votes cannot say which is right


def agreement_of(votes: Votes) -> Dependence:
    compared = np.sort(np.argsort(-votes.cast, kind="stable")[:_MOST_COMPARED])
    step = 1 + votes.items * len(compared) * votes.classes // _MOST_CELLS
    correlation, spread, company = _pairs(votes.on(np.arange(0, votes.items, step)).matrix(compared))

    def weights(shared: Floats, least: float) -> Floats:
        own: Floats = 1 / (1 + (shared.clip(max=1) * company * (shared > least)).sum(axis=1))
        return own

    # Skills are fitted to the pairs that are not alike, so that a bloc cannot vouch for itself. The others
    # count a little, so that where no pair is left, as among three voters, they are taken to be skilled.
    skill = np.full(len(compared), _typical_skill(correlation, spread))
    for _ in range(6):
        shared = (correlation - np.outer(skill, skill)) / (1 - np.outer(skill, skill))
        skill = _skills(
            correlation, spread * np.where(shared < _ALIKE, 1, 0.02) * weights(shared, _NEAR_COPY)
        )
    weight = np.ones(votes.voters)
    weight[compared] = weights(shared, _NEAR_COPY)
    copies = _linked(compared[np.argwhere(shared > _NEAR_COPY)])
    # One bloc is discounted. Of several, any may be right, as the prompts of the only good model would be.
    rivalry = _rivalry(correlation, spread * (shared <= _EXACT_COPY), weights(shared, _EXACT_COPY))
    return Dependence(weight, copies, rivalry > _RIVAL_CAMP and len(copies) != 1)


def _pairs(matrix: Integers) -> tuple[Floats, Floats, Floats]:
    """(voters, voters) each, over the items on which both voted.

    They are the correlation of two voters, the amount of disagreement that chance would give them, and the
    share of the first one's items that the second saw.
    """
    voted = (matrix != ABSTAIN).astype(np.float32)
    met = (voted.T @ voted).astype(np.float64)
    beyond_chance, variance = np.zeros_like(met), met.copy()
    for label in np.unique(matrix[matrix != ABSTAIN]):
        chose = (matrix == label).astype(np.float32)
        chosen = (chose.T @ voted).astype(np.float64)
        beyond_chance += chose.T @ chose - chosen * chosen.T / met.clip(min=1)
        variance -= chosen**2 / met.clip(min=1)
    others = 1 - np.eye(len(met))
    spread = np.sqrt((variance * variance.T).clip(min=0)) * others
    company = met / met.diagonal().clip(min=1)[:, None]
    return beyond_chance * others / (spread + _PRIOR_DISAGREEMENTS), spread, company


def _typical_skill(correlation: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.median(correlation[weights > 0]).clip(0.01, 0.5))) if weights.any() else 0.5


def _skills(correlation: Floats, weights: Floats) -> Floats:
    """Weighted least squares for `correlation = outer(skill, skill)`, in damped steps."""
    typical = _typical_skill(correlation, weights)
    skill = np.full(len(weights), typical)
    for _ in range(100):
        fitted = ((weights * correlation) @ skill + typical) / (weights @ skill**2 + 1)
        skill = (skill + fitted.clip(-_HIGHEST_SKILL, _HIGHEST_SKILL)) / 2
    return skill


def _rivalry(correlation: Floats, spread: Floats, weight: Floats) -> float:
    """The largest eigenvalue of what the skills leave unexplained, over that of what they explain."""
    skill = _skills(correlation, spread * weight)
    left = correlation - np.outer(skill, skill)
    # Each pair's standard error is taken off, or the many pairs of a crowd would add up to a camp by chance.
    clear = np.sign(left) * (np.abs(left) - 1 / np.sqrt(1 + 2 * spread)).clip(min=0)
    return float(np.linalg.eigvalsh(clear * np.sqrt(np.outer(weight, weight)))[-1] / (weight @ skill**2))


def _linked(pairs: Integers) -> list[list[int]]:
    groups: list[set[int]] = []
    for pair in pairs.tolist():
        linked = [group for group in groups if not group.isdisjoint(pair)]
        groups = [group for group in groups if group not in linked] + [set(pair).union(*linked)]
    return sorted(map(sorted, groups))
