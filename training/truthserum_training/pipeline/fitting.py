"""From a data set to a bundle: the one fitting path of the command line and the estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truthserum.arrays import Integers, join_rows, take_rows
from truthserum.bundles.files import Bundle
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.rows import Encoded
from truthserum.errors import InputError
from truthserum.inference.graphs import Graph, panel_input
from truthserum.inference.own_voters import OwnVoters
from truthserum.measures.costs import objective_for
from truthserum_training.column_models.network import ColumnNetwork
from truthserum_training.dataset.preparing import Dataset
from truthserum_training.dataset.splitting import with_copies
from truthserum_training.export.trial import refuse_unexportable
from truthserum_training.options import Options
from truthserum_training.panel.folds import FEWEST_GROUPS, Folds, assign_folds
from truthserum_training.panel.level_effects import LevelColumn, candidates_of
from truthserum_training.panel.members import Member, Size, members
from truthserum_training.panel.out_of_fold import Rows, fit_out_of_fold
from truthserum_training.panel.outside_voters import jury_of
from truthserum_training.panel.voters import Voter, quietly_on_one_thread
from truthserum_training.pipeline.assessing import assess
from truthserum_training.pipeline.bundling import Fitted, bundle_of, voter_entries
from truthserum_training.pipeline.cascading import rules_weighed, with_cascade
from truthserum_training.pipeline.column_networks import column_networks, train_columns
from truthserum_training.pipeline.own_voters import (
    brought_votes,
    hold_out_own_voters,
    load_own_voters,
    refuse_seen_rows,
)
from truthserum_training.pipeline.pseudo_label_trial import better_of, with_pseudo_labels
from truthserum_training.pipeline.unlabeled import fit_without_labels, without_one_sided_labels
from truthserum_training.progress import Progress, prefixed, silently
from truthserum_training.rules.nesting import HeldOut, Nesting

_MOST_UNLABELED = 8000
"""Beliefs and the reference set have no use for more."""

_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Trained:
    """A bundle, and the scikit-learn voters that it was exported from."""

    bundle: Bundle
    voters: list[Voter]
    held_out: HeldOut | None
    rows: Encoded  # those that it learned from, as the bundle encodes them: a text may have become tokens


def fit(dataset: Dataset, options: Options, progress: Progress = silently) -> Trained:
    """Fit the panel, the rules, their guards and the verdict; measure them; export and check the graphs."""
    dataset = without_one_sided_labels(dataset)
    _check_rows(dataset, options)
    options = replace(
        options, objective=objective_for(options.objective, dataset.schema.classes, dataset.labels)
    )
    dataset = _with_copies_grouped(dataset)
    random = np.random.default_rng(options.seed)
    # Files are often sorted by class. Shuffled once, any leading rows are a fair sample.
    order = random.permutation(len(dataset.labels))
    trained = train_columns(dataset, order, options, progress)
    dataset = trained.dataset
    labelled, labels = take_rows(dataset.encoded, order), dataset.labels[order]
    sample = random.permutation(len(dataset.unlabeled))[:_MOST_UNLABELED]
    unlabeled = take_rows(dataset.unlabeled, sample)
    if options.cascade is not None:
        prices = options.cascade.prices[np.concatenate([order, len(order) + sample])]
        options = replace(options, cascade=replace(options.cascade, prices=prices))
    groups, times = take_rows(dataset.groups, order), take_rows(dataset.times, order)
    folds = assign_folds(labels, trained.unseen, groups=groups, times=times)
    classes = len(dataset.schema.classes)
    every_row = join_rows([dataset.encoded, dataset.unlabeled]) if len(dataset.unlabeled) else dataset.encoded
    own = load_own_voters(options.own_voters, dataset.schema, every_row)
    votes = brought_votes(own, every_row, classes)

    with quietly_on_one_thread():
        networks = column_networks(trained, labelled, labels, unlabeled, folds, options.seed, progress)
        rows = _rows(labelled, labels, unlabeled, folds, networks, own, classes)
        hold_out_own_voters(rows, options.own_voters, dataset.table_rows[order])
        if len(labels):
            refuse_seen_rows(rows, options.own_voters, own, dataset.schema, order)
            if dataset.schema.outside_voters:
                shuffled = np.concatenate([order, np.arange(len(order), len(every_row))])
                stated, grades = every_row.vote_probability[shuffled], options.objective.name == "distance"
                jury = jury_of(every_row.votes[shuffled], stated, classes, grades=grades)
                rows = replace(rows, jury=jury)
            fitted = _fit_rows(rows, networks, dataset, options, progress)
        else:
            fitted = fit_without_labels(rows.unlabeled, votes, networks, dataset, options)
        # Where trained networks read every column, they have had the use of the unlabeled rows.
        if (
            options.semi_supervised
            and fitted.panel.voters
            and len(trained.networks) < len(dataset.schema.columns)
        ):
            fitted = _try_pseudo_labels(fitted, rows, dataset, options, progress)
        progress("Exporting", 0, 1)
        voters = [voter.name for voter in voter_entries(fitted, dataset, options)]
        held_out_times = None if times is None else times[folds.measured_rows()]
        assessment = assess(fitted.held_out, held_out_times, voters, votes, dataset, options)
        bundle = bundle_of(fitted, assessment, dataset, options)
        return Trained(bundle, fitted.panel.voters, fitted.held_out, dataset.encoded or dataset.unlabeled)


def _check_rows(dataset: Dataset, options: Options) -> None:
    rows = len(dataset.labels)
    if rows < _FEWEST_ROWS and (rows or options.semi_supervised):
        raise InputError(f"Training needs {_FEWEST_ROWS} labelled rows or more, and there are {rows}.")
    if options.max_error is not None and not 0 < options.max_error < 1:
        raise InputError(f"--max-error is a share between 0 and 1, such as 0.05, not {options.max_error:g}.")
    if options.max_error is not None and not rows:
        raise InputError(
            "--max-error is checked against the true labels of random rows: name them with --target."
        )
    if options.semi_supervised and not len(dataset.unlabeled):
        raise InputError(
            "--semi-supervised needs unlabeled rows: pass --unlabeled FILE, or leave some targets blank."
        )


def _with_copies_grouped(dataset: Dataset) -> Dataset:
    """A voter that has learned a row's copy knows its label, so copies are held out together."""
    groups = with_copies(dataset.encoded, dataset.groups)
    if groups is None or groups.max() + 1 >= FEWEST_GROUPS:
        return replace(dataset, groups=groups)
    if dataset.groups is not None:
        raise InputError(f"Training needs {FEWEST_GROUPS} groups or more, and there are {groups.max() + 1}.")
    return dataset


def _rows(
    labelled: Encoded,
    labels: Integers,
    unlabeled: Encoded,
    folds: Folds,
    networks: dict[str, ColumnNetwork],
    own: OwnVoters,
    classes: int,
) -> Rows:
    """The panel's inputs, from the column graphs that will serve, but with the heads' held-out answers."""
    rows, graphs = join_rows([labelled, unlabeled]), {}
    for column, network in networks.items():
        graphs[column] = Graph(network.embedded.head if network.embedded else network.graph)
        if network.embedded:
            rows = replace(rows, cells=rows.cells | {column: network.embedded.cells})
    both = own.added_to(panel_input(rows, graphs, classes))
    inputs = take_rows(both, slice(len(labels)))
    for position, network in enumerate(networks.values()):
        if network.held_out is not None:
            for _, held_out in folds.splits:
                inputs.column_probabilities[held_out, position] = network.held_out[held_out]
    return Rows(inputs, labels, take_rows(both, slice(len(labels), None)), folds)


def _fit_rows(
    rows: Rows, networks: dict[str, ColumnNetwork], dataset: Dataset, options: Options, progress: Progress
) -> Fitted:
    panel, final, folds = fit_out_of_fold(
        _members(rows, options),
        rows,
        in_sample=options.as_published,
        seed=options.seed,
        jobs=options.jobs,
        on_fit=lambda done, total: progress("Fitting voters", done, total),
        candidates=_candidates(dataset) if options.panel == "default" else (),
    )
    progress("Fitting rules, guards and the verdict", 0, 1)
    costs = options.objective.cost_table(dataset.schema.classes)
    # The head of a frozen encoder sees the whole embedding, and the panel only its first components.
    alone = len(dataset.schema.columns) == 1 and any(network.embedded for network in networks.values())
    leader = len(panel.voters) if alone and not rows.pseudo_labels else None
    nesting = Nesting(
        final,
        folds,
        rows.folds,
        costs=costs,
        as_published=options.as_published,
        seed=options.seed,
        leader=leader,
        weighed=None if options.cascade is None else rules_weighed(dataset),
    )
    held_out = nesting.held_out(options.policy or "verdict")
    fitted = Fitted(
        rows.labelled, networks, panel, nesting.rules(), held_out, held_out.decisions.evidence.count.posterior
    )
    if options.cascade is None:
        return fitted
    progress("Choosing the cascade", 0, 1)
    return with_cascade(fitted, final, folds, rows.folds, nesting.weights_of_folds, dataset, options)


def _try_pseudo_labels(
    alone: Fitted, rows: Rows, dataset: Dataset, options: Options, progress: Progress
) -> Fitted:
    assert options.semi_supervised is not None
    guessed = with_pseudo_labels(rows, dataset.schema, options, progress)
    if guessed is None:
        return replace(
            alone, notices=["Every unlabeled row repeats a labelled one, so none got a pseudo-label."]
        )
    again = _fit_rows(guessed, alone.networks, dataset, options, prefixed(progress, "With pseudo-labels"))
    return better_of(alone, again, guessed, options, dataset.schema.classes)


def _candidates(dataset: Dataset) -> list[LevelColumn]:
    schema = dataset.schema
    plain = [column for column in schema.columns if column.kind not in ("text", "image")]
    return candidates_of(Encoder(schema.model_copy(update={"columns": plain})), dataset.encoded.features)


def _members(rows: Rows, options: Options) -> Sequence[Member]:
    if isinstance(options.panel, str):
        size = Size(len(rows.labels), rows.labelled.features.shape[1], rows.classes)
        return members(options.panel, size, options.seed)
    refuse_unexportable(options.panel, rows, options.seed)
    return options.panel
