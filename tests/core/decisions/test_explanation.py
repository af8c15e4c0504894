import re
from dataclasses import replace

import pytest

from tests.support import credit_rows
from truthserum.bundles.files import Bundle
from truthserum.bundles.manifest import Referral
from truthserum.decisions.calls import Asking
from truthserum.decisions.explanation import explain
from truthserum.inference.model import Model
from truthserum.measures.objective import Cost, Objective


def answers(bundle, **changes):
    model = Model(Bundle.of(bundle.manifest.model_copy(update=changes), bundle.files))
    return list(zip(*model.answer(model.encoder.encode_rows(credit_rows(200, seed=1))), strict=True))


@pytest.fixture(scope="module")
def costly(credit_bundle):
    return answers(credit_bundle, objective=Objective(costs=[Cost(true="bad", decided="good", amount=5)]))


def test_a_sentence_names_the_largest_parts_and_only_voters_that_chose_the_label(credit_bundle, costly):
    overturned = [pair for pair in answers(credit_bundle) + costly if pair[0].overturned]
    assert len(overturned) > 20
    for decision, evidence in overturned:
        found = explain(decision, evidence)
        sums = found.contributions
        parts = sorted([*sums.voters.values(), *sums.rules.values(), sums.bias, sums.costs], reverse=True)
        assert re.findall(r"[+-]\d+\.\d\d", found.summary) == [f"{p:+.2f}" for p in parts[:2] if p >= 0.005]
        for voter, vote in found.votes.items():
            assert vote == decision.label or f" {voter} " not in found.summary


@pytest.mark.parametrize(
    ("voters", "bias", "clause"),
    [
        ([0.5, 0.004, -1], 0, "the vote of a (+0.50) counted most"),
        ([0.1, 0.3, 0.2], 0, "the probabilities of voters that chose otherwise (+0.30, +0.20) counted most"),
        (
            [0, 0.2, 0],
            0.4,
            "the bias towards 'bad' (+0.40) and the probabilities of a voter",
        ),
        ([0.001, 0, 0], 0, "the evidence was all but even"),
    ],
)
def test_each_kind_of_part_has_its_words(costly, voters, bias, clause):
    decision, evidence = next(pair for pair in costly if pair[0].overturned and pair[0].label == "bad")
    evidence = replace(
        evidence,
        voters=["a", "b", "c"],
        votes=["bad", "good", "good"],
        probabilities=None,
        findings={},
        against="good",
        weighed_rules=[],
        contributions=[*voters, bias],
        of_costs=0,
    )
    assert f"): {clause}" in explain(decision, evidence).summary


def test_a_label_that_is_not_the_likeliest_is_put_down_to_the_costs(costly):
    summaries = [(decision, explain(decision, evidence).summary) for decision, evidence in costly]
    assert any("the costs of mistakes (+1.61)" in summary for _, summary in summaries)
    for decision, summary in summaries:
        assert ("Although 'good' is likelier" in summary) == (decision.confidence < 0.5)


def test_a_referred_decision_says_so(credit_bundle):
    for decision, evidence in answers(
        credit_bundle, referral=Referral(max_error=0.1, smallest_confidence=0.8)
    ):
        assert ("referred to a person" in explain(decision, evidence).summary) == (decision.confidence < 0.8)


@pytest.mark.parametrize("limit", [None, Referral(max_error=0.1, smallest_confidence=0.5)])
def test_a_row_with_no_basis_is_not_called_unsure(credit_bundle, limit):
    manifest = credit_bundle.manifest.model_copy(update={"referral": limit})
    model = Model(Bundle.of(manifest, credit_bundle.files))
    rows = [{"age": 41e9, "purpose": "car", "savings": None}, dict.fromkeys(["age", "purpose", "savings"])]
    extreme, empty = (
        explain(*pair).summary for pair in zip(*model.answer(model.encoder.encode_rows(rows)), strict=True)
    )
    assert extreme.endswith("so the decision is referred to a person: see the warnings on 'age'.")
    assert "no basis for this row" in empty


def test_a_jury_that_fell_short_is_named_as_the_cause_of_a_referral(costly):
    decision, evidence = costly[0]
    summary = explain(replace(decision, referred=True), evidence, Asking([], "out_of_time")).summary
    assert summary.endswith("Too few voters answered, so the decision is referred to a person.")
