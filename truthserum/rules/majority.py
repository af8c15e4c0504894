"""The majority: the baseline that every other rule may overturn."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats, Integers

ABSTAIN = -1
"""The vote of a voter that cast none."""

NOBODY = -1
"""The runner-up of a unanimous row."""


@dataclass(frozen=True)
class Tally:
    """The count of a panel's votes."""

    votes: Integers  # (rows, voters)
    counts: Integers  # (rows, classes)
    cast: Integers  # (rows,): how many voters voted
    most: Integers  # (rows,): the majority's votes
    posterior: Floats  # (rows, classes); even where nobody voted
    majority: Integers  # (rows,)
    runner_up: Integers  # (rows,)
    tie: Flags  # (rows,)


def ballots(votes: Integers, classes: int) -> Flags:
    """(rows, voters, classes): whether each voter voted for each class."""
    return np.equal(votes[:, :, None], np.arange(classes))


def tally(votes: Integers, probabilities: Floats) -> Tally:
    """Rank the classes by votes, then by mean probability, then by position.

    `votes` is (rows, voters) and `probabilities` is (rows, voters, classes).
    """
    classes = probabilities.shape[2]
    counts = ballots(votes, classes).sum(axis=1)
    support = np.einsum("rvc,rv->rc", probabilities, (votes != ABSTAIN).astype(np.float64))
    # Sums that are equal but for rounding must fall to the first class on every machine.
    ranking = np.lexsort((-support.round(6), -counts))
    first, second = ranking[:, 0], ranking[:, 1]
    rows = np.arange(len(votes))
    cast, most, next_most = counts.sum(axis=1), counts[rows, first], counts[rows, second]
    return Tally(
        votes=votes,
        counts=counts,
        cast=cast,
        most=most,
        posterior=np.where(cast[:, None] > 0, counts / np.maximum(cast, 1)[:, None], 1 / classes),
        majority=first,
        runner_up=np.where(next_most > 0, second, NOBODY),
        tie=most == next_most,
    )
