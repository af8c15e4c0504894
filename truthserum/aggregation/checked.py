"""Which true labels were chosen and not drawn at random, and what can still be learned from those.

`truth` is (items,), with ABSTAIN where it is not known. `picked` marks the items that `--pick` drew.
"""

import numpy as np

from truthserum.aggregation.votes import Votes
from truthserum.arrays import Flags, Integers
from truthserum.measures.sampling import FEWEST_TO_TEST, why_not_random
from truthserum.rules.majority import ABSTAIN


def outside_the_draw(votes: Votes, truth: Integers, picked: Flags) -> Flags:
    """The labelled items that must not be counted with a draw, since they would bias it."""
    known: Flags = truth != ABSTAIN
    drawn, others = known & picked, known & ~picked
    if not drawn.any():
        return drawn
    # A person may fill in only the items on which they disagree, and leave the rest of the draw blank.
    is_unfinished = 2 * drawn.sum() < picked.sum()
    if is_unfinished and (drawn.sum() < FEWEST_TO_TEST or are_corrections(votes, truth, drawn)):
        return drawn
    # Among many random labels a few chosen ones would not show, so they are tested alone too.
    samples = (np.where(others, truth, ABSTAIN), truth)
    is_biased = any(why_not_random(votes.counts, sample) for sample in samples)
    return others & (is_biased or others.sum() < FEWEST_TO_TEST)


def are_corrections(votes: Votes, truth: Integers, items: Flags) -> bool:
    """Whether the majority is wrong on most of these items, and no voter is clearly right on most.

    Where such items were chosen, it was for their mistakes, and they would teach that every voter lies.
    """
    own, labels = votes.on(np.flatnonzero(items)), truth[items]
    is_right = own.counts.argmax(axis=1) == labels
    hits = np.bincount(own.voter, own.vote == labels[own.item], own.voters)
    return bool(2 * is_right.sum() < own.items and (hits - own.cast / 2 <= np.sqrt(own.cast)).all())
