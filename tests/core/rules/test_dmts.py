import numpy as np

from tests.support import count_of
from truthserum.rules import dmts
from truthserum.rules.majority import ABSTAIN


def test_the_runner_up_is_proposed_only_where_the_switch_fires():
    count = count_of([[0, 0, 0, 2, 2, 1]] * 3 + [[1] * 6], classes=3)
    probability = dmts.switch_probability(count, np.array([0.9, 0.5, 0.1, 0.9]))
    assert probability.tolist() == [0.9, 0.5, 0.1, 0]
    assert dmts.propose(count, probability).label.tolist() == [2, 0, 0, 1]


def test_backing_says_who_stood_behind_each():
    count = count_of([[0, 0, 0, 2, 2, 1, ABSTAIN], [1] * 6 + [ABSTAIN]], classes=3)
    assert dmts.backing(count).tolist() == [[-1, -1, -1, 1, 1, 0, 0], [-1] * 6 + [0]]
