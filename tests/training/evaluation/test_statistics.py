import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from truthserum_training.evaluation import statistics


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (1, 1), (0, 30), (7, 30), (30, 30), (9_000, 10_000)])
def test_a_share_has_wilsons_interval(hits, rows):
    found = statistics.share(hits, rows)
    assert (found.low, found.high) == pytest.approx(
        binomtest(hits, rows).proportion_ci(method="wilson"), abs=1e-6
    )
    assert found.low <= found.value <= found.high


@pytest.mark.parametrize(("fixed", "broken"), [(1, 0), (6, 0), (3, 12), (10, 10), (5_100, 4_900)])
def test_mcnemar_is_the_exact_binomial_test(fixed, broken):
    assert statistics.mcnemar(fixed, broken) == pytest.approx(binomtest(fixed, fixed + broken).pvalue)


def test_holm_keeps_the_order_of_p_values():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_macro_f1_is_scikit_learns_when_classes_are_absent_on_either_side():
    labels, answers = np.array([0, 0, 1, 1, 4, 4]), np.array([0, 1, 1, 1, 2, 0])
    assert statistics.macro_f1(answers, labels).value == pytest.approx(
        f1_score(labels, answers, average="macro")
    )


def test_a_perfect_score_on_few_rows_is_still_unsure():
    labels = np.arange(10) % 2
    assert statistics.macro_f1(labels, labels).low < 0.75


def test_intervals_cover_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    labels = random.choice(3, size=(600, 300), p=[0.6, 0.3, 0.1])
    answers = np.where(random.random(labels.shape) < 0.7, labels, random.integers(3, size=labels.shape))
    chances = random.beta(5, 2, size=labels.shape)
    trials = [
        (
            statistics.macro_f1(answers.ravel(), labels.ravel()).value,
            map(statistics.macro_f1, answers, labels),
        ),
        (-np.log(chances).mean(), map(statistics.log_loss, chances)),
        (
            0.02,
            (
                statistics.gain(*changed, 300)
                for *changed, _ in random.multinomial(300, [0.05, 0.03, 0.92], 600)
            ),
        ),
    ]
    for truth, estimates in trials:
        assert 0.92 < np.mean([found.low <= truth <= found.high for found in estimates]) < 0.98
