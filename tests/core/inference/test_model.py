"""Properties of served decisions, on real graphs."""

import math

import numpy as np
import pytest

from tests.support import credit_rows, fit_rows
from truthserum.decisions.explanation import explain
from truthserum.inference.model import Model
from truthserum.measures.objective import Cost, Objective

COST = Cost(true="p", decided="r", amount=8)


def categorical_rows(count, seed):
    """Few distinct rows in three classes: neighbours tie all the time."""
    random = np.random.default_rng(seed)
    cells = random.integers(0, 3, (count, 4))
    labels = np.where(random.random(count) < 0.3, random.integers(0, 3, count), cells[:, :2].max(axis=1))
    return [
        {**{name: "xyz"[cell] for name, cell in zip("abcd", row, strict=True)}, "risk": "pqr"[label]}
        for row, label in zip(cells, labels, strict=True)
    ]


@pytest.fixture(
    scope="module", params=["numbers", pytest.param("categories", marks=pytest.mark.slow), "as published"]
)
def served(request, credit_bundle):
    """A model, fresh rows, and their decisions and evidence."""
    make = credit_rows if request.param == "numbers" else categorical_rows
    bundle = credit_bundle
    if request.param == "categories":
        bundle = fit_rows(make(150, 0), target="risk", objective=Objective(costs=[COST]))
    elif request.param == "as published":
        bundle = fit_rows(
            make(150, 0), target="risk", panel="ucm", as_published=True, policy="surprisingly_popular"
        )
    model, rows = Model(bundle), make(300, 1)
    return model, rows, *model.answer(model.encoder.encode_rows(rows))


def best(scores, majority):
    top = max(scores, key=scores.get)
    return top if scores[top] - scores[majority] > 1e-9 else majority


def test_every_proposal_can_be_recomputed_from_its_reply(served):
    for decision in served[2]:
        majority, popular, dmts, ucm = (
            decision.majority.label,
            decision.surprisingly_popular,
            decision.dmts,
            decision.ucm,
        )
        posterior = popular.posterior
        assert posterior[majority] == max(posterior.values())
        assert popular.proposed == best({c: posterior[c] - popular.prior[c] for c in posterior}, majority)
        assert dmts.proposed == (dmts.runner_up if dmts.switch_probability > 0.5 else majority)
        assert ucm.conflict == (posterior[majority] < 5 / 6)
        assert ucm.proposed == (
            best({c: posterior[c] + ucm.shares[c] for c in posterior}, majority) if ucm.conflict else majority
        )
    assert any(d.surprisingly_popular.proposed != d.majority.label for d in served[2])


def test_priors_shares_and_probabilities_sum_to_one(served):
    for decision in served[2]:
        assert sum(decision.surprisingly_popular.prior.values()) == pytest.approx(1)
        assert sum(decision.ucm.shares.values()) + decision.ucm.unknown == pytest.approx(1)
        assert sum(decision.verdict.probabilities.values()) == pytest.approx(1)


def test_the_label_follows_the_policy_and_overturns_are_listed(served):
    for decision in served[2]:
        overturners = ("verdict", "surprisingly_popular", "dmts", "ucm")
        assert decision.label == getattr(decision, served[0].manifest.policy).label
        assert decision.confidence == decision.verdict.probabilities[decision.label]
        assert decision.overturned == (decision.label != decision.majority.label)
        assert decision.overturned_by == [
            o for o in overturners if getattr(decision, o).label != decision.majority.label
        ]
    assert any(decision.overturned for decision in served[2])


def test_contributions_add_up_to_the_log_odds(served):
    for decision, evidence in zip(*served[2:], strict=True):
        parts, chances = explain(decision, evidence).contributions, decision.verdict.probabilities
        total = sum(parts.voters.values()) + sum(parts.rules.values()) + parts.bias
        assert total == pytest.approx(math.log(chances[parts.label] / chances[parts.against]), abs=1e-7)
        assert total + parts.costs == pytest.approx(parts.log_odds)
        assert parts.log_odds >= 0


def test_the_summary_counts_the_votes_and_names_the_overturn(served):
    decision, evidence = next(pair for pair in zip(*served[2:], strict=True) if pair[0].overturned)
    why = explain(decision, evidence)
    backers = list(why.votes.values()).count(decision.majority.label)
    assert why.summary.startswith(
        f"{backers} of {len(served[0].voters)} voters chose '{decision.majority.label}'"
    )
    assert f"overturned that to '{decision.label}'" in why.summary


def test_batch_mates_never_change_a_decision(served):
    model, rows, together, evidence = served
    for row, expected, expected_evidence in zip(rows, together, evidence, strict=True):
        (alone,), (alone_evidence,) = model.answer(model.encoder.encode_rows([row]))
        assert (alone.label, alone.majority, alone.overturned_by) == (
            expected.label,
            expected.majority,
            expected.overturned_by,
        )
        assert alone_evidence.votes == expected_evidence.votes
        assert alone_evidence.findings["neighbour_labels"] == expected_evidence.findings["neighbour_labels"]
        assert alone.confidence == pytest.approx(expected.confidence, abs=1e-4)
        assert alone.surprisingly_popular.prior == pytest.approx(
            expected.surprisingly_popular.prior, abs=1e-4
        )


def test_a_row_that_is_in_the_reference_set_gets_all_the_weight_from_it(credit_bundle):
    model = Model(credit_bundle)
    neighbours = model.decide(model.encoder.encode_rows(credit_rows(300))).evidence.findings["ucm"]
    assert (neighbours.distances[:, 0] == 0).all()
    np.testing.assert_allclose(neighbours.shares.sum(axis=1), 1)
    once = neighbours.distances[:, 1] > 0
    assert 0 < (~once).sum() < 30
    np.testing.assert_array_equal(neighbours.shares[once, neighbours.labels[once, 0]], 1)


def test_transductive_neighbours_are_the_other_rows(credit_bundle):
    model = Model(credit_bundle)
    encoded = model.encoder.encode_rows(credit_rows(40, seed=5))
    apart = np.linalg.norm(encoded.features[:, None] - encoded.features, axis=2)
    found = model.decide_transductively(encoded).evidence.findings["ucm"].distances
    np.testing.assert_allclose(found, np.sort(apart, axis=1)[:, 1:6], rtol=1e-5)
