"""What every rule answers with, so that one kind of guard fits them all."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers

ROUNDING = 1e-9
"""A lead this small is floating-point noise, and overturns nothing."""


@dataclass(frozen=True)
class Proposal:
    """A rule's own answer, before its guard."""

    label: Integers  # (rows,)
    strength: Floats  # (rows,): the rule's lead for its label over the majority's, else 0


def best_scoring(scores: Floats, majority: Integers) -> Proposal:
    """Propose the class with the top score (rows, classes); the majority keeps a draw."""
    lead = scores.max(axis=1) - scores[np.arange(len(scores)), majority]
    ahead = lead > ROUNDING
    return Proposal(np.where(ahead, scores.argmax(axis=1), majority), np.where(ahead, lead, 0.0))
