"""A model from votes alone: the verdict trusts each voter as far as the jury's model does."""

from dataclasses import replace

import numpy as np

from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.labels import verdict_of
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Integers, join_rows, take_rows
from truthserum.errors import InputError
from truthserum.inference.graphs import PanelInput
from truthserum.measures.sampling import why_not_random
from truthserum.rules.majority import ABSTAIN
from truthserum_training.column_models.network import ColumnNetwork
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.options import Options
from truthserum_training.panel.out_of_fold import FittedPanel, Round
from truthserum_training.panel.outside_voters import vote_tables
from truthserum_training.pipeline.bundling import Fitted
from truthserum_training.pipeline.cascading import with_unmeasured_cascade
from truthserum_training.rules.nesting import fit_unguarded_rules

_UNMEASURED = (
    "With no true labels nothing is measured, and decisions have a support but no confidence. "
    "50 random rows, checked, would give a confidence and the accuracy: name their column with --target."
)

_NEARLY_ALL = 0.9


def without_one_sided_labels(dataset: Dataset) -> Dataset:
    """Labels that were chosen for their class would make every row seem to be of it."""
    labels, classes = dataset.labels, dataset.schema.classes
    if not (len(labels) and len(dataset.unlabeled) and dataset.schema.outside_voters):
        return dataset
    votes = Votes.from_matrix(np.concatenate([dataset.encoded.votes, dataset.unlabeled.votes]), len(classes))
    truth = np.pad(labels, (0, len(dataset.unlabeled)), constant_values=ABSTAIN)
    if np.bincount(labels).max() < _NEARLY_ALL * len(labels) or not (
        cause := why_not_random(votes.counts, truth)
    ):
        return dataset
    return replace(
        dataset,
        encoded=take_rows(dataset.encoded, slice(0)),
        labels=labels[:0],
        unlabeled=join_rows([dataset.encoded, dataset.unlabeled]),
        table_rows=dataset.table_rows[:0],
        groups=None,
        times=None,
        notices=[
            *dataset.notices,
            f"The labelled rows are no random sample, and their labels are not used: {cause}.",
        ],
    )


def fit_without_labels(
    rows: PanelInput, votes: Integers, networks: dict[str, ColumnNetwork], dataset: Dataset, options: Options
) -> Fitted:
    """`rows` are a sample. `votes` are those of the own voters and then the outside ones, on every row."""
    _, given, classes = rows.column_probabilities.shape
    if (votes == ABSTAIN).all():
        raise InputError("Every vote is blank, and there are no true labels to learn from.")
    jury = fit_jury(Votes.from_matrix(votes, classes), grades=options.objective.name == "distance")
    own = given - len(networks)
    outside = verdict_of(replace(jury, leads=jury.leads[own:]), np.empty(0, dtype=np.int64))
    panel = FittedPanel([], vote_tables(outside, classes))
    # An own voter's probabilities count as its vote would, on average.
    of_voters = np.zeros((2, given, classes))
    of_voters[0, len(networks) :] = jury.leads[:own].sum(axis=(1, 2))[:, None] / (classes * (classes - 1))
    weights = replace(outside.as_weights(), voters=of_voters)
    if own == votes.shape[1]:
        weights = replace(weights, jury=None)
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
    rules = fit_unguarded_rules(final, weights, seed=options.seed)
    fitted = Fitted(rows, networks, panel, rules, None, votes_on_rows.count.posterior, notices=[_UNMEASURED])
    return (
        fitted
        if options.cascade is None
        else with_unmeasured_cascade(fitted, votes_on_rows, dataset, options)
    )
