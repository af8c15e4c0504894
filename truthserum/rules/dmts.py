"""DMTS: Luo and Liu, "Machine truth serum" (Eq. 9, section 4.3)."""

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules.majority import NOBODY, Tally
from truthserum.rules.proposal import Proposal

FIRES_ABOVE = 0.5


def majority_is_wrong(count: Tally, labels: Integers) -> Flags:
    """Eq. 9 and 15, (rows,): the target of the paper's switch."""
    return np.not_equal(count.majority, labels)


def backing(count: Tally) -> Floats:
    """(rows, voters): 1 for a voter that backed the runner-up, -1 for the majority, else 0."""
    for_runner_up = (count.votes == count.runner_up[:, None]) & (count.runner_up[:, None] != NOBODY)
    for_majority = count.votes == count.majority[:, None]
    sides: Floats = np.subtract(for_runner_up, for_majority, dtype=np.float32)
    return sides


def switch_probability(count: Tally, switch_output: Floats) -> Floats:
    """(rows,): the switch's output, or 0 on a unanimous row, which has nothing to switch to."""
    return np.where(count.runner_up == NOBODY, 0.0, switch_output.astype(np.float64))


def propose(count: Tally, switch_probability: Floats) -> Proposal:
    """Section 4.3: the runner-up where the switch fires."""
    fires = switch_probability > FIRES_ABOVE
    return Proposal(
        np.where(fires, count.runner_up, count.majority),
        np.where(fires, switch_probability - FIRES_ABOVE, 0.0),
    )
