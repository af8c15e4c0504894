import numpy as np

from tests.training.made_up import decisions_of
from truthserum.decisions.batch import decide
from truthserum.rules.guard import DISABLED
from truthserum_training.rules.verdict import fit_weights


def accuracy_of_the_verdict(votes, labels):
    """Fitted on the first half of the rows: its accuracy on those, and on the others."""
    half = len(labels) // 2
    weights = fit_weights(decisions_of(votes[:half], 2).evidence, labels[:half])
    whole = decisions_of(votes, 2)
    guards = dict.fromkeys(whole.rulings, DISABLED)
    right = decide(whole.evidence, guards=guards, weights=weights, policy="verdict").label == labels
    return right[:half].mean(), right[half:].mean()


def votes_of(accuracies, rows=1200):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=rows)
    return labels[:, None] ^ (random.random((rows, len(accuracies))) > accuracies), labels


def test_one_expert_outweighs_six_guessers():
    assert accuracy_of_the_verdict(*votes_of([0.95] + [0.5] * 6))[1] > 0.93


def test_voters_that_are_worse_than_a_guess_are_not_inverted():
    """Out of fold, voters that know nothing look like this, since each has learned from the other rows."""
    assert max(accuracy_of_the_verdict(*votes_of([0.45] * 7))) < 0.56


def test_no_weight_is_negative_even_for_one_class():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=900)
    votes = np.where(random.random((900, 4)) < 0.7, labels[:, None], random.integers(3, size=(900, 4)))
    # The last voter is good, except that it never votes for class 2 where that is right.
    votes[:, 3] = np.where(labels == 2, random.integers(2, size=900), votes[:, 3])
    assert fit_weights(decisions_of(votes, 3).evidence, labels).voters.min() >= 0
