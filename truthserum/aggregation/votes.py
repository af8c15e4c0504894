"""The one table of votes. It is a list, since in a crowd most voters never see most items."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Flags, Floats, Integers, take_rows
from truthserum.rules.majority import ABSTAIN


@dataclass(frozen=True, kw_only=True)
class Votes:
    """One entry for each vote: an item, a voter and a class or ABSTAIN, each counted from 0.

    The sums below are for votes `without_abstentions`.
    """

    item: Integers
    voter: Integers
    vote: Integers
    items: int
    voters: int
    classes: int
    probability: Floats | None = None  # (votes,): that the voter gave its own vote; NaN where it gave none
    expected: Floats | None = None  # (votes, classes): the shares of the votes that it expects; likewise

    @classmethod
    def from_matrix(cls, matrix: Integers, classes: int) -> "Votes":
        """`matrix` is (items, voters), with ABSTAIN where there is no vote."""
        item, voter = np.nonzero(matrix != ABSTAIN)
        items, voters = matrix.shape
        vote = matrix[item, voter].astype(np.int64)
        return cls(item=item, voter=voter, vote=vote, items=items, voters=voters, classes=classes)

    def on(self, items: Integers) -> "Votes":
        """The votes on these items, which are numbered afresh in the order given."""
        number = np.full(self.items, -1)
        number[items] = np.arange(len(items))
        kept = self.where(number[self.item] >= 0)
        return replace(kept, item=number[kept.item], items=len(items))

    def where(self, kept: Flags) -> "Votes":
        """These of the votes, on the same items."""
        return take_rows(self, np.flatnonzero(kept))

    def without_abstentions(self) -> "Votes":
        return self.where(self.vote != ABSTAIN)

    def by_item(self, values: NDArray[Any], filler: float) -> NDArray[Any]:
        """(items, most votes on one, ...): the `values` of each item's votes side by side, then `filler`."""
        order, sizes = np.argsort(self.item, kind="stable"), np.bincount(self.item, minlength=self.items)
        column = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        spread = np.full((self.items, sizes.max(initial=1), *values.shape[1:]), filler, dtype=values.dtype)
        spread[self.item[order], column] = values[order]
        return spread

    def probability_by_item(self) -> Floats | None:
        return None if self.probability is None else self.by_item(self.probability, np.nan)

    def matrix(self, voters: Integers) -> Integers:
        """(items, these voters), with ABSTAIN where there is no vote."""
        number = np.full(self.voters, -1)
        number[voters] = np.arange(len(voters))
        kept = number[self.voter] >= 0
        matrix = np.full((self.items, len(voters)), ABSTAIN, dtype=np.int16)
        matrix[self.item[kept], number[self.voter[kept]]] = self.vote[kept]
        return matrix

    @cached_property
    def habits(self) -> Floats:
        """(voters, classes): how many times each voter chose each class."""
        return self._by_voter(np.ones(len(self.vote)))

    @cached_property
    def cast(self) -> Floats:
        """(voters,): how many votes each cast."""
        cast: Floats = self.habits.sum(axis=1)
        return cast

    @cached_property
    def counts(self) -> Floats:
        """(items, classes): how many votes each class got."""
        return self.totals(np.ones(len(self.vote)))

    def totals(self, amounts: Floats) -> Floats:
        """(items, classes): the sum of `amounts`, (votes,), over the votes for each class."""
        totals = np.bincount(self._item_and_vote, amounts, self.items * self.classes)
        return totals.astype(np.float64).reshape(self.items, self.classes)

    def support(self, worth: Floats) -> Floats:
        """(items, classes): each class's votes, where `worth[voter, class]` is what one counts for."""
        return self.totals(worth.take(self._voter_and_vote))

    def hits(self, probabilities: Floats, amounts: Floats | float = 1.0) -> Floats:
        """(voters, classes): the expected `amounts` of each voter's votes for each class that are right."""
        return self._by_voter(probabilities.take(self._item_and_vote) * amounts)

    def scores(self, evidence: Floats) -> Floats:
        """(items, classes): the sum over an item's votes of `evidence[voter, vote]`."""
        by_class = evidence.reshape(-1, self.classes).T
        sums = [np.bincount(self.item, own.take(self._voter_and_vote), self.items) for own in by_class]
        return np.column_stack(sums)

    def confusions(self, probabilities: Floats) -> Floats:
        """(voters, vote, true class): expected counts, given each item's class probabilities."""
        return np.stack([self._by_voter(own.take(self.item)) for own in probabilities.T], axis=2)

    def _by_voter(self, amounts: Floats) -> Floats:
        totals = np.bincount(self._voter_and_vote, amounts, self.voters * self.classes)
        return totals.astype(np.float64).reshape(self.voters, self.classes)

    @cached_property
    def _voter_and_vote(self) -> Integers:
        return self.voter * self.classes + self.vote

    @cached_property
    def _item_and_vote(self) -> Integers:
        return self.item * self.classes + self.vote
