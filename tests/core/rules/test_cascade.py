import numpy as np
import pytest

from truthserum.rules.cascade import Cascade, fell_short, lead


def test_the_lead_is_in_probability_or_in_expected_cost():
    probabilities = np.array([[0.7, 0.2, 0.1]])
    assert lead(probabilities, None) == pytest.approx([0.5])
    # Deciding the three classes costs 1.1, 0.8 and 1.7.
    assert lead(probabilities, np.array([[0, 1, 1], [5, 0, 5], [1, 1, 0]])) == pytest.approx([0.3])


@pytest.mark.parametrize(
    ("answered", "leads", "calls", "short"),
    [
        ("1111", [0.9] * 4, 1, False),
        ("1111", [0.5] * 4, 2, False),
        ("0111", [0.9] * 4, 2, False),  # the next voter takes the place of one that abstains
        ("0111", [0.5] * 4, 3, False),
        ("0011", [0.5] * 4, 4, True),
        ("0001", [0.9] * 4, 4, True),
    ],
)
def test_whom_a_cascade_asks(answered, leads, calls, short):
    cascade = Cascade(order=np.array([3, 2, 1, 0]), limits=np.array([np.inf, 0.8]))
    cast = np.array([[mark == "1" for mark in reversed(answered)]])
    counts = cascade.replay(cast, lambda count, _: np.array([leads[count]]))
    assert (counts.tolist(), fell_short(cascade.first(counts), cast).tolist()) == ([calls], [short])
    assert cascade.first(counts)[0].tolist() == [False] * (4 - calls) + [True] * calls
