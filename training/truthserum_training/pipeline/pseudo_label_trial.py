"""Whether a table's pseudo-labels help: the panel is fitted with them and without, on the same folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from truthserum.arrays import Floats, Integers, join_rows, take_rows
from truthserum.bundles.manifest import PseudoLabelTrial
from truthserum.encoding.schema import Schema
from truthserum.measures.scores import Truth
from truthserum.rules.proposal import ROUNDING
from truthserum_training.options import Options
from truthserum_training.panel.out_of_fold import Rows
from truthserum_training.panel.voters import quietly_on_one_thread
from truthserum_training.pipeline.bundling import Fitted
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
    guessed = unlike(rows.unlabeled.features, inputs)[:_MOST_PSEUDO_LABELS]
    if not len(guessed):
        return None
    views, unlabeled = TableViews.of(schema, inputs.shape[1]), rows.unlabeled.features[guessed]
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
    guessed_first = np.concatenate([guessed, np.setdiff1d(np.arange(len(rows.unlabeled)), guessed)])
    return replace(rows, unlabeled=take_rows(rows.unlabeled, guessed_first), pseudo_labels=found)


def better_of(alone: Fitted, guessed: Fitted, rows: Rows, options: Options, classes: Sequence[str]) -> Fitted:
    """The fit that did better by the objective on held-out rows, or on a draw that from the labels alone.

    The better of two scores flatters. So the figures take each fold's decisions from the fit that was the
    better on the folds that it may learn from.
    """
    without, within, settings = alone.held_out, guessed.held_out, options.semi_supervised
    assert without is not None
    assert within is not None
    assert settings is not None
    truth = Truth(labels=without.labels, classes=classes, objective=options.objective, groups=without.groups)
    before, after, folds = without.decisions.label, within.decisions.label, without.folds
    saved = truth.losses(before) - truth.losses(after)
    parts = []
    for fold in np.unique(folds).tolist():
        helped = saved[np.isin(folds, list(rows.folds.training_folds(fold)))].sum() > ROUNDING
        parts.append(take_rows(within if helped else without, np.flatnonzero(folds == fold)))
    trial = PseudoLabelTrial(
        rows=len(rows.pseudo_labels[0]),
        views=settings.views or VIEWS,
        settled_by=settings.settler,
        labels_alone=truth.score(before),
        with_pseudo_labels=truth.score(after),
        gain=truth.compare(after, before).gain,
        kept=bool(saved.sum() > ROUNDING),
    )
    return replace(guessed if trial.kept else alone, held_out=join_rows(parts), trial=trial)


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
        labeller = Labeller(features, labels, unlabeled, views, classes=classes, seed=seed)
        return labeller.pseudo_labels(settings.views or VIEWS, settings.settler)
