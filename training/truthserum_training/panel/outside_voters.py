"""Outside voters, which give a vote rather than probabilities. Together they are a jury."""

from dataclasses import replace

import numpy as np

from truthserum.aggregation.jury.fitting import Jury, fit_jury
from truthserum.aggregation.jury.labels import JuryVerdict
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import softmax


def jury_of(matrix: Integers, probability: Floats, classes: int, *, grades: bool = False) -> Jury:
    """From the votes and their stated probabilities, (rows, voters) each."""
    votes = Votes.from_matrix(matrix, classes)
    stated = probability[votes.item, votes.voter]
    return fit_jury(votes if np.isnan(stated).all() else replace(votes, probability=stated), grades=grades)


def vote_tables(verdict: JuryVerdict | None, classes: int) -> Floats:
    """(voters, classes + 1, classes): the chance of each class, given one vote alone or, last, none.

    They break ties and go to the rules. The verdict reads the jury's weights instead.
    """
    if verdict is None:
        return np.empty((0, classes + 1, classes), dtype=np.float32)
    jury = verdict.weights
    tables = (jury.together if jury.absences is None else jury.absences.alone).tables
    scores = np.pad(tables, ((0, 0), (0, 1), (0, 0))) + verdict.bias
    return softmax(scores.reshape(-1, classes)).reshape(scores.shape).astype(np.float32)


def vote_probabilities(tables: Floats, votes: Integers) -> Floats:
    """(rows, voters, classes). ABSTAIN, being -1, reads a table's last row."""
    return tables[np.arange(len(tables)), votes]


def votes_of(probabilities: Floats) -> Integers:
    """(rows, voters), for voters that give probabilities, which are all zero where one abstains."""
    return np.where(probabilities.any(axis=2), probabilities.argmax(axis=2), ABSTAIN)
