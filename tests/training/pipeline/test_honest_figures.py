"""The figures that training prints must not flatter."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from truthserum.errors import InputError
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare, prepare_labelled
from truthserum_training.evaluation import headline
from truthserum_training.options import Options
from truthserum_training.panel.members import Member
from truthserum_training.pipeline.fitting import fit
from truthserum_training.pipeline.worst_period import worst_period

MIXED = [
    Member("tree", DecisionTreeClassifier(random_state=0)),
    Member("knn", KNeighborsClassifier()),
    Member("bayes", GaussianNB()),
    Member("logistic", LogisticRegression()),
    Member("extra", ExtraTreesClassifier(5, random_state=0)),
]
MEMORISERS = [Member(f"extra_{seed}", ExtraTreesClassifier(1, random_state=seed)) for seed in range(6)]


def figures_on_noise(seed, panel, *, unlabeled_twins=False):
    random = np.random.default_rng(seed)
    features, labels = random.normal(size=(300, 4)), random.permutation(np.arange(300) % 2)
    twins = Table.from_matrix(np.tile(features, (4, 1))) if unlabeled_twins else None
    dataset = prepare_labelled(Table.from_matrix(features), labels, ["a", "b"], unlabeled=twins)
    return fit(dataset, Options(panel=panel, seed=seed)).bundle.manifest.figures


@pytest.mark.slow
def test_balanced_shuffled_labels_show_no_claimed_gain():
    runs = [figures_on_noise(seed, MIXED) for seed in range(8)]
    assert not any("It beats" in headline(figures) for figures in runs)
    for rule in ("verdict", "surprisingly_popular", "dmts", "ucm"):
        assert np.mean([figures.rules[rule].accuracy.value for figures in runs]) < 0.525


@pytest.mark.slow
def test_unlabeled_twins_of_the_training_rows_do_not_leak_their_labels():
    """The final voters have memorised every label, and would hand it to the twin as its consensus."""
    runs = [figures_on_noise(seed, MEMORISERS, unlabeled_twins=True) for seed in range(4)]
    assert np.mean([figures.proposals["ucm"].accuracy.value for figures in runs]) < 0.55
    assert np.mean([figures.rules["verdict"].accuracy.value for figures in runs]) < 0.55


@pytest.mark.slow
def test_copies_of_a_row_share_a_fold_and_count_once():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(150, 4)), random.integers(2, size=150)
    dataset = prepare_labelled(Table.from_matrix(np.tile(features, (3, 1))), np.tile(labels, 3), ["a", "b"])
    manifest = fit(dataset, Options(panel=MIXED)).bundle.manifest
    accuracy = manifest.figures.served.accuracy
    assert accuracy.low < 0.5 < accuracy.high
    assert accuracy.high - accuracy.low > 0.15
    assert "450 rows in 150 groups" in headline(manifest.figures)
    assert not any("gives the target away" in notice for notice in manifest.notices)


@pytest.mark.slow
def test_classes_of_three_rows_show_no_gain_from_being_a_row_short():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(60), 3)
    features = random.normal(size=(60, 6))[labels] + random.normal(size=(180, 6))
    dataset = prepare_labelled(Table.from_matrix(features), labels, list(map(str, range(60))))
    figures = fit(dataset, Options(panel=MIXED)).bundle.manifest.figures
    assert not any(rule.against_majority.better for rule in figures.proposals.values())
    assert figures.proposals["dmts"].against_majority.gain.value < 0.02


def with_a_rule_that_flips(*days, **options):
    random = np.random.default_rng(0)
    day, x = random.permutation(500), random.normal(size=500)
    y = (x + random.normal(0, 0.2, 500) > 0) ^ (np.searchsorted(days, day, side="right") % 2 == 1)
    table = Table.from_columns({"seen": (np.datetime64("2023-01-01") + day).astype(str), "x": x, "y": y})
    return prepare(table, target="y", **options)


@pytest.mark.slow
@pytest.mark.parametrize("days", [[250], [460], [100, 200, 300, 400]])
def test_the_figures_show_what_a_flip_costs_and_not_the_recovery_from_it(days):
    """Before any row of a new rule is learned, about 6% of its rows are decided right."""
    manifest = fit(with_a_rule_that_flips(*days), Options(panel=MIXED)).bundle.manifest
    assert manifest.figures.served.accuracy.value < 0.25
    assert "seems to change" in manifest.notices[-1]


@pytest.mark.slow
def test_a_flip_that_the_voters_recovered_from_still_stops_a_limit():
    with pytest.raises(InputError, match=r"cannot be promised.*change after the earliest 250 rows"):
        fit(with_a_rule_that_flips(250), Options(panel=MIXED, max_error=0.2))


@pytest.mark.slow
def test_a_rule_that_holds_is_measured_on_the_latest_half():
    figures = fit(with_a_rule_that_flips(time="seen"), Options(panel=MIXED)).bundle.manifest.figures
    assert "on the latest 250 rows" in headline(figures)
    assert figures.served.accuracy.value > 0.88


def test_a_period_is_the_worst_only_if_it_is_clearly_and_much_worse():
    random, times = np.random.default_rng(0), np.arange(400)
    assert sum(worst_period(random.random(400) < 0.2, times, None) is not None for _ in range(100)) <= 1
    bad = (times >= 100) & (times < 140)
    wrong = bad | (times % 10 == 5)
    assert (worst_period(wrong, times, None) == bad).all()
    assert worst_period(wrong, times, np.where(bad, 100, times)) is None
    many = np.arange(20_000)
    assert worst_period(random.random(20_000) < np.where(many < 9000, 0.1, 0.15), many, None) is None
