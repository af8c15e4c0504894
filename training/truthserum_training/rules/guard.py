"""Choosing a guard: the region in which a rule saved clearly more than it cost."""

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.guard import DISABLED, Guard, allows, vote_margin
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import ROUNDING, Proposal

_STRENGTH_QUANTILES = (0.25, 0.5, 0.75)
_MOST_MARGINS = 8
_FALSE_OPENINGS = 0.08
"""How often a guard may open for a rule that only breaks even."""

_DRAWS = 1000


def savings(answers: Integers, majority: Integers, labels: Integers, costs: Floats | None) -> Floats:
    """(rows,): what each answer saves against the majority's. In accuracy, 1 is fixed and -1 broken."""
    if costs is None:
        fixed: Floats = np.subtract(answers == labels, majority == labels, dtype=np.float64)
        return fixed
    saved: Floats = costs[labels, majority] - costs[labels, answers]
    return saved


def fit_guard(
    count: Tally,
    proposal: Proposal,
    labels: Integers,
    *,
    costs: Floats | None = None,
    groups: Integers | None = None,
) -> Guard:
    """The region whose saving most exceeds chance, if the best of all the regions does so clearly."""
    differs = proposal.label != count.majority
    if not differs.any():
        return DISABLED
    margin, strength = vote_margin(count, proposal)[differs], proposal.strength[differs]
    answers, majority, labels = proposal.label[differs], count.majority[differs], labels[differs]
    candidates = _candidates(margin, strength)
    inside = np.array([allows(guard, margin, strength) for guard in candidates], dtype=np.float64)
    saved = savings(answers, majority, labels, costs)
    win, loss = _stakes(answers, majority, labels, costs)
    by_chance = inside @ _breaking_even(win, loss, None if groups is None else groups[differs])
    # One more row of average stakes keeps a region of a few lucky rows from looking sure.
    spread = np.sqrt(by_chance.var(axis=1) + (win * loss).mean() + ROUNDING**2)
    bar = np.quantile((by_chance / spread[:, None]).max(axis=0), 1 - _FALSE_OPENINGS, method="higher")
    clear = inside @ saved - bar * spread
    return candidates[int(clear.argmax())] if clear.max() > ROUNDING else DISABLED


def _stakes(
    answers: Integers, majority: Integers, labels: Integers, costs: Floats | None
) -> tuple[Floats, Floats]:
    """(rows,) each: what a proposal saves if it is right, and what it loses if the majority is.

    Where neither is right, what it saved or lost could as well have been the reverse.
    """
    either = (labels == answers) | (labels == majority)
    otherwise = np.abs(savings(answers, majority, labels, costs))
    win = np.where(either, savings(answers, majority, answers, costs), otherwise)
    loss = np.where(either, savings(majority, answers, majority, costs), otherwise)
    return win.clip(min=0), loss.clip(min=0)


def _breaking_even(win: Floats, loss: Floats, groups: Integers | None) -> Floats:
    """(rows, draws): savings of a rule that wins just often enough to pay for its losses."""
    own = np.arange(len(win)) if groups is None else np.unique(groups, return_inverse=True)[1]
    draws = np.random.default_rng(0).random((own.max() + 1, _DRAWS), dtype=np.float32)[own]
    return np.where(draws * (win + loss)[:, None] < loss[:, None], win[:, None], -loss[:, None])


def _candidates(margin: Floats, strength: Floats) -> list[Guard]:
    margins = np.unique(np.quantile(np.unique(margin), np.linspace(0, 1, _MOST_MARGINS), method="nearest"))
    return [
        Guard(float(largest), float(smallest))
        for largest in margins
        for smallest in (0, *np.quantile(strength[margin <= largest], _STRENGTH_QUANTILES))
    ]
