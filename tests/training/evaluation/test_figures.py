from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import (
    average_precision_score,
    confusion_matrix,
    log_loss,
    precision_recall_fscore_support,
    roc_auc_score,
)

from tests.training.made_up import decisions_of, figures_of, noisy_votes, overturning
from truthserum.measures.figures import Change, Figures
from truthserum.measures.objective import Cost, Objective
from truthserum.parsing import listed
from truthserum_training.evaluation import breakdown, headline, measure, summary
from truthserum_training.evaluation.plot_data import error_curve
from truthserum_training.evaluation.wording import ranked_voters, rare_class_hint, referral_sentence


def test_rows_are_counted_as_by_eye():
    votes = [[0, 1, 1], [1, 0, 0], [2, 0, 0], [1, 1, 1], [2, 1, 0], [0, 0, 0]]
    figures = figures_of(votes, [0, 0, 1, 1, 2, 2], classes="abc")
    verdict = figures.rules["verdict"].against_majority
    assert (verdict.overturned, verdict.fixed, verdict.broken) == (4, 2, 1)
    assert verdict.gain.value == pytest.approx(1 / 6)
    assert figures.rules["majority"].accuracy.value == pytest.approx(2 / 6)
    assert (figures.ties.rows, figures.ties.right["verdict"], figures.ties.right["majority"]) == (1, 1, 0)
    assert (figures.high_disagreement.rows, figures.low_disagreement.rows) == (4, 2)
    assert (figures.best_voter, figures.oracle.value) == ("voter 0", pytest.approx(4 / 6))
    assert figures.agreement.shares[1][2] == pytest.approx(5 / 6, abs=1e-4)


@pytest.mark.parametrize(("backers", "high"), [(8, 1), (9, 1), (10, 0), (15, 0)])
def test_high_disagreement_among_15_voters_is_the_papers(backers, high):
    assert figures_of([[0] * backers + [1] * (15 - backers)], [0]).high_disagreement.rows == high


def test_log_loss_confusion_and_calibration_follow_the_verdict():
    votes, labels = noisy_votes(200, 5, 3)
    verdict, figures = decisions_of(votes, 3).verdict, figures_of(votes, labels, classes="abc")
    assert figures.rules["verdict"].log_loss.value == pytest.approx(log_loss(labels, verdict.probabilities))
    assert figures.confusion.counts == confusion_matrix(labels, verdict.label).tolist()
    (only,) = figures.calibration
    assert only.confidence == pytest.approx(np.e**2 / (np.e**2 + 2))
    assert only.accuracy == figures.served.accuracy


def test_proposals_are_measured_and_binned_though_the_guard_is_disabled():
    votes, prior = [[0, 0, 0, 0, 1], [0, 0, 0, 1, 1]], [[0.95, 0.05], [0.9, 0.1]]
    figures = figures_of(votes, [0, 1], prior=prior)
    assert figures.rules["surprisingly_popular"].against_majority.overturned == 0
    assert figures.proposals["surprisingly_popular"].against_majority.overturned == 2
    bins = {found.low: (found.all_rows, found.high_disagreement) for found in figures.surprise}
    assert bins[0.1] == (Change(fixed=0, broken=1), Change(fixed=0, broken=0))
    assert bins[0.2] == (Change(fixed=1, broken=0), Change(fixed=1, broken=0))


def test_an_abstention_is_neither_right_nor_wrong():
    figures = figures_of([[0, 0, -1], [1, -1, -1], [-1, -1, -1]], [0, 0, 1])
    assert [(voter.voted, voter.right) for voter in figures.voters] == [(2, 1), (1, 1), (0, 0)]
    assert figures.voters[1].scores.accuracy.value == 1
    assert figures.voters[2].scores is None
    assert figures.agreement.shares[0] == [1, 1, None]
    assert Figures.model_validate_json(figures.model_dump_json()) == figures


def test_an_unseen_label_is_wrong_even_for_a_voter_that_abstained():
    figures = figures_of([[0, -1], [0, -1]], [0, -1])
    assert (figures.unseen_rows, figures.oracle.value, figures.voters[1].right) == (1, 0.5, 0)
    assert figures.rules["verdict"].accuracy.value == 0.5
    assert figures.confusion.counts == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]


@pytest.mark.slow
def test_many_voters_and_classes_stay_small_and_lose_no_row():
    votes, labels = noisy_votes(150, 200, 120, abstaining=0.5)
    figures = figures_of(votes, labels, classes=[f"class {position}" for position in range(120)])
    assert np.shape(figures.confusion.counts) == (21, 21)
    assert np.sum(figures.confusion.counts) == 150
    assert len(figures.model_dump_json()) < 150_000
    assert len(breakdown(figures).splitlines()) < 45


def test_a_model_with_no_verdict_is_measured():
    whole = decisions_of([[0, 1, 1], [0, 0, 1]], 2, policy="surprisingly_popular")
    decisions = replace(whole, verdict=None, rulings={whole.policy: whole.rulings[whole.policy]})
    figures = measure(decisions, np.array([1, 1]), classes="ab", voters="xyz")
    assert (list(figures.rules), figures.calibration) == (["majority", "surprisingly_popular"], [])
    assert summary(figures).startswith(
        "The surprisingly popular rule has an accuracy of 50.0% on these 2 rows"
    )


def test_each_class_is_measured_as_scikit_learn_does():
    votes, labels = noisy_votes(300, 5, 3)
    decisions, figures = decisions_of(votes, 3), figures_of(votes, labels, classes="abc")
    precision, recall, _, rows = precision_recall_fscore_support(labels, decisions.label)
    for position, found in enumerate(figures.classes):
        members, chance = labels == position, decisions.verdict.probabilities[:, position]
        assert (found.rows, found.precision.value, found.recall.value) == pytest.approx(
            (rows[position], precision[position], recall[position])
        )
        assert found.roc_auc == pytest.approx(roc_auc_score(members, chance))
        assert found.average_precision == pytest.approx(average_precision_score(members, chance))
    assert [(curve.recall[-1], curve.picked[-1]) for curve in figures.curves] == [(1, 1), (1, 1)]


def test_scores_and_the_constant_answer_follow_the_objective():
    votes, labels = [[0, 1, 1]] * 2 + [[1, 1, 1]] * 8, [0, 1, 0] + [1] * 7
    balanced = figures_of(votes, labels, objective=Objective(name="balanced"))
    assert balanced.served.score.value == pytest.approx((1 / 2 + 7 / 8) / 2)
    assert (balanced.rules["majority"].score.value, balanced.constant.score) == pytest.approx((0.5, 0.5))
    costly = figures_of(votes, labels, objective=Objective(costs=[Cost(true="a", decided="b", amount=5)]))
    assert (costly.served.score.value, costly.rules["majority"].score.value) == pytest.approx((0.6, 1))
    assert costly.served.against_majority.gain.value == pytest.approx(0.4)
    assert (costly.constant.label, costly.constant.score) == ("a", pytest.approx(0.8))


def test_referring_the_least_sure_rows_lowers_the_error_on_the_rest():
    curve = error_curve(np.array([0.9, 0.6, 0.9, 0.7]), np.array([False, True, False, True]))
    assert (curve.referred, curve.error) == ([0, 0.25, 0.5], [0.5, 0.3333, 0])


@pytest.mark.parametrize(
    ("fixed", "broken", "agreed", "ending"),
    [
        (20, 2, 200, "It beats the majority's 91.0% by more than chance explains (p < 0.001"),
        (2, 20, 200, "It loses to the majority's 99.1%"),
        (5, 2, 200, "There are too few rows to tell it from the majority's 97.6%: the gain lies between -1"),
        (6, 0, 200, "too few rows to tell it from"),  # one test alone would pass
        (5, 4, 2000, "That is about the same as the majority's 99.8%"),
        (0, 0, 200, "It agrees with the majority on every row."),
    ],
)
def test_the_headline_says_what_happened(fixed, broken, agreed, ending):
    assert ending in headline(overturning(fixed, broken, agreed))


def test_the_headline_is_about_the_served_label_though_another_did_better():
    text = headline(overturning(20, 0, policy="majority"))
    assert (
        text
        == "The majority has an accuracy of 83.3% on these 120 rows, against 58.3% for always answering 'a'."
    )


def test_beating_a_majority_that_is_worse_than_a_guess_is_not_claimed():
    figures = overturning(20, 0, agreed=0)
    assert figures.served.against_majority.better
    assert headline(figures).endswith("So it does no better than that constant answer.")


def test_a_voters_name_cannot_drive_the_terminal():
    assert "\x1b" not in breakdown(figures_of([[0, 1]], [0], voters=["\x1b[2J", "b"]))


COSTLY = Objective(costs=[Cost(true="a", decided="b", amount=5)])


def test_calibration_is_of_the_served_label_though_another_is_likelier():
    votes, labels = noisy_votes(200, 5, 2)
    decisions = decisions_of(votes, 2, policy="majority")
    figures = measure(decisions, labels, classes="ab", voters="vwxyz")
    bins, rows = figures.calibration, [one.rows for one in figures.calibration]
    assert bins[0].confidence < 0.5
    assert np.average([one.confidence for one in bins], weights=rows) == pytest.approx(
        decisions.confidence.mean()
    )
    assert np.average([one.accuracy.value for one in bins], weights=rows) == pytest.approx(
        figures.served.accuracy.value
    )
    unsupported = replace(decisions, verdict=replace(decisions.verdict, calibrated=False))
    assert measure(unsupported, labels, classes="ab", voters="vwxyz").calibration == []


def test_a_gain_with_more_rows_broken_than_fixed_is_explained():
    text = summary(overturning(10, 20, objective=COSTLY))
    assert "fixes 10 rows and breaks 20, yet its cost per row is better than the majority's, because" in text
    assert "'a' for 10 of the fixed rows, and 'b' for 20 of the broken ones" in text
    assert "yet" not in summary(overturning(10, 20)) + summary(overturning(20, 10, objective=COSTLY))


def test_referral_is_counted_by_label_and_the_rest_are_scored_by_the_objective():
    votes = [[0, 1, 1]] * 3 + [[1, 1, 1]] * 2 + [[0, 0, 0]] * 5
    decisions = replace(decisions_of(votes, 2, policy="majority"), refer_below=0.5)
    labels = np.array([0, 0, 1, 0, 1, 0, 0, 0, 0, 1])
    figures = measure(decisions, labels, classes="ab", voters="xyz", objective=COSTLY)
    assert [tuple(dict(one).values()) for one in figures.referral.labels] == [("b", 5, 3, 1), ("a", 5, 0, 1)]
    assert referral_sentence(figures, 0.3).endswith(
        "60.0% for 'b', 0.0% for 'a'. The cost per row is 0.857 on the rows that are not referred, "
        "against 1.600 on all."
    )


@pytest.mark.parametrize(("found", "hinted"), [(10, False), (9, False), (5, True)])
def test_a_rare_class_is_pointed_out_only_if_it_is_missed(found, hinted):
    votes = [[0]] * found + [[1]] * (100 - found)
    assert bool(rare_class_hint(figures_of(votes, [0] * 10 + [1] * 90))) == hinted


def test_voters_are_ranked_by_the_objective_and_one_with_few_votes_comes_last():
    votes = [[1, 0, 0]] + [[1, 0, -1]] * 39
    labels = [0] * 10 + [1] * 30
    for objective, order in [(None, "xyz"), (COSTLY, "yxz")]:
        figures = figures_of(votes, labels, voters="xyz", objective=objective)
        assert "".join(voter.name for voter in ranked_voters(figures)) == order


@pytest.mark.parametrize("length", [70, 300])
def test_names_with_a_long_shared_prefix_are_told_apart(length):
    names = ["x" * length + ending for ending in ("-8b", "-70b")]
    assert "-8b', " in listed(names)
    assert listed(names).endswith("-70b'")
