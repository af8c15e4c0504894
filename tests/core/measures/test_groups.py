import numpy as np
import pytest

from truthserum.measures.groups import MAX_GROUPS, NO_OUTCOME, compare_groups


def compared(cells, labels=None, outcomes=None, **options):
    labels = np.zeros(len(cells), dtype=int) if labels is None else np.array(labels)
    return compare_groups(
        "column",
        cells,
        classes=["no", "yes"],
        labels=labels,
        outcomes=labels if outcomes is None else np.array(outcomes),
        overturned=np.arange(len(cells)) == 0,
        referred=np.arange(len(cells)) < 2,
        **options,
    )


def sizes(cells, **options):
    return [(group.name, group.rows) for group in compared(cells, **options).groups]


def test_the_figures_are_those_that_fairlearn_gives():
    """The values are from MetricFrame and demographic_parity_ratio of Fairlearn 0.15, on these rows."""
    random = np.random.default_rng(0)
    regions = random.choice(["north", "south", "west"], 300, p=[0.5, 0.3, 0.2])
    truth = random.integers(0, 2, 300)
    denied = random.random(300) < np.where(regions == "west", 0.4, 0.15)
    labels = np.where(denied, 0, truth) ^ (random.random(300) < 0.1)
    comparison = compared(regions.tolist(), labels, truth)
    found = [
        [
            group.rows,
            group.labels["yes"].share.value,
            group.labels["yes"].false_negative_rate.value,
            group.labels["yes"].false_positive_rate.value,
            group.error.value,
        ]
        for group in comparison.groups
    ]
    expected = [
        [135, 0.451852, 0.243243, 0.081967, 0.170370],
        [86, 0.453488, 0.288889, 0.170732, 0.232558],
        [79, 0.303797, 0.487805, 0.078947, 0.291139],
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    yes = comparison.share_ratios["yes"]
    assert (yes.ratio.value, yes.lowest, yes.highest) == (pytest.approx(0.669912, abs=1e-6), "west", "south")
    assert 0 < yes.ratio.low < yes.ratio.value < yes.ratio.high <= 1


def test_rows_without_an_outcome_count_in_shares_but_not_in_errors():
    a, b = compared(list("aaaabb"), [1, 1, 1, 0, 1, 0], [1, 2, NO_OUTCOME, 0, NO_OUTCOME, NO_OUTCOME]).groups
    assert (a.rows, a.outcomes, a.error.value, a.labels["yes"].share.value) == (4, 3, 1 / 3, 0.75)
    assert (a.overturned.value, a.referred.value, a.labels["yes"].false_positive_rate.value) == (
        0.25,
        0.5,
        0.5,
    )
    assert (b.outcomes, b.error, b.labels["yes"].false_negative_rate) == (0, None, None)


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        ([], []),
        (["f", "F ", "f", "NA", None, "", "?"], [("f", 3), ("NA", 1), ("(blank)", 3)]),
        ([10, "2", 2.0, float("nan")], [("2", 2), ("10", 1), ("(blank)", 1)]),
        ([True, ["a list"], float("inf")], [("True", 1), ("(other values)", 2)]),
        ([*range(1, 21), "NA"], [*((f"{low} to {low + 3}", 4) for low in range(1, 21, 4)), ("(blank)", 1)]),
        ([0] * 90 + list(range(1, 14)), [("0", 90), ("1 to 13", 13)]),
        ([99] * 90 + list(range(1, 14)), [("1 to 13", 13), ("99", 90)]),
    ],
)
def test_cells_fall_into_groups(cells, groups):
    assert sizes(cells) == groups


def test_numbers_are_banded_as_people_write_them():
    assert sizes([f"${thousands},250" for thousands in range(1, 21)])[0] == ("1250 to 4250", 4)
    assert sizes([f"{whole},5" for whole in range(1, 21)])[0] == ("1.5 to 4.5", 4)


def test_codes_are_not_banded_and_the_rarest_share_a_group():
    postcodes = [f"{code:05}" for code in range(30)] + ["00029"]
    for groups in (sizes(postcodes), sizes([int(code) for code in postcodes], banded=False)):
        assert [rows for _, rows in groups] == [1] * (MAX_GROUPS - 1) + [2, 10]
        assert groups[-1][0] == "(other values)"


@pytest.mark.parametrize("strays", [[None], ["nrth"], [""] * 30])
def test_blanks_and_a_stray_value_do_not_settle_the_ratio(strays):
    labels = [1] * 50 + [0] * 50 + [1] * 60 + [0] * 40 + [0] * len(strays)
    found = compared(["north"] * 100 + ["south"] * 100 + strays, labels).share_ratios["yes"]
    assert (found.ratio.value, found.lowest, found.highest) == (pytest.approx(5 / 6), "north", "south")
