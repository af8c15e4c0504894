import numpy as np

from tests.support import count_of
from truthserum.rules.majority import ABSTAIN, NOBODY, tally


def test_most_votes_win_and_the_next_is_runner_up():
    count = count_of([[2, 2, 2, 0, 0, 1]], classes=3)
    assert (count.majority[0], count.runner_up[0], count.tie[0]) == (2, 0, False)
    np.testing.assert_allclose(count.posterior, [[2 / 6, 1 / 6, 3 / 6]])


def test_a_tie_goes_to_the_higher_mean_probability_and_is_flagged():
    count = tally(np.array([[0, 1]]), np.array([[[0.6, 0.4], [0.1, 0.9]]]))
    assert (count.majority[0], count.runner_up[0], count.tie[0]) == (1, 0, True)


def test_a_tie_in_probability_too_goes_to_the_first_class():
    count = tally(np.array([[2, 1]]), np.array([[[0, 0.3, 0.7], [0, 0.7, 0.3]]], dtype=np.float32))
    assert (count.majority[0], count.tie[0]) == (1, True)


def test_probability_never_outranks_a_vote():
    count = tally(np.array([[0, 0, 1]]), np.array([[[0.51, 0.49], [0.51, 0.49], [0, 1]]]))
    assert count.majority[0] == 0


def test_a_unanimous_row_has_no_runner_up():
    assert count_of([[1, 1, 1]], classes=3).runner_up[0] == NOBODY


def test_abstentions_count_for_nothing():
    probabilities = np.array([[[0.4, 0.6], [0.55, 0.45], [1, 0]]])
    count = tally(np.array([[1, 0, ABSTAIN]]), probabilities)
    assert count.majority[0] == 1
    np.testing.assert_allclose(count.posterior, [[0.5, 0.5]])


def test_a_row_without_votes_is_an_even_tie():
    count = count_of([[ABSTAIN, ABSTAIN]], classes=2)
    assert (count.majority[0], count.tie[0], count.runner_up[0]) == (0, True, NOBODY)
    np.testing.assert_allclose(count.posterior, [[0.5, 0.5]])
