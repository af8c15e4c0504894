"""Pseudo-labels from the votes of a row's views: Luo and Liu, "Machine truth serum" (sections 3.2, 4.4).

A view is an augmented copy of a row, and stands where a voter does in the rules. Tables, images and text
all come through here.
"""

from typing import Literal, get_args

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, take_rows
from truthserum.rules import dmts, surprisingly_popular
from truthserum.rules.majority import NOBODY, Tally, tally
from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.rules.dmts import fit_switch
from truthserum_training.rules.surprisingly_popular import fit_beliefs

Settler = Literal["surprisingly_popular", "dmts", "mean"]
"""What settles a close vote. `mean` leaves it to the views' mean probabilities, as MixMatch does."""

SETTLERS: tuple[Settler, ...] = get_args(Settler)

Examples = tuple[PanelVotes, Integers]
"""Votes on labelled rows that the classifiers did not learn from, and those rows' true labels."""

_BELIEF_PENALTY = 100.0


def view_votes(features: Floats, probabilities: Floats) -> PanelVotes:
    """`features` (rows, features) are standardised, and `probabilities` is (rows, views, classes)."""
    unstated = np.empty((len(features), 0))
    count = tally(probabilities.argmax(axis=2), probabilities)
    return PanelVotes(features, probabilities, count, unstated, unstated)


def is_close(count: Tally) -> Flags:
    """(rows,): the paper's "high disagreement", such as 3 to 2 or 2 to 1: a lead of one vote at most."""
    rows = np.arange(len(count.counts))
    lead = count.counts[rows, count.majority] - count.counts[rows, count.runner_up]
    close: Flags = (count.runner_up != NOBODY) & (lead <= 1)
    return close


def guess(views: PanelVotes, settler: Settler, examples: Examples | None = None) -> Floats:
    """(rows, classes): the views' mean probabilities, whose largest is the pseudo-label.

    On a close vote, the class that the rule proposes changes places with the likeliest. So the guess stays
    as unsure as the views were. Only DMTS needs `examples`.
    """
    guesses: Floats = views.probabilities.mean(axis=1)
    close = np.flatnonzero(is_close(views.count))
    if settler == "mean" or not len(close):
        return guesses
    if settler == "dmts":
        assert examples is not None
        chosen = _by_switch(take_rows(views, close), examples)
    else:
        chosen = _by_surprise(views, close)
    likeliest = guesses[close].argmax(axis=1)
    guesses[close, chosen], guesses[close, likeliest] = guesses[close, likeliest], guesses[close, chosen]
    return guesses


def sharpen(guesses: Floats, temperature: float) -> Floats:
    """Section 3.2's f_sharpen, in MixMatch's form: a temperature under 1 makes a guess surer."""
    raised = guesses ** (1 / temperature)
    sharpened: Floats = raised / raised.sum(axis=1, keepdims=True)
    return sharpened


def _by_surprise(views: PanelVotes, close: Integers) -> Integers:
    """Eq. 12-14. Beliefs need no labels, so each half of the rows learns them for the other half."""
    chosen = np.empty(len(close), dtype=np.int64)
    for half in (0, 1):
        regressors = fit_beliefs(take_rows(views, slice(1 - half, None, 2)), penalty=_BELIEF_PENALTY)
        own = close % 2 == half
        asked = take_rows(views, close[own])
        chosen[own] = surprisingly_popular.propose(asked.count, regressors.held_out(asked).prior).label
    return chosen


def _by_switch(close: PanelVotes, examples: Examples) -> Integers:
    """Eq. 15, with the switch that the bundle's DMTS has: it learns that the runner-up is right."""
    return dmts.propose(close.count, fit_switch(*examples).held_out(close)).label
