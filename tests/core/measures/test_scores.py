import numpy as np
import pytest
from sklearn.metrics import f1_score

from truthserum.measures import scores
from truthserum.measures.objective import Cost, Objective


def test_macro_f1_is_scikit_learns_when_classes_are_absent_on_either_side():
    labels, answers = np.array([0, 0, 1, 1, 4, 4]), np.array([0, 1, 1, 1, 2, 0])
    assert scores.macro_f1(answers, labels).value == pytest.approx(f1_score(labels, answers, average="macro"))


def test_a_perfect_score_on_few_rows_is_still_unsure():
    labels = np.arange(10) % 2
    assert scores.macro_f1(labels, labels).low < 0.75


def test_intervals_cover_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    labels = random.choice(3, size=(600, 300), p=[0.6, 0.3, 0.1])
    answers = np.where(random.random(labels.shape) < 0.7, labels, random.integers(3, size=labels.shape))
    chances = random.beta(5, 2, size=labels.shape)
    trials = [
        (
            scores.macro_f1(answers.ravel(), labels.ravel()).value,
            map(scores.macro_f1, answers, labels),
        ),
        (-np.log(chances).mean(), map(scores.log_loss, chances)),
    ]
    for truth, estimates in trials:
        assert 0.92 < np.mean([found.low <= truth <= found.high for found in estimates]) < 0.98


@pytest.mark.parametrize(
    "objective",
    [Objective(), Objective(name="balanced"), Objective(costs=[Cost(true="b", decided="a", amount=5)])],
)
def test_a_tally_has_the_figures_of_the_rows_that_it_counts(objective):
    labels, answers, counts = np.array([[0, 0, 1, 1], [0, 1, 0, 1], [40, 7, 3, 9]])
    tally = scores.Truth(labels=labels, classes="ab", objective=objective, counts=counts)
    rows = scores.Truth(labels=labels.repeat(counts), classes="ab", objective=objective)
    assert dict(tally.score(answers)) == pytest.approx(dict(rows.score(answers.repeat(counts))))
    assert dict(tally.recall(answers, 1)) == pytest.approx(dict(rows.recall(answers.repeat(counts), 1)))
    assert tally.best_constant() == rows.best_constant()
    assert dict(tally.change(answers, np.zeros(4))) == {"fixed": 9, "broken": 7}
    uneven = scores.Truth(labels=labels, classes="ab", objective=objective, weights=counts.astype(float))
    assert uneven.score(answers).value == pytest.approx(tally.score(answers).value)
    assert uneven.score(answers).high > tally.score(answers).high
    assert uneven.compare(answers, labels).gain.value == pytest.approx(
        rows.compare(answers.repeat(counts), rows.labels).gain.value
    )
