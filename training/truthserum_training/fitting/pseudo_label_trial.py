"""Whether a table's pseudo-labels help: the panel is fitted with them and without, on the same folds."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from truthserum.arrays import Floats, Integers, join_rows, take_rows
from truthserum.bundles.manifest import PseudoLabelTrial
from truthserum.features.schema import Schema
from truthserum_training.evaluation.statistics import gain, share
from truthserum_training.fitting.bundling import Fitted
from truthserum_training.options import Options
from truthserum_training.panel.folds import splits
from truthserum_training.panel.polling import Rows
from truthserum_training.panel.voters import quietly_on_one_thread
from truthserum_training.progress import Progress
from truthserum_training.semi_supervised.aside import unlike
from truthserum_training.semi_supervised.settings import SemiSupervised
from truthserum_training.semi_supervised.tables import VIEWS, Labeller, TableViews

_MOST_PSEUDO_LABELS = 4000


def with_pseudo_labels(rows: Rows, schema: Schema, options: Options, progress: Progress) -> Rows | None:
    """Each round gets pseudo-labels of its own, which owe nothing to the rows that it holds out.

    None if every unlabeled row repeats a labelled one.
    """
    assert options.semi_supervised is not None
    inputs = rows.labelled.features
    taught = unlike(rows.unlabeled.features, inputs)[:_MOST_PSEUDO_LABELS]
    if not len(taught):
        return None
    views, unlabeled = TableViews.of(schema, inputs.shape[1]), rows.unlabeled.features[taught]
    label = delayed(_pseudo_labels)
    tasks = [
        label(
            inputs[own],
            rows.labels[own],
            unlabeled,
            views,
            rows.classes,
            options.semi_supervised,
            options.seed,
        )
        for own, _ in rows.rounds
    ]
    found: list[Integers] = []
    progress("Pseudo-labelling", 0, len(tasks))
    for labels in Parallel(n_jobs=options.jobs, return_as="generator")(tasks):
        found.append(labels)
        progress("Pseudo-labelling", len(found), len(tasks))
    taught_first = np.concatenate([taught, np.setdiff1d(np.arange(len(rows.unlabeled)), taught)])
    return replace(rows, unlabeled=take_rows(rows.unlabeled, taught_first), pseudo_labels=found)


def better_of(alone: Fitted, taught: Fitted, rows: Rows, settings: SemiSupervised) -> Fitted:
    """The fit that was right on more held-out rows, or on a draw the one from the labels alone.

    The better of two scores flatters. So the figures take each fold's decisions from the fit that was the
    better on the other folds.
    """
    assert alone.held_out is not None
    assert taught.held_out is not None
    (without, labels), (within, _) = alone.held_out, taught.held_out
    right_without, right_within = without.label == labels, within.label == labels
    change = right_within.astype(np.int64) - right_without
    ends = np.cumsum([len(held_out) for _, held_out in splits(rows.folds)])
    decisions = [
        take_rows(within if change.sum() > change[fold].sum() else without, fold)
        for fold in np.split(np.arange(len(labels)), ends[:-1])
    ]
    trial = PseudoLabelTrial(
        rows=len(rows.pseudo_labels[0]),
        views=settings.views or VIEWS,
        settled_by=settings.settler,
        labels_alone=share(int(right_without.sum()), len(labels)),
        with_pseudo_labels=share(int(right_within.sum()), len(labels)),
        gain=gain(int((change > 0).sum()), int((change < 0).sum()), len(labels)),
        kept=bool(change.sum() > 0),
    )
    return replace(taught if trial.kept else alone, held_out=(join_rows(decisions), labels), trial=trial)


def _pseudo_labels(
    features: Floats,
    labels: Integers,
    unlabeled: Floats,
    views: TableViews,
    classes: int,
    settings: SemiSupervised,
    seed: int,
) -> Integers:
    with quietly_on_one_thread():
        labeller = Labeller(
            features, labels, views, count=settings.views or VIEWS, classes=classes, seed=seed
        )
        return labeller.pseudo_labels(unlabeled, settings.settler)
