import numpy as np
from scipy.spatial.distance import cdist

from tests.training.rounds import examples_of, noisy_rows, polled
from truthserum.rules.ucm import pseudo_labels
from truthserum_training.rules import ucm


def test_a_held_out_rows_neighbours_are_its_folds_other_rows_under_their_consensus():
    """Another fold's rows would bring the votes of voters that learned this fold's labels."""
    _, (own, other, *_) = polled(noisy_rows())
    votes = own.held_out
    found = ucm.fit(examples_of(own, other)).held_out(votes)
    distances = cdist(votes.features, votes.features) + np.diag(np.full(len(votes), np.inf))
    nearest = distances.argsort(axis=1)[:, :5]
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :5], atol=1e-4)
    np.testing.assert_array_equal(found.labels, pseudo_labels(votes.count)[nearest])
    assert (found.labels != own.held_out_labels[nearest]).any()
