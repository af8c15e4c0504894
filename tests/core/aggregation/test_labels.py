from dataclasses import replace

import numpy as np
import pytest

from tests.juries import by_difficulty, graded, noisy
from truthserum.aggregation.deciding import decide_votes
from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.labels import verdict_of
from truthserum.aggregation.votes import Votes
from truthserum.decisions.batch import Evidence, decide
from truthserum.rules.majority import ABSTAIN, tally
from truthserum.rules.verdict import softmax

TRUTH, MATRIX, CHANCE = by_difficulty(2400, [2.0, 1.0, 0.8, 0.6, 0.4, 0.2, -0.5])


def known(truth, items):
    some = np.full(len(truth), ABSTAIN)
    some[items] = truth[items]
    return some


def learned(matrix, truth, count, probability=None):
    votes = Votes.from_matrix(matrix, truth.max() + 1)
    stated = None if probability is None else probability[votes.item, votes.voter]
    return verdict_of(fit_jury(replace(votes, probability=stated)), known(truth, slice(count)))


@pytest.fixture(scope="module")
def verdict():
    return learned(MATRIX, TRUTH, 800, CHANCE)


@pytest.fixture(scope="module")
def plain():
    return learned(MATRIX, TRUTH, 800)


def test_fifty_labels_find_the_expert_that_the_votes_alone_cannot():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=1500)
    fashion = noisy(truth, 0.55, 4, random)
    matrix = np.column_stack(
        [noisy(truth, 0.9, 4, random), *(noisy(fashion, 0.8, 4, random) for _ in range(5))]
    )
    alone, taught = (
        learned(matrix, truth, count).scores(matrix, None).argmax(axis=1) == truth for count in (0, 50)
    )
    assert taught[50:].mean() > 0.85 > 0.65 > alone.mean()


def test_a_vote_counts_against_its_own_class_only_where_the_labels_show_it():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=600)
    swapper = noisy(np.array([1, 0, 2])[truth], 0.9, 3, random)
    matrix = np.column_stack([swapper, *(noisy(truth, 0.7, 3, random) for _ in range(4))])
    favoured = learned(matrix, truth, 200).weights.together.tables.argmax(axis=2)
    assert favoured.tolist() == [[1, 0, 2], *[[0, 1, 2]] * 4]


def test_fifty_labels_bring_lenient_graders_closer_than_their_median():
    truth, matrix = graded(1000, np.linspace(-1, 0, 7))
    distances = np.abs(np.subtract.outer(range(4), range(4)))
    decided = decide_votes(Votes.from_matrix(matrix, 4), known(truth, slice(50)), distances, grades=True)
    errors = [
        np.abs(grades - truth).mean()
        for grades in (decided.gather(lambda own: own.label), np.median(matrix, 1))
    ]
    assert errors[0] < errors[1] - 0.05


@pytest.mark.parametrize("present", [range(7), [0], [6], range(1, 7), [0, 1], [4, 5, 6]], ids=str)
@pytest.mark.parametrize("stated", [CHANCE, None], ids=["with probabilities", "without"])
def test_confidence_holds_for_whichever_voters_answered(verdict, plain, present, stated):
    verdict = plain if stated is None else verdict
    matrix = np.where(np.isin(range(7), present), MATRIX, ABSTAIN)
    chances = softmax(verdict.scores(matrix, stated))[800:]
    assert chances.max(axis=1).mean() == pytest.approx(
        (chances.argmax(axis=1) == TRUTH[800:]).mean(), abs=0.05
    )


def test_a_lone_voter_is_as_sure_as_its_own_probability_warrants(verdict):
    matrix = np.full((3, 7), ABSTAIN)
    matrix[:, 0] = 2
    stated = np.repeat([[0.5], [0.8], [0.98]], 7, axis=1)
    assert softmax(verdict.scores(matrix, stated))[:, 2] == pytest.approx([0.5, 0.8, 0.98], abs=0.08)


def test_probabilities_that_mislead_never_count_against_the_vote():
    weights = learned(MATRIX[:400], TRUTH[:400], 400, 1 - CHANCE[:400]).weights
    assert min(weights.together.slopes.min(), weights.absences.alone.slopes.min()) >= 0


def test_labels_all_of_one_class_set_no_shares_and_no_confidence_until_random_ones_join_them():
    votes, one_class = Votes.from_matrix(MATRIX[:600], 4), np.flatnonzero(TRUTH[:600] == 0)[-50:]
    truth = known(TRUTH[:600], one_class)
    decided, alone = decide_votes(votes, truth), decide_votes(votes)
    assert not decided.calibrated
    assert (decided.gather(lambda own: own.label) == alone.gather(lambda own: own.label)).mean() > 0.97

    truth[:50] = TRUTH[:50]
    decided = decide_votes(votes, truth, picked=np.arange(600) < 50)
    assert decided.calibrated
    assert (decided.gather(lambda own: own.label) == 0).mean() == pytest.approx(0.25, abs=0.06)


def test_a_handful_of_labels_give_no_confidence():
    assert not decide_votes(Votes.from_matrix(MATRIX[:200], 4), known(TRUTH[:200], slice(8))).calibrated


def test_the_limit_for_referral_rises_as_voters_are_absent(plain):
    matrix = np.where([[True] * 7, [False, *[True] * 6], [*[False] * 6, True]], 1, ABSTAIN)
    evidence = Evidence(tally(matrix, np.zeros((3, 7, 4))), np.empty((3, 0, 4)), {})
    limits = {"refer_below": 0.3, "refer_alone_below": 0.8}
    decisions = decide(evidence, guards={}, weights=plain.as_weights(), policy="verdict", **limits)
    assert decisions.verdict.absent[0] == pytest.approx(0, abs=1e-9)
    assert (decisions.confidence.min() > 0.3, decisions.referred.tolist()) == (True, [False, False, True])
