"""A made-up model whose true labels are all known, and ways in which some of them become outcomes."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from truthserum.measures.objective import Cost, Objective
from truthserum.measures.scores import Truth
from truthserum_service.audit.scoring.biases import Sampled, bias_in_decisions
from truthserum_service.audit.scoring.scores import change_of, score_of
from truthserum_service.audit.scoring.tallies import Case
from truthserum_service.audit.scoring.weighting import Sample

CLASSES, SIZE = ["bad", "good"], 1000
DAYS = [datetime(2027, 3, 1, tzinfo=UTC) + timedelta(days=day) for day in range(5)]
RANDOM = np.random.default_rng(0)
DAY, REFERRED = np.arange(SIZE) // 200, RANDOM.random(SIZE) < 0.27
LABEL = (RANDOM.random(SIZE) < 0.75).astype(int)
WRONG = RANDOM.random(SIZE) < np.where(REFERRED, 0.4, 0.04) + 0.2 * (LABEL == 0) + 0.03 * DAY
TRUTH, NONE = LABEL ^ WRONG, np.zeros(SIZE, bool)
OBJECTIVES = [
    Objective(),
    Objective(name="balanced"),
    Objective(costs=[Cost(true="bad", decided="good", amount=5)]),
]


def scored(reported=NONE, drawn=NONE, skipped=NONE, objective=OBJECTIVES[0], max_error=None, among=~NONE):
    outcomes = np.where((reported | drawn) & ~skipped, TRUTH, 2)
    rows = np.column_stack([DAY, LABEL, REFERRED, outcomes, drawn & ~reported])[among]
    tally = [
        (Case(DAYS[day], CLASSES[label], None, referred, [*CLASSES, None][outcome], bool(is_drawn)), count)
        for (day, label, referred, outcome, is_drawn), count in Counter(map(tuple, rows.tolist())).items()
    ]
    training = SimpleNamespace(objective=objective, max_error=max_error)
    return score_of((DAYS[0], DAYS[-1]), Sample(tally, CLASSES, {}), training, [], None)


def holds(estimate, value):
    return estimate.low - 1e-9 <= value <= estimate.high + 1e-9


WAYS = {
    "referrals and spot checks": lambda draw: {"drawn": REFERRED | (draw < 0.1)},
    "referrals and a dozen spot checks": lambda draw: {"reported": REFERRED, "drawn": draw < 0.016},
    "unfinished referrals": lambda draw: {"drawn": draw < np.where(REFERRED, 0.3, 0.04)},
    "a random tenth reported": lambda draw: {"reported": draw < 0.1},
    "approved loans and spot checks": lambda draw: {"reported": LABEL == 1, "drawn": draw < 0.2},
    "complaints and spot checks": lambda draw: {"reported": WRONG & (DAY < 4), "drawn": draw < 0.1},
    "outcomes that come late": lambda draw: {"reported": draw < np.array([1, 1, 0.9, 0.3, 0.1])[DAY]},
    "few of one label": lambda draw: {"reported": draw < np.where(LABEL, 0.8, 0.15)},
    "mistakes are skipped": lambda draw: {"drawn": draw < 0.2, "skipped": WRONG & (draw < 0.06)},
}


@pytest.mark.parametrize("draws", [12, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.parametrize("way", WAYS)
def test_intervals_cover_the_figures_of_all_decisions(way, draws):
    random, covered, gaps = np.random.default_rng(1), [], []
    for number in range(draws):
        objective = OBJECTIVES[number % 3]
        score = scored(**WAYS[way](random.random(SIZE)), objective=objective)
        if score.accuracy_interval and score.unreferred_error_interval:
            whole = Truth(labels=TRUTH, classes=CLASSES, objective=objective).score(LABEL).value
            gaps.append(score.accuracy - (1 - WRONG.mean()))
            covered.append(
                [
                    holds(score.accuracy_interval, 1 - WRONG.mean()),
                    holds(score.score_interval, whole),
                    holds(score.shares["good"], TRUTH.mean()),
                    holds(score.unreferred_error_interval, WRONG[~REFERRED].mean()),
                ]
            )
    assert len(covered) >= 0.9 * draws
    assert np.mean(covered, axis=0).min() >= (0.92 if draws > 100 else 0.8)
    if draws > 100 and "skipped" not in way:
        assert abs(np.mean(gaps)) < 0.01


def test_outcomes_for_all_or_nearly_all_give_the_plain_accuracy():
    everything = scored(~NONE)
    assert everything.accuracy == (~WRONG).mean()
    assert dict(everything.shares["good"]) == pytest.approx(
        dict.fromkeys(("value", "low", "high"), TRUTH.mean())
    )
    nearly = scored(np.arange(SIZE) % 25 > 0)
    assert (nearly.accuracy, nearly.assumed_share) == pytest.approx((everything.accuracy, 0.04), abs=0.005)


@pytest.mark.parametrize(
    ("outcomes", "reason"),
    [
        ({}, "None of these decisions has an outcome"),
        ({"reported": REFERRED}, f"{(~REFERRED).sum()} unreferred decisions."),
        ({"reported": ~REFERRED}, f"{REFERRED.sum()} referred decisions."),
        ({"reported": LABEL == 1}, "with the label 'bad'"),
        ({"reported": DAY < 3}, "made from 2027-03-04 00:00 on"),
        ({"reported": WRONG}, "every one is a mistake"),
        ({"reported": TRUTH == 0}, "every one is 'bad'"),
        ({"reported": (TRUTH == 0) | (DAY < 3)}, "every one is 'bad'"),
        ({"drawn": np.arange(SIZE) % 5 == 0, "skipped": WRONG | (LABEL == 0)}, "skipped"),
    ],
)
def test_a_part_with_no_outcome_to_stand_for_it_is_named(outcomes, reason):
    score = scored(**outcomes)
    assert reason in score.reason
    assert (score.accuracy, score.score, score.shares, score.classes["good"].recall) == (None,) * 4


def test_what_the_outcomes_can_tell_is_still_given():
    approved = scored(LABEL == 1).classes
    assert (approved["good"].precision, approved["bad"].precision) == ((~WRONG)[LABEL == 1].mean(), None)
    assert scored(~REFERRED).unreferred_error == WRONG[~REFERRED].mean()
    late = scored(DAY < 4)
    assert late.outcomes_until == DAYS[4]
    assert late.accuracy_interval.high - late.accuracy_interval.low > 0.2


@pytest.mark.parametrize(
    ("reported", "max_error", "promise"),
    [
        (~NONE, 0.25, "holding"),
        (~NONE, 0.05, "broken"),
        (~NONE, 0.15, "unclear"),
        (REFERRED, 0.25, "unclear"),
    ],
)
def test_the_referral_promise_is_judged_by_the_interval(reported, max_error, promise):
    assert scored(reported, max_error=max_error).promise == promise


@pytest.mark.parametrize(("mistakes", "promise"), [(1, "unclear"), (3, "broken")])
def test_one_mistake_in_three_spot_checks_does_not_break_a_promise(mistakes, promise):
    drawn = NONE.copy()
    drawn[np.flatnonzero(WRONG & ~REFERRED)[:mistakes]] = True
    drawn[np.flatnonzero(~WRONG & ~REFERRED)[: 3 - mistakes]] = True
    assert scored(drawn=drawn, max_error=0.05, among=DAY == 0).promise == promise


REPORTING = {
    "at random": (lambda _: 0.3, None),
    "by the served label": (lambda made: np.where(made.good, 0.8, 0.2), None),
    "by referral": (lambda made: np.where(made.referred, 1, 0.3), None),
    "defaults, and few repayments": (lambda made: np.where(made.truly_good, 0.05, 1), "the label 'good'"),
    "complaints, and a few others": (lambda made: np.where(made.good == made.truly_good, 0.05, 0.6), "sure"),
}


@pytest.mark.parametrize(
    ("way", "skill"), [*((way, 1) for way in REPORTING), ("at random", 0), ("by referral", 0)]
)
def test_reports_that_depend_on_the_truth_are_told_from_a_model_that_has_become_worse(way, skill):
    random, (chance, sign), found = np.random.default_rng(3), REPORTING[way], []
    for _ in range(20):
        odds = np.exp(random.normal(0, 2, 400))
        confidence = np.maximum(odds, 1) / (1 + odds)
        truly_good = random.random(400) < odds**skill / (1 + odds**skill)
        made = SimpleNamespace(good=odds > 1, truly_good=truly_good, referred=confidence < 0.72)
        outcomes = np.where(random.random(400) < chance(made), truly_good, 2)
        rows = [
            Sampled(sure, 0, CLASSES[int(good)], int(referred), [*CLASSES, None][outcome])
            for sure, good, referred, outcome in zip(
                confidence, made.good, made.referred, outcomes, strict=True
            )
        ]
        cases = Counter(Case(DAYS[0], row.label, None, row.referred, row.outcome) for row in rows)
        bias = bias_in_decisions(rows, cases)
        found.append(bias is None if sign is None else sign in (bias or ""))
    assert sum(found) >= 18


def test_a_period_too_small_to_show_a_bias_is_told_of_it():
    cases = [
        Case(DAYS[0], "good", None, 0, outcome, drawn)
        for outcome in ("bad", "good")
        for drawn in (False, True)
    ]
    whole = Sample(
        [*zip(cases, [90, 2, 10, 38], strict=True), (cases[0]._replace(outcome=None), 900)], CLASSES, {}
    )
    assert "spot checks" in whole.biases[False]
    period = [(cases[0], 8), (cases[0]._replace(outcome=None), 90)]
    assert Sample(period, CLASSES, {}).reason is None
    assert "no random sample" in Sample(period, CLASSES, whole.biases).reason


def test_the_change_between_two_periods_covers_the_true_one():
    drawn = np.random.default_rng(2).random(SIZE) < 0.5
    change = change_of(scored(drawn=drawn, among=DAY > 2), scored(drawn=drawn, among=DAY < 2))
    assert holds(change.score, WRONG[DAY < 2].mean() - WRONG[DAY > 2].mean())
    assert holds(change.shares["good"], TRUTH[DAY > 2].mean() - TRUTH[DAY < 2].mean())
    assert change_of(scored(drawn=drawn), scored()) is None
