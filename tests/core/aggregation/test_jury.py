import numpy as np
import pytest

from tests.juries import graded, noisy, with_a_bloc
from truthserum.aggregation.deciding import decide_votes
from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.minimising import minimise
from truthserum.aggregation.votes import Votes
from truthserum.errors import LimitError
from truthserum.rules.majority import ABSTAIN


def fitted(matrix, truth):
    """The jury, its accuracy, and the majority's."""
    votes = Votes.from_matrix(matrix, truth.max() + 1)
    jury = fit_jury(votes)
    right = [scores.argmax(axis=1) == truth for scores in (votes.scores(-jury.leads), votes.counts)]
    return jury, *np.mean(right, axis=1)


def labels_of(matrix, classes, **options):
    return decide_votes(Votes.from_matrix(matrix, classes), **options).gather(lambda own: own.label)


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
    assert decide_votes(votes).reliability == pytest.approx(accuracies, abs=0.04)
    assert jury.agreement.copies == []


@pytest.mark.parametrize("classes", [2, 4])
def test_a_bloc_of_copies_is_one_witness(classes):
    truth, matrix = with_a_bloc(1500, classes)
    jury, accuracy, majority = fitted(matrix, truth)
    assert jury.agreement.copies == [[0, 1, 2, 3, 4]]
    assert jury.agreement.weight[:5].sum() == pytest.approx(1, abs=0.3)
    assert accuracy > fitted(matrix[:, 4:], truth)[1] - 0.01 > majority + 0.15


def test_voters_that_fall_for_the_same_wrong_answers_count_for_less():
    random = np.random.default_rng(0)
    truth = random.integers(6, size=2000)
    lure = noisy(truth, 0, 6, random)
    lured = [np.where(random.random(2000) < 0.35, lure, noisy(truth, 0.65, 6, random)) for _ in range(7)]
    matrix = np.column_stack([*lured, *(noisy(truth, 0.7, 6, random) for _ in range(3))])
    jury, accuracy, majority = fitted(matrix, truth)
    strength = jury.leads.sum(axis=(1, 2))
    assert strength[7:].min() > 3 * strength[:7].max()
    assert accuracy > majority + 0.03


def test_three_similar_voters_on_a_hundred_items_are_trusted_alike():
    for seed in range(8):
        random = np.random.default_rng(seed)
        truth = random.integers(2, size=100)
        matrix = np.column_stack([noisy(truth, accuracy, 2, random) for accuracy in (0.8, 0.75, 0.7)])
        assert labels_of(matrix, 2).tolist() == (matrix.sum(axis=1) > 1).tolist()


def test_rules_that_give_one_label_or_abstain_are_counted_alike():
    random = np.random.default_rng(0)
    truth = (random.random(600) < 0.3).astype(int)
    rules = [(0, 0.6), (0, 0.5), (0, 0.3), (0, 0.4), (1, 0.5), (1, 0.4), (1, 0.6)]
    fires = [random.random(600) < np.where(truth == label, cover, cover / 6) for label, cover in rules]
    matrix = np.where(np.transpose(fires), [label for label, _ in rules], ABSTAIN)
    lead = (matrix == 1).sum(axis=1) - (matrix == 0).sum(axis=1)
    assert labels_of(matrix, 2)[lead != 0].tolist() == (lead > 0)[lead != 0].tolist()


@pytest.mark.parametrize("seed", range(6))
def test_a_unanimous_vote_is_never_overturned(seed):
    random, classes = np.random.default_rng(seed), 2 + seed % 3
    truth = np.where(random.random(400) < 0.8, 0, random.integers(classes, size=400))
    matrix = np.column_stack([noisy(truth, accuracy, classes, random) for accuracy in (0.95, 0.9, 0.6, 0.3)])
    matrix[random.random(matrix.shape) < 0.4] = ABSTAIN
    counts = Votes.from_matrix(matrix, classes).counts
    unanimous = np.count_nonzero(counts, axis=1) == 1
    assert (labels_of(matrix, classes) == counts.argmax(axis=1))[unanimous].all()


def test_where_two_camps_disagree_neither_is_taken_for_the_truth():
    random = np.random.default_rng(0)
    truth, appeal = random.integers(2, size=(2, 500))
    camps = [noisy(view, 0.85, 2, random) for view in [appeal] * 7 + [truth] * 6]
    jury, accuracy, majority = fitted(np.column_stack(camps), truth)
    assert (jury.agreement.divided, accuracy) == (True, majority)


def test_voters_that_always_say_the_same_do_not_take_over():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=800)
    honest = [noisy(truth, 0.8, 3, random) for _ in range(3)]
    _, accuracy, majority = fitted(np.column_stack([*honest, np.zeros((800, 4), dtype=int)]), truth)
    assert (accuracy > 0.88, majority < 0.4) == (True, True)


def test_lenient_and_strict_graders_do_not_move_the_lines_between_grades():
    truth, matrix = graded(2000, np.linspace(-0.6, 0.6, 15))
    _, accuracy, majority = fitted(matrix, truth)
    assert accuracy > majority - 0.005
    distances = np.abs(np.subtract.outer(range(4), range(4)))
    errors = [
        np.abs(grades - truth).mean()
        for grades in (labels_of(matrix, 4, costs=distances, grades=True), np.median(matrix, 1))
    ]
    assert errors[0] <= errors[1]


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
    assert labels_of(np.array(matrix), 3).tolist() == labels


def test_too_many_tables_are_refused():
    with pytest.raises(LimitError, match="50 voters"):
        fit_jury(Votes.from_matrix(np.zeros((1, 50), dtype=int), 500))


def test_the_minimiser_finds_the_bottom_of_a_narrow_bowl():
    steepness, bottom = np.array([1.0, 30.0, 900.0]), np.array([4.0, -2.0, 0.5])
    found = minimise(lambda x: (steepness @ (x - bottom) ** 2 / 2, steepness * (x - bottom)), np.zeros(3))
    assert found == pytest.approx(bottom, abs=0.01)
