"""Which voters err together, from how often each pair agrees."""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN

MOST_COMPARED = 300
"""Only the busiest voters are compared. The rest of a crowd meet too seldom to show a likeness."""

_MOST_CELLS = 100_000_000
"""Of items by compared voters by classes, which bounds the time."""

_SUSPECT = 0.3
"""A pair that shares more of its errors than this says little of how skilled the two are."""

_WEIGHT_OF_SUSPECTS = 0.02
"""Enough that where the other pairs cannot tell, as among three voters, a pair is taken to be skilled."""

_HIGHEST_SKILL = 0.95
"""Voters that agree more closely than this allows are taken for copies, not for flawless."""

_SHRINKAGE = 3.0
"""In disagreements: a pair that has seldom met is taken to be independent."""


@dataclass(frozen=True)
class Copies:
    """Voters that share their errors."""

    compared: Integers  # (compared voters,)
    likeness: Floats  # (compared, compared): 0 for independent voters and for itself, 1 for exact copies
    say: Floats  # (voters,): how much of a witness each is; 1/n for one of n exact copies

    @property
    def groups(self) -> list[list[int]]:
        """Voters linked by a likeness of more than a half, in groups of two or more."""
        groups: list[set[int]] = []
        for pair in self.compared[np.argwhere(np.triu(self.likeness) > 0.5)].tolist():
            linked = [group for group in groups if not group.isdisjoint(pair)]
            groups = [group for group in groups if group not in linked] + [set(pair).union(*linked)]
        return sorted(map(sorted, groups))


class Pairs:
    """Counts for each pair of the busiest voters, over the items on which both voted."""

    def __init__(self, votes: Votes) -> None:
        self._votes = votes
        self._compared = np.sort(np.argsort(-votes.cast, kind="stable")[:MOST_COMPARED])
        step = 1 + votes.items * len(self._compared) * votes.classes // _MOST_CELLS
        self._items = np.arange(0, votes.items, step)
        matrix = votes.on(self._items).matrix(self._compared)
        self._voted = (matrix != ABSTAIN).astype(np.float32)
        self._met = (self._voted.T @ self._voted).astype(np.float64)
        self._others = ~np.eye(len(self._compared), dtype=np.bool_)
        # How often the two agreed, and how often chance would have a voter agree with the other, or itself.
        self._agreed, self._by_chance, self._with_itself = np.zeros((3, *self._met.shape))
        for label in range(votes.classes):
            chose = (matrix == label).astype(np.float32)
            chosen = (chose.T @ self._voted).astype(np.float64)
            self._agreed += chose.T @ chose
            self._by_chance += chosen * chosen.T / self._met.clip(min=1)
            self._with_itself += chosen * chosen / self._met.clip(min=1)

    def copies(self) -> Copies:
        """Independent voters correlate by the product of their skills. What is left over is copying.

        Skills are fitted to the pairs that are not suspect, so a bloc cannot vouch for itself.
        """
        variance = (self._met - self._with_itself).clip(min=0)
        spread = np.sqrt(variance * variance.T) * self._others
        correlation = (self._agreed - self._by_chance) / (spread + _SHRINKAGE) * self._others
        likeness = np.zeros_like(spread)
        if (spread > 0).any():
            typical = np.sqrt(np.median(correlation[spread > 0]).clip(0.01, 0.5))
            skill = np.full(len(spread), typical)
            for _ in range(6):
                explained = np.outer(skill, skill)
                shared = (correlation - explained) / (1 - explained)
                ordinary = shared < _SUSPECT
                likeness = _standing_out(shared, spread * ordinary)
                weights = spread * np.where(ordinary, 1, _WEIGHT_OF_SUSPECTS) * self._say(likeness)
                skill = _skills(correlation, weights, skill, typical)
        say = np.ones(self._votes.voters)
        say[self._compared] = self._say(likeness)
        return Copies(self._compared, likeness, say)

    def redundancy(self, tables: Floats, probabilities: Floats, copies: Copies) -> float:
        """How many votes it takes to be worth one independent vote, once copies are discounted.

        This is the design effect of survey sampling. It is 1 if the voters agree only as often as
        their confusion `tables` and the items' class `probabilities` predict.
        """
        expected = np.zeros_like(self._met)
        for label, chances in enumerate(probabilities[self._items].astype(np.float32).T):
            own = tables[self._compared, :, label]
            expected += ((self._voted.T * chances) @ self._voted) * (own @ own.T)
        shared = (self._agreed - expected) / (self._met - expected).clip(min=1e-6)
        say = copies.say[self._compared]
        beyond_copies = np.where(self._others & (copies.likeness == 0), shared, 0)
        excess = say @ (beyond_copies * self._met) @ say / max(say @ self._met.diagonal(), 1)
        return 1 + max(0.0, float(excess))

    def _say(self, likeness: Floats) -> Floats:
        company = self._met / self._met.diagonal().clip(min=1)[:, None]
        say: Floats = 1 / (1 + (likeness * company).sum(axis=1))
        return say


def _standing_out(shared: Floats, trusted: Floats) -> Floats:
    """The shared errors that stand clear of the scatter among ordinary pairs. The rest become 0."""
    pairs = np.count_nonzero(trusted) / 2
    mean_square = (trusted * shared**2).sum() / max(trusted.sum(), 1)
    # Each voter's skill has used up one pair, so a small jury leans on a usual scatter of 0.1.
    scatter = np.sqrt((pairs * mean_square + 3 * 0.1**2) / (max(pairs - len(shared), 0) + 3))
    threshold = np.clip(6 * scatter, 0.25, 0.4)
    likeness: Floats = shared.clip(0, 1) * (shared / threshold - 1).clip(0, 1)
    return likeness


def _skills(correlation: Floats, weights: Floats, skill: Floats, typical: float) -> Floats:
    """Weighted least squares for `correlation = outer(skill, skill)`, in damped steps."""
    for _ in range(200):
        fitted = ((weights * correlation) @ skill + typical) / (weights @ skill**2 + 1)
        skill = (skill + fitted.clip(-_HIGHEST_SKILL, _HIGHEST_SKILL)) / 2
    return skill
