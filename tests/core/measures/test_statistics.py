import numpy as np
import pytest
from scipy.stats import binomtest

from truthserum.measures import statistics


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (1, 1), (0, 30), (7, 30), (30, 30), (9_000, 10_000)])
def test_a_share_has_wilsons_interval(hits, rows):
    found = statistics.rate(np.arange(rows) < hits)
    assert (found.low, found.high) == pytest.approx(
        binomtest(hits, rows).proportion_ci(method="wilson"), abs=1e-6
    )
    assert found.low <= found.value <= found.high


@pytest.mark.parametrize(("fixed", "broken"), [(1, 0), (6, 0), (3, 12), (10, 10), (5_100, 4_900)])
def test_mcnemar_is_the_exact_binomial_test(fixed, broken):
    assert statistics.mcnemar(fixed, broken) == pytest.approx(binomtest(fixed, fixed + broken).pvalue)


def test_holm_keeps_the_order_of_p_values():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_the_interval_of_a_gain_covers_the_truth_about_95_times_in_100():
    changes = np.random.default_rng(0).choice([1.0, -1.0, 0.0], size=(600, 300), p=[0.05, 0.03, 0.92])
    assert 0.92 < np.mean([gain.low <= 0.02 <= gain.high for gain in map(statistics.gain, changes)]) < 0.98


def test_copies_of_the_rows_narrow_no_interval_and_lower_no_p_value():
    changes = np.array([1.0] * 9 + [-1.0] * 3 + [0.0] * 40)
    thrice, groups = np.repeat(changes, 3), np.repeat(np.arange(len(changes)), 3)
    assert dict(statistics.gain(thrice, groups)) == pytest.approx(dict(statistics.gain(changes)))
    assert dict(statistics.rate(thrice > 0, groups)) == pytest.approx(dict(statistics.rate(changes > 0)))
    assert statistics.paired_p_value(thrice, groups) == pytest.approx(binomtest(9, 12).pvalue)
    assert statistics.paired_p_value(thrice) < 0.01


def test_changes_of_several_sizes_get_the_p_value_of_all_their_signs():
    # Of the 16 ways to sign 5, 5, 1 and 1, those with both fives alike reach 8 or more: half.
    assert statistics.paired_p_value(np.array([5.0, 5, -1, -1])) == pytest.approx(0.5, abs=0.02)
