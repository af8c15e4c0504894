"""Probabilities for outside voters, which give only a vote."""

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ballots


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
