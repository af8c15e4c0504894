import numpy as np
from sklearn.linear_model import Ridge

from tests.training.rounds import examples_of, noisy_rows, polled, with_flipped_labels
from truthserum.rules.surprisingly_popular import peer_agreement
from truthserum_training.rules import surprisingly_popular


def test_beliefs_read_no_label():
    _, (own, other, *_) = polled(noisy_rows())
    before, after = (
        surprisingly_popular.fit(examples_of(own, given)) for given in (other, with_flipped_labels(other))
    )
    assert before.weights.any()
    np.testing.assert_array_equal(before.held_out(own.held_out).prior, after.held_out(own.held_out).prior)


def test_a_regressor_is_a_ridge_on_the_rows_where_its_voter_chose_its_class():
    votes = polled(noisy_rows())[1][0].held_out
    fitted, chose = surprisingly_popular.fit_beliefs(votes, penalty=2), votes.count.votes[:, 3] == 1
    ridge = Ridge(2).fit(votes.features[chose], peer_agreement(votes.count)[chose, 3])
    np.testing.assert_allclose(fitted.weights[:, 3, 1], ridge.coef_, atol=1e-5)
    np.testing.assert_allclose(fitted.offsets[3, 1], ridge.intercept_, atol=1e-5)
