from dataclasses import replace

import numpy as np

from tests.training.rounds import noisy_rows, polled


def test_a_folds_votes_owe_nothing_to_its_own_labels():
    rows = noisy_rows()
    own = np.isin(np.arange(len(rows.labels)), rows.folds.splits[0][1])
    (_, before), (_, after) = (
        polled(rows),
        polled(replace(rows, labels=np.where(own, 1 - rows.labels, rows.labels))),
    )
    np.testing.assert_array_equal(before[0].held_out.probabilities, after[0].held_out.probabilities)
    # Every voter of another fold has learned those labels, the outside voter's table too.
    assert (before[1].held_out.probabilities != after[1].held_out.probabilities).any(axis=(0, 2)).all()


def test_each_row_is_held_out_once_under_its_own_label():
    rows = noisy_rows()
    final, rounds = polled(rows)
    assert len(final.held_out) == 0
    assert sorted(np.concatenate([own.held_out_rows for own in rounds])) == list(range(200))
    for own in rounds:
        np.testing.assert_array_equal(own.held_out_labels, rows.labels[own.held_out_rows])
        np.testing.assert_array_equal(own.held_out.features, rows.labelled.features[own.held_out_rows])
