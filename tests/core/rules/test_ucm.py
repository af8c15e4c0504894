import numpy as np
import pytest

from tests.support import count_of
from truthserum.inference.neighbours import nearest
from truthserum.rules import ucm

A, B = 0, 1


def test_worked_example():
    distances, positions = nearest(np.array([[1.0]]), np.array([[0.0], [10.0], [11.0]]), 3)
    shares = ucm.neighbour_shares(distances, np.array([A, B, ucm.UNKNOWN])[positions], classes=2)
    count = count_of([[A, A, B, B, B, B]], classes=2)
    proposal = ucm.propose(count, shares)
    np.testing.assert_allclose(shares, [[0.8257, 0.0917, 0.0826]], atol=5e-5)
    np.testing.assert_allclose(count.posterior + shares[:, :2], [[1.1590, 0.7584]], atol=5e-5)
    assert proposal.label[0] == A
    assert proposal.strength[0] == pytest.approx(1.1590 - 0.7584, abs=1e-4)


def test_five_of_six_is_a_consensus_and_four_is_not():
    count = count_of([[B] * 5 + [A], [B] * 4 + [A] * 2], classes=2)
    assert ucm.pseudo_labels(count).tolist() == [B, ucm.UNKNOWN]


def test_neighbours_cannot_overturn_a_consensus():
    assert ucm.propose(count_of([[B] * 5 + [A]], classes=2), np.array([[1.0, 0, 0]])).label[0] == B


def test_unknown_only_dilutes():
    assert ucm.propose(count_of([[B, B, A]], classes=2), np.array([[0.1, 0, 0.9]])).label[0] == B


@pytest.mark.parametrize(("distances", "expected"), [([0, 1, 2], [1, 0, 0]), ([0, 0, 2], [0.5, 0.5, 0])])
def test_reference_rows_at_distance_zero_share_all_the_weight(distances, expected):
    shares = ucm.neighbour_shares(
        np.array([distances], dtype=float), np.array([[A, B, ucm.UNKNOWN]]), classes=2
    )
    np.testing.assert_allclose(shares, [expected])


def test_a_row_leaves_itself_out_but_not_its_twin():
    rows = np.array([[0.0], [0.0], [5.0]])
    distances, positions = nearest(rows, rows, 1, leave_out=True)
    assert positions[:, 0].tolist() == [1, 0, 0]
    assert distances[:, 0].tolist() == [0, 0, 5]
