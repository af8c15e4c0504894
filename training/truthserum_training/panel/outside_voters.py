"""Probabilities for outside voters, which give only a vote."""

import numpy as np

from truthserum.aggregation.jury.fitting import MAX_TABLE_CELLS, fit_jury
from truthserum.aggregation.jury.labels import learn_from_labels
from truthserum.aggregation.jury.model import Jury
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN, ballots
from truthserum.rules.verdict import PROBABILITY_FLOOR, softmax

_SMALLEST_JURY = 3
"""The votes of fewer do not show who is right."""


def seat_jury(votes: Integers, classes: int) -> Jury | None:
    """What these votes, (rows, voters), say of their voters with no label. None if they cannot say."""
    voters = votes.shape[1]
    if voters < _SMALLEST_JURY or voters * classes**2 > MAX_TABLE_CELLS or (votes == ABSTAIN).all():
        return None
    return fit_jury(Votes.from_matrix(votes, classes))


def jury_tables(jury: Jury, votes: Integers, labels: Integers) -> tuple[Floats, Floats]:
    """Vote tables and a bias, corrected by these rows, under which the verdict is the jury's model.

    That holds with a weight of 1 on the logarithm of each table, so the tables allow for the verdict's floor.
    """
    classes = len(jury.model.bias)
    model = learn_from_labels(jury, Votes.from_matrix(votes, classes), labels)
    evidence = np.pad(model.evidence, ((0, 0), (0, 1), (0, 0)))
    shares = softmax(evidence.reshape(-1, classes)).reshape(evidence.shape)
    tables = (shares * (1 + classes * PROBABILITY_FLOOR) - PROBABILITY_FLOOR).clip(min=0)
    return (tables / tables.sum(axis=2, keepdims=True)).astype(np.float32), model.bias


def votes_of(probabilities: Floats) -> Integers:
    """(rows, voters), for voters that give probabilities, which are all zero where one abstains."""
    return np.where(probabilities.any(axis=2), probabilities.argmax(axis=2), ABSTAIN)


def fit_vote_tables(votes: Integers, labels: Integers, classes: int) -> Floats:
    """(voters, classes + 1, classes): how strongly each vote, and last an abstention, points to each class.

    A row is the vote's likelihood under each class, scaled to sum to 1. Each voter starts from one
    vote for each class that is likelier right than wrong, so the tables need no labels at all.
    """
    confusion = (
        np.einsum("rvk,rc->vkc", ballots(votes, classes), np.eye(classes)[labels])
        + np.eye(classes)
        + 1 / classes
    )
    likelihood = confusion / confusion.sum(axis=1, keepdims=True)
    tables = np.concatenate([likelihood, np.ones((votes.shape[1], 1, classes))], axis=1)
    scaled: Floats = tables / tables.sum(axis=2, keepdims=True)
    return scaled.astype(np.float32)


def vote_probabilities(tables: Floats, votes: Integers) -> Floats:
    """(rows, voters, classes). ABSTAIN, being -1, reads a table's last row."""
    return tables[np.arange(len(tables)), votes]
