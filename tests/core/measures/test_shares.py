from dataclasses import replace

import numpy as np
import pytest

from truthserum.measures.figures import Estimate
from truthserum.measures.sampling import why_not_random
from truthserum.measures.shares import Stratum, difference, true_mean, true_shares
from truthserum.measures.statistics import wilson

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.choice(3, 2000, p=[0.5, 0.4, 0.1])
# Right on most items, but one in eight of them is called the first class.
BIASED = np.where(RANDOM.random(2000) < 0.125, 0, TRUTH)


def stratum(answers, checked, items=slice(None)):
    predictions, truth = np.eye(3)[answers[items]], np.eye(3)[TRUTH[items]]
    return Stratum(
        items=len(truth),
        mean_prediction=predictions.mean(axis=0),
        predictions=predictions[checked],
        truth=truth[checked],
    )


def draws(among, count, times=200):
    random = np.random.default_rng(1)
    return [random.choice(among, count, replace=False) for _ in range(times)]


def covered(estimates, value):
    return np.mean([one.low <= value <= one.high for one in estimates])


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize(
    ("answers", "narrowing"), [(BIASED, 0.65), (np.roll(TRUTH, 1), 1.0), (np.zeros(2000, int), 1.0)]
)
def test_intervals_cover_the_true_share_and_are_never_wider_than_the_labels_alone_give(answers, narrowing):
    found = [(true_shares([stratum(answers, rows)]), rows) for rows in draws(2000, 100)]
    for label in range(3):
        assert covered([shares[label] for shares, _ in found], (label == TRUTH).mean()) >= 0.92
    ratios = [width(shares[0]) / width(wilson((TRUTH[rows] == 0).mean(), 100)) for shares, rows in found]
    assert (max(ratios) <= 1 + 1e-9, np.mean(ratios) <= narrowing) == (True, True)
    assert sum(share.value for share in found[0][0]) == pytest.approx(1)


def test_a_part_that_was_checked_more_often_counts_for_no_more_than_its_size():
    first, others = np.flatnonzero(BIASED == 0), np.flatnonzero(BIASED != 0)
    strata = [
        [stratum(BIASED, rows, first), stratum(BIASED, np.arange(400), others)] for rows in draws(1000, 50)
    ]
    assert covered([true_shares(own)[0] for own in strata], (TRUTH == 0).mean()) >= 0.92
    grades = np.array([1.0, 2.0, 5.0])
    assert covered([true_mean(own, grades) for own in strata], grades[TRUTH].mean()) >= 0.92
    assert true_shares([stratum(BIASED, [], first), strata[0][1]]) is None


def test_a_tally_has_the_shares_of_the_items_that_it_counts():
    items = stratum(BIASED, slice(100))
    cases, counts = np.unique(np.hstack([items.predictions, items.truth]), axis=0, return_counts=True)
    tally = replace(items, predictions=cases[:, :3], truth=cases[:, 3:], counts=counts)
    assert dict(true_shares([tally])[0]) == pytest.approx(dict(true_shares([items])[0]))


def test_once_every_item_is_checked_the_share_is_known():
    share = (TRUTH == 2).mean()
    assert true_shares([stratum(BIASED, slice(None))])[2] == Estimate(value=share, low=share, high=share)


def test_a_difference_is_newcombes():
    # The first example of Newcombe's paper (Statistics in Medicine 17, 1998), method 10.
    found = difference(wilson(56 / 70, 70), wilson(48 / 80, 80))
    assert (found.value, found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_labels_that_were_chosen_are_told_from_those_that_were_drawn():
    votes = np.where(RANDOM.random((5, 2000)) < 0.7, TRUTH, RANDOM.integers(3, size=(5, 2000)))
    counts = np.eye(3)[votes].sum(axis=0)

    def reason(rows):
        return why_not_random(counts, np.where(np.isin(np.arange(2000), rows), TRUTH, -1))

    assert [reason(rows) for rows in draws(2000, 30, times=50)] == [None] * 50
    assert "one true label" in reason(np.flatnonzero(TRUTH == 0)[:20])
    assert "other labels" in reason(
        np.concatenate([np.flatnonzero(label == TRUTH)[:30] for label in range(3)])
    )
    assert "agree" in reason(np.flatnonzero(counts.max(axis=1) == 5)[:50])
