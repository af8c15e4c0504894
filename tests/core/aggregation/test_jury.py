import numpy as np
import pytest

from tests.juries import noisy, with_a_bloc
from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.labels import learn_from_labels
from truthserum.aggregation.jury.minimising import minimise
from truthserum.aggregation.votes import Votes
from truthserum.errors import LimitError
from truthserum.rules.majority import ABSTAIN


def fitted(matrix, truth):
    """The jury, its accuracy, and the majority's."""
    votes = Votes.from_matrix(matrix, truth.max() + 1)
    jury = fit_jury(votes)
    right = [scores.argmax(axis=1) == truth for scores in (jury.model.scores(votes), votes.counts)]
    return jury, *np.mean(right, axis=1)


@pytest.mark.parametrize("classes", [2, 5])
def test_independent_voters_are_weighed_as_if_their_accuracies_were_known(classes):
    random, accuracies = np.random.default_rng(0), np.array([0.92, 0.85, 0.6, 0.6, 0.55, 0.55])
    truth = random.integers(classes, size=3000)
    matrix = np.column_stack([noisy(truth, accuracy, classes, random) for accuracy in accuracies])
    votes = Votes.from_matrix(matrix, classes)
    log_odds = np.log(accuracies / (1 - accuracies) * (classes - 1))
    best = (votes.support(np.tile(log_odds[:, None], classes)).argmax(axis=1) == truth).mean()
    jury, accuracy, _ = fitted(matrix, truth)
    assert accuracy > best - 0.01
    assert np.einsum("vkk->v", jury.confusions) / len(truth) == pytest.approx(accuracies, abs=0.04)
    assert jury.model.probabilities(votes).max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert jury.copies.groups == []


@pytest.mark.parametrize("classes", [2, 4])
def test_a_bloc_of_copies_is_one_witness(classes):
    truth, matrix = with_a_bloc(1500, classes)
    jury, accuracy, majority = fitted(matrix, truth)
    assert jury.copies.groups == [[0, 1, 2, 3, 4]]
    assert jury.copies.say[:5].sum() == pytest.approx(1, abs=0.3)
    assert accuracy > fitted(matrix[:, 4:], truth)[1] - 0.01 > majority + 0.15


def test_voters_that_fall_for_the_same_wrong_answers_count_for_less():
    random = np.random.default_rng(0)
    truth = random.integers(6, size=2000)
    lure = noisy(truth, 0, 6, random)
    lured = [np.where(random.random(2000) < 0.35, lure, noisy(truth, 0.65, 6, random)) for _ in range(7)]
    matrix = np.column_stack([*lured, *(noisy(truth, 0.7, 6, random) for _ in range(3))])
    jury, accuracy, majority = fitted(matrix, truth)
    strength = np.einsum("vkk->v", jury.model.evidence)
    assert strength[7:].min() > 3 * strength[:7].max()
    assert accuracy > majority + 0.03


def test_a_voter_that_swaps_two_classes_is_read_the_right_way_round():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=1500)
    swapper = noisy(np.array([1, 0, 2])[truth], 0.9, 3, random)
    jury, _, _ = fitted(np.column_stack([swapper, *(noisy(truth, 0.7, 3, random) for _ in range(4))]), truth)
    assert jury.model.evidence[0].argmax(axis=1).tolist() == [1, 0, 2]


def test_voters_that_always_say_the_same_do_not_take_over():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=800)
    honest = [noisy(truth, 0.8, 3, random) for _ in range(3)]
    _, accuracy, majority = fitted(np.column_stack([*honest, np.zeros((800, 4), dtype=int)]), truth)
    assert (accuracy > 0.88, majority < 0.4) == (True, True)


def test_lenient_and_strict_graders_do_not_move_the_lines_between_grades():
    random, lines = np.random.default_rng(0), np.array([0, 0.7, 1.4])
    quality = random.normal(size=2000)
    seen = quality + 0.5 * random.normal(size=2000)
    graders = [
        np.searchsorted(lines + leniency, seen + 0.6 * random.normal(size=2000))
        for leniency in np.linspace(-0.6, 0.6, 15)
    ]
    _, accuracy, majority = fitted(np.column_stack(graders), np.searchsorted(lines, quality))
    assert accuracy > majority - 0.005


def test_fifty_labels_find_the_expert_that_the_votes_alone_cannot():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=1500)
    fashion = noisy(truth, 0.55, 4, random)
    matrix = np.column_stack(
        [noisy(truth, 0.9, 4, random), *(noisy(fashion, 0.8, 4, random) for _ in range(5))]
    )
    jury, alone, _ = fitted(matrix, truth)
    votes = Votes.from_matrix(matrix, 4)
    model = learn_from_labels(jury, votes.on(np.arange(50)), truth[:50])
    assert (model.scores(votes).argmax(axis=1) == truth)[50:].mean() > 0.85 > 0.65 > alone


@pytest.mark.parametrize(
    ("matrix", "labels"),
    [
        ([[1]], [1]),
        ([[0, 1, 1]], [1]),
        ([[2, 2, 2]] * 5, [2] * 5),
        ([[0], [1], [2], [1]], [0, 1, 2, 1]),
        ([[0, 0], [1, 1], [2, 2]] * 30, [0, 1, 2] * 30),
        ([[0, ABSTAIN, ABSTAIN], [ABSTAIN, 1, ABSTAIN]], [0, 1]),
        ([[0, 0, 1], [1, 1, 1], [2, 0, 2]], [0, 1, 2]),
    ],
    ids=["one vote", "one item", "one class", "one voter", "two copies", "no overlap", "three items"],
)
def test_with_nothing_to_learn_from_the_majority_stands(matrix, labels):
    votes = Votes.from_matrix(np.array(matrix), 3)
    assert fit_jury(votes).model.scores(votes).argmax(axis=1).tolist() == labels


def test_too_many_tables_are_refused():
    with pytest.raises(LimitError, match="50 voters"):
        fit_jury(Votes.from_matrix(np.zeros((1, 50), dtype=int), 500))


def test_the_minimiser_finds_the_bottom_of_a_narrow_bowl():
    steepness, bottom = np.array([1.0, 30.0, 900.0]), np.array([4.0, -2.0, 0.5])
    found = minimise(lambda x: (steepness @ (x - bottom) ** 2 / 2, steepness * (x - bottom)), np.zeros(3))
    assert found == pytest.approx(bottom, abs=0.01)
