"""A cascade: the order in which a jury's voters are asked, and when to stop asking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules.verdict import expected_costs


def lead(probabilities: Floats, costs: Floats | None) -> Floats:
    """(rows,): how far the best label is ahead of the next, in probability or else in expected cost.

    Confidence would be the wrong measure: a hard item on which all voters agree gains nothing from more.
    """
    losses = np.sort(-probabilities if costs is None else expected_costs(probabilities, costs), axis=1)
    leads: Floats = losses[:, 1] - losses[:, 0]
    return leads


@dataclass(frozen=True)
class Cascade:
    """A voter that abstains is replaced by the next, so `order` goes on past the voters that are needed.

    Its methods take counts of answers and of abstentions so far, as numbers or as arrays of them.
    """

    order: Integers  # (voters,): positions among the outside voters
    limits: Floats  # (most answers,): the lead that is enough after 0, 1, ... answers; inf if none is

    def is_sure(self, lead: Any, answers: Any) -> Any:
        return lead >= np.append(self.limits, np.inf)[np.minimum(answers, len(self.limits))]

    def has_enough(self, answers: Any, abstentions: Any) -> Any:
        return (answers >= len(self.limits)) & ~too_few(answers, abstentions)

    def replay(self, cast: Flags, lead_after: Callable[[int, Integers], Floats]) -> Integers:
        """(rows,): how many voters would have been asked. `cast`, (rows, voters), marks the recorded votes.

        `lead_after` gives some rows' lead once the first so many voters have been asked.
        """
        asked, answers, rows = (
            np.zeros(len(cast), dtype=int),
            np.zeros(len(cast), dtype=int),
            np.arange(len(cast)),
        )
        for count, voter in enumerate(self.order):
            rows = rows[~self.has_enough(answers[rows], count - answers[rows])]
            if not len(rows):
                break
            rows = rows[~self.is_sure(lead_after(count, rows), answers[rows])]
            asked[rows] += 1
            answers[rows] += cast[rows, voter]
        return asked

    def first(self, counts: Integers) -> Flags:
        """(rows, voters): marks the first so many voters of the order, for each row."""
        return np.argsort(self.order) < counts[:, None]


def fell_short(asked: Flags, cast: Flags) -> Flags:
    """(rows,): where every voter was asked, and too few answered."""
    short: Flags = asked.all(axis=1) & too_few(cast.sum(axis=1), (~cast).sum(axis=1))
    return short


def too_few(answers: Any, abstentions: Any) -> Any:
    """Whether half of those that were asked, or more, gave no vote."""
    return np.greater_equal(abstentions, np.maximum(answers, 1))
