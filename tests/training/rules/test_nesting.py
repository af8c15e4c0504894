import numpy as np
import pytest

from tests.training.rounds import noisy_rows, polled, with_flipped_labels
from truthserum_training.rules.nesting import Nesting


def folds_moved_by_the_labels_of(fold, rows, costs=None):
    final, rounds = polled(rows)
    flipped = [with_flipped_labels(own) if position == fold else own for position, own in enumerate(rounds)]
    before, after = (
        Nesting(final, given, rows.folds, costs=costs, as_published=False, seed=0).held_out("verdict")
        for given in (rounds, flipped)
    )
    moved = (before.decisions.verdict.probabilities != after.decisions.verdict.probabilities).any(axis=1)
    moved |= before.decisions.evidence.findings["dmts"] != after.decisions.evidence.findings["dmts"]
    for rule, ruling in before.decisions.rulings.items():
        moved |= ruling.label != after.decisions.rulings[rule].label
    return set(before.folds[moved].tolist())


@pytest.mark.slow
@pytest.mark.parametrize("costs", [None, np.array([[0, 5.0], [1, 0]])])
def test_a_folds_labels_move_every_folds_decisions_but_its_own(costs):
    assert folds_moved_by_the_labels_of(2, noisy_rows(), costs) == {0, 1, 3, 4}


def test_in_time_a_folds_labels_move_only_later_decisions():
    assert folds_moved_by_the_labels_of(2, noisy_rows(times=np.arange(200))) == {3, 4, 5}
