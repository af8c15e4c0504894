"""A model from votes alone: the verdict trusts each voter as far as the jury's model does."""

import numpy as np

from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.model import UNMEASURED
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers, take_rows
from truthserum.errors import InputError
from truthserum.inference.graphs import PanelInput
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import Weights
from truthserum_training.column_models.network import ColumnNetwork
from truthserum_training.panel.out_of_fold import FittedPanel, Round
from truthserum_training.panel.outside_voters import jury_tables
from truthserum_training.pipeline.bundling import Fitted
from truthserum_training.rules.nesting import fit_unguarded_rules


def fit_without_labels(
    rows: PanelInput, votes: Integers, networks: dict[str, ColumnNetwork], seed: int
) -> Fitted:
    """`rows` are a sample. `votes` are those of the own voters and then the outside ones, on every row."""
    _, given, classes = rows.column_probabilities.shape
    if (votes == ABSTAIN).all():
        raise InputError("Every vote is blank, and there are no true labels to learn from.")
    jury, own = fit_jury(Votes.from_matrix(votes, classes)), given - len(networks)
    tables, bias = jury_tables(jury, votes[:0], np.empty(0, dtype=np.int64))
    panel = FittedPanel([], tables[own:])
    of_voters = np.zeros((2, len(networks) + votes.shape[1], classes))
    of_voters[0, len(networks) : given] = _leads(jury.model.evidence[:own])[:, None]
    of_voters[1, given:] = 1
    votes_on_rows = panel.vote(rows)
    nothing = panel.vote(take_rows(rows, slice(0)))
    no_rows = np.empty(0, dtype=np.int64)
    final = Round(
        held_out=nothing,
        held_out_labels=no_rows,
        held_out_rows=no_rows,
        unlabeled=votes_on_rows,
        in_sample=nothing,
        in_sample_labels=no_rows,
    )
    rules = fit_unguarded_rules(final, Weights(of_voters, {}, bias, calibrated=False), seed=seed)
    return Fitted(rows, networks, panel, rules, None, votes_on_rows.count.posterior, notices=[UNMEASURED])


def _leads(evidence: Floats) -> Floats:
    """(voters,): how much more a vote counts for its own class than for another, on average."""
    classes = evidence.shape[2]
    leads: Floats = (classes * np.einsum("vkk->v", evidence) - evidence.sum(axis=(1, 2))) / (
        classes * (classes - 1)
    )
    return leads
