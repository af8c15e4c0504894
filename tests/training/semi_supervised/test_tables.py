import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

from tests.support import credit_rows, fit_rows, run, write_csv
from truthserum.arrays import take_rows
from truthserum.inference.graphs import panel_input
from truthserum.inference.model import Model
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare, prepare_labelled
from truthserum_training.options import Options
from truthserum_training.panel.folds import Folds, splits
from truthserum_training.panel.members import Member
from truthserum_training.panel.out_of_fold import Rows
from truthserum_training.panel.voters import quietly_on_one_thread
from truthserum_training.pipeline.fitting import fit
from truthserum_training.pipeline.pseudo_label_trial import with_pseudo_labels
from truthserum_training.progress import silently
from truthserum_training.report import render
from truthserum_training.semi_supervised.settings import SemiSupervised
from truthserum_training.semi_supervised.tables import Labeller, TableViews

TWO_VIEWS = SemiSupervised(views=2)
MEMORISERS = [
    Member("knn", KNeighborsClassifier(1)),
    *(Member(f"tree_{seed}", ExtraTreesClassifier(1, random_state=seed)) for seed in range(2)),
]


def fit_matrix(features, labels, unlabeled, settings=TWO_VIEWS):
    dataset = prepare_labelled(
        Table.from_matrix(features), labels, ["a", "b"], unlabeled=Table.from_matrix(unlabeled)
    )
    return fit(dataset, Options(panel=MEMORISERS, semi_supervised=settings)).bundle


def clouds(rows, seed):
    labels = np.arange(rows) % 2
    return np.random.default_rng(seed).normal(size=(rows, 12)) + labels[:, None], labels


@pytest.mark.slow
def test_pseudo_labels_that_help_are_kept_and_reported():
    bundle = fit_matrix(*clouds(40, 0), clouds(300, 1)[0])
    trial = bundle.manifest.pseudo_labels
    assert (trial.kept, trial.rows, trial.views) == (True, 300, 2)
    assert trial.with_pseudo_labels.value > trial.labels_alone.value
    assert [voter.rows for voter in bundle.manifest.voters] == [340] * 3
    assert "The pseudo-labels of 300 rows are kept" in render("clouds", bundle.manifest)
    alone = fit_matrix(*clouds(40, 0), clouds(300, 1)[0], settings=None)
    assert accuracy_on_fresh_clouds(bundle) > max(accuracy_on_fresh_clouds(alone), 0.85)


def accuracy_on_fresh_clouds(bundle):
    model, (features, labels) = Model(bundle), clouds(2000, 2)
    decisions = model.decide(model.encoder.encode_table(Table.from_matrix(features)))
    return np.mean(decisions.label == labels)


@pytest.mark.slow
def test_pseudo_labels_follow_clusters_that_the_labels_alone_cannot_show():
    rings, labels = make_circles(400, noise=0.04, factor=0.4, random_state=0)
    views = TableViews(np.arange(2), np.ones(2, dtype=bool))
    with quietly_on_one_thread():
        labeller = Labeller(2 * rings[:14], labels[:14], 2 * rings[14:], views, classes=2, seed=0)
        assert np.mean(labeller.pseudo_labels(5, "surprisingly_popular") == labels[14:]) > 0.97


@pytest.mark.slow
def test_pseudo_labels_that_do_not_help_leave_the_ordinary_model():
    rows = [{"x": 100 * (row % 2) + row / 10, "y": "ab"[row % 2]} for row in range(40)]
    given = {"target": "y", "unlabeled": [{"x": row + 0.55} for row in range(110)], "panel": MEMORISERS[:1]}
    bundle = fit_rows(rows, semi_supervised=TWO_VIEWS, **given)
    assert not bundle.manifest.pseudo_labels.kept
    assert bundle.files == fit_rows(rows, **given).files


@pytest.mark.slow
def test_near_twins_of_held_out_rows_do_not_hand_back_their_labels():
    """On noise, pseudo-labels made from all rows would teach each fold the labels that it holds out."""
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(200, 8)), random.permutation(np.arange(200) % 2)
    manifest = fit_matrix(features, labels, features + 0.001).manifest
    assert manifest.pseudo_labels.with_pseudo_labels.value < 0.6
    assert manifest.figures.rules["verdict"].accuracy.value < 0.6


@pytest.mark.slow
def test_a_folds_pseudo_labels_owe_nothing_to_the_labels_that_it_holds_out():
    features, labels = clouds(80, 0)
    dataset = prepare_labelled(Table.from_matrix(features), labels, ["a", "b"])
    inputs, labels = panel_input(dataset.encoded, {}, 2), labels[:30]
    folds = Folds(splits(assignment := np.minimum(np.arange(30) % 5, 1)))
    rows = Rows(take_rows(inputs, slice(30)), labels, inputs, folds)
    options = Options(semi_supervised=replace(TWO_VIEWS, settler="dmts"))
    before, after = (
        with_pseudo_labels(replace(rows, labels=given), dataset.schema, options, silently).pseudo_labels
        for given in (labels, np.where(assignment == 1, 1 - labels, labels))
    )
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [False, False, True]
    assert len(before[0]) == 50  # the other 30 repeat labelled rows


def test_a_view_keeps_each_category_whole_and_moves_numbers_a_little():
    dataset = prepare(Table.from_rows(credit_rows(500)), target="risk")
    plain = dataset.encoded.features
    view = TableViews.of(dataset.schema, 5).view(plain, np.random.default_rng(0))
    assert np.array_equal(np.unique(view[:, 2:], axis=0), np.eye(3)[::-1])
    assert 0.01 < np.mean((view != plain)[:, 2:].any(axis=1)) < 0.1
    assert 0.03 < np.median(np.abs(view - plain)[:, :2]) < 0.15


def train(tmp_path, rows, *flags, succeeds=True):
    data = write_csv(tmp_path / "data.csv", rows)
    return run(
        "train", data, "--target", "risk", "--name", "m", "--models", tmp_path, *flags, succeeds=succeeds
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--semi-supervised"], "needs unlabeled rows"), (["--views", "3"], "--views needs --semi-supervised")],
)
def test_a_flag_that_can_do_nothing_is_refused(tmp_path, flags, message):
    assert message in train(tmp_path, credit_rows(30), *flags, succeeds=False).stderr


def test_a_network_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    rows = [row | {"note": f"seen on day {day} by a clerk"} for day, row in enumerate(credit_rows(40))]
    rows[0]["risk"] = None
    stderr = train(tmp_path, rows, "--semi-supervised", succeeds=False).stderr
    assert "pip install '.[networks]'" in stderr
    assert "--text-encoder none" in stderr


@pytest.mark.slow
def test_the_command_compares_with_the_labels_alone_and_needs_no_pytorch(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    rows = [row | {"note": f"seen on day {day} by a clerk"} for day, row in enumerate(credit_rows(160))]
    more = write_csv(tmp_path / "more.csv", rows[40:])
    flags = ["--semi-supervised", "--unlabeled", more, "--text-encoder", "none", "--panel", "ucm"]
    assert "The pseudo-labels of 120 rows are" in train(tmp_path, rows[:40], *flags).stdout
    assert len(run("predict", more, "--model", "m", "--models", tmp_path).stdout.splitlines()) == 121
