import numpy as np
import pytest

from tests.support import count_of
from truthserum.rules import surprisingly_popular as rule
from truthserum.rules.majority import ABSTAIN


def prior_of(count, beliefs):
    return rule.prior(count.votes, rule.expected_shares(count.votes, np.asarray(beliefs, dtype=float)))


def test_worked_example():
    count = count_of([[0, 0, 1]], classes=3)
    prior = prior_of(count, [[[0.8, 0.6, 0.2], [0.9, 0.3, 0.1], [0.6, 0.4, 0.2]]])
    proposal = rule.propose(count, prior)
    np.testing.assert_allclose(prior, [[0.71667, 0.20833, 0.075]], atol=5e-6)
    np.testing.assert_allclose(count.posterior, [[0.66667, 0.33333, 0]], atol=5e-6)
    assert proposal.label[0] == 1
    assert (count.posterior - prior)[0, 1] == pytest.approx(0.125)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_priors_sum_to_one_whatever_the_regressors_say(classes):
    random = np.random.default_rng(classes)
    count = count_of(random.integers(ABSTAIN, classes, (500, 4)), classes)
    prior = prior_of(count, random.normal(0.5, 1, (500, 4, classes)))
    np.testing.assert_allclose(prior.sum(axis=1), 1)
    assert (prior >= 0).all()


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_exact_beliefs_make_the_prior_equal_the_posterior(classes):
    """MTS Eq. 7: each voter knows the share of its peers that chose each class."""
    count = count_of(np.random.default_rng(classes).integers(0, classes, (500, 9)), classes)
    exact = (count.counts[:, None, :] - np.eye(classes)[count.votes]) / 8
    own = np.take_along_axis(exact, count.votes[:, :, None], axis=2)[:, :, 0]
    np.testing.assert_allclose(rule.peer_agreement(count), own)
    np.testing.assert_allclose(prior_of(count, exact), count.posterior, atol=1e-5)


def test_peer_agreement_passes_over_abstentions():
    agreement = rule.peer_agreement(count_of([[0, 0, 1, ABSTAIN], [ABSTAIN, 1, ABSTAIN, ABSTAIN]], classes=2))
    np.testing.assert_array_equal(agreement, [[0.5, 0.5, 0, np.nan], [np.nan] * 4])


def test_a_unanimous_row_with_certain_beliefs_keeps_its_label():
    count = count_of([[2, 2, 2]], classes=3)
    assert rule.propose(count, prior_of(count, np.full((1, 3, 3), 1.5))).label[0] == 2


def test_nothing_is_overturned_on_a_surprise_of_zero():
    count = count_of([[1, 1, 0]], classes=2)
    proposal = rule.propose(count, count.posterior + np.array([-1e-16, 1e-16]))
    assert (proposal.label[0], proposal.strength[0]) == (1, 0)
