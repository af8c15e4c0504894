"""Choosing a guard: the region in which a rule fixed clearly more votes than it broke."""

import numpy as np

from truthserum.arrays import Integers
from truthserum.rules.guard import SHUT, Guard, allows, vote_margin
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import Proposal

_STRENGTH_QUANTILES = (0.25, 0.5, 0.75)
_MOST_MARGINS = 8

_CAUTION = 1.5
"""In standard deviations of the net gain of a rule that is right half of the time."""


def fit_guard(count: Tally, proposal: Proposal, labels: Integers) -> Guard:
    """The region whose net gain most exceeds what chance explains, if any does."""
    differs = proposal.label != count.majority
    if not differs.any():
        return SHUT
    margin, strength = vote_margin(count, proposal)[differs], proposal.strength[differs]
    fixed, broken = (proposal.label == labels)[differs], (count.majority == labels)[differs]

    def clear_gain(guard: Guard) -> float:
        inside = allows(guard, margin, strength)
        won, lost = (fixed & inside).sum(), (broken & inside).sum()
        return float(won - lost - _CAUTION * np.sqrt(won + lost + 1))

    distinct = np.unique(margin)
    margins = np.unique(np.quantile(distinct, np.linspace(0, 1, _MOST_MARGINS), method="nearest"))
    candidates = [
        Guard(float(largest), float(smallest))
        for largest in margins
        for smallest in (0, *np.quantile(strength[margin <= largest], _STRENGTH_QUANTILES))
    ]
    best = max(candidates, key=clear_gain)
    return best if clear_gain(best) > 0 else SHUT
