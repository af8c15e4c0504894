"""Guards: the region in which a rule may overturn the majority."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import Proposal


@dataclass(frozen=True)
class Guard:
    """A largest vote margin and a smallest strength of evidence."""

    largest_margin: float
    smallest_strength: float

    @property
    def disabled(self) -> bool:
        return self.largest_margin < 0


DISABLED = Guard(largest_margin=-1.0, smallest_strength=0.0)
UNGUARDED = Guard(largest_margin=1.0, smallest_strength=0.0)


def vote_margin(count: Tally, proposal: Proposal) -> Floats:
    """(rows,): by what share of the votes cast the majority leads the proposed class."""
    lead = count.most - count.counts[np.arange(len(count.counts)), proposal.label]
    margin: Floats = lead / np.maximum(count.cast, 1)
    return margin


def allows(guard: Guard, margin: Floats, strength: Floats) -> Flags:
    """(rows,): whether each row lies inside the guard's region."""
    return (margin <= guard.largest_margin) & (strength >= guard.smallest_strength)
