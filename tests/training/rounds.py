"""A small panel's rounds, for tests that change some labels and see what moves."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from truthserum.inference.graphs import panel_input
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.panel.folds import assign_folds
from truthserum_training.panel.members import Member
from truthserum_training.panel.out_of_fold import Rows, fit_out_of_fold
from truthserum_training.panel.outside_voters import jury_of
from truthserum_training.rules.fitter import Examples

PANEL = [
    Member("memoriser", DecisionTreeClassifier(random_state=0)),
    Member("knn", KNeighborsClassifier(3)),
    Member("bayes", GaussianNB()),
    Member("logistic", LogisticRegression()),
]


def noisy_rows(count=200, **splitting):
    """Two features and an outside voter, each of which knows the label a little."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=count)
    columns = {name: labels + random.normal(size=count) for name in "xz"}
    columns["outsider"] = np.where(labels ^ (random.random(count) < 0.3), "b", "a")
    table = Table.from_columns({**columns, "y": np.where(labels, "b", "a")})
    dataset = prepare(table, target="y", votes=["outsider"])
    inputs, unlabeled = (panel_input(part, {}, 2) for part in (dataset.encoded, dataset.unlabeled))
    folds = assign_folds(dataset.labels, np.arange(count), **splitting)
    return Rows(
        inputs, dataset.labels, unlabeled, folds, jury_of(inputs.outside_votes, inputs.vote_probability, 2)
    )


def polled(rows):
    """The final round, and each fold's."""
    return fit_out_of_fold(PANEL, rows, in_sample=False, seed=0, jobs=1, on_fit=lambda *_: None)[1:]


def with_flipped_labels(round_):
    return replace(round_, held_out_labels=1 - round_.held_out_labels)


def examples_of(own, other):
    return Examples(
        own=own, votes=other.held_out, labels=other.held_out_labels, costs=None, as_published=False, seed=0
    )
