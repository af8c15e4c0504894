import re
from contextlib import suppress

import numpy as np
import pytest

from truthserum.errors import InputError
from truthserum_training.rules.referral import fit_referral


def held_out(rows, seed, overconfidence=1.0):
    """Confidences are even from 0.5 to 1, so the error above a limit t is overconfidence * (1 - t) / 2."""
    random = np.random.default_rng(seed)
    confidence = random.uniform(0.5, 1, rows)
    return confidence, random.random(rows) < overconfidence * (1 - confidence)


@pytest.mark.parametrize("overconfidence", [1.0, 1.3])
def test_the_promise_holds_nine_times_in_ten_and_few_more_rows_are_referred_than_must_be(overconfidence):
    limits = np.array(
        [
            fit_referral(*held_out(4000, seed, overconfidence), None, 0.1).smallest_confidence
            for seed in range(200)
        ]
    )
    errors = overconfidence * (1 - limits) / 2
    assert (errors <= 0.1).mean() >= 0.9
    assert errors.mean() > 0.08


def test_nothing_is_referred_where_the_model_is_good_enough():
    assert fit_referral(*held_out(1000, 0), None, 0.3).smallest_confidence == 0


def test_copies_of_the_rows_do_not_lower_the_limit():
    once = held_out(500, 0)
    thrice, groups = [np.repeat(part, 3) for part in once], np.repeat(np.arange(500), 3)
    alone, grouped = fit_referral(*once, None, 0.15), fit_referral(*thrice, groups, 0.15)
    assert grouped.smallest_confidence == pytest.approx(alone.smallest_confidence, abs=0.01)
    assert fit_referral(*thrice, None, 0.15).smallest_confidence < grouped.smallest_confidence


def test_a_few_large_groups_of_sure_rows_do_not_carry_a_promise():
    groups = np.concatenate([np.arange(20).repeat(20), np.arange(20, 4020)])
    promises = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        confidence = np.concatenate([random.uniform(0.99, 1, 20), random.uniform(0.5, 0.94, 4000)])
        wrong = random.random(4020) < np.maximum(1 - confidence, 0.06)
        with suppress(InputError):
            fit_referral(confidence[groups], wrong[groups], groups, 0.05)
            promises += 1
    assert promises <= 6


def test_a_promise_that_one_period_broke_is_not_made_on_the_strength_of_the_others():
    confidence, periods = np.full(2000, 0.99), np.arange(2000) // 500
    steady, in_a_burst = np.arange(2000) % 20 == 0, np.arange(2000) < 100
    assert fit_referral(confidence, steady, None, 0.1, periods).smallest_confidence == 0
    with pytest.raises(InputError):
        fit_referral(confidence, in_a_burst, None, 0.1, periods)


def test_a_rate_that_cannot_be_met_is_refused_with_one_that_can():
    decisions = held_out(100, 0)
    with pytest.raises(InputError, match="cannot be promised from 100 held-out rows") as refusal:
        fit_referral(*decisions, None, 0.01)
    lowest = float(re.search(r"--max-error ([\d.]+)\.$", str(refusal.value))[1])
    assert fit_referral(*decisions, None, lowest).max_error == lowest
    with pytest.raises(InputError):
        fit_referral(*decisions, None, lowest - 0.001)
