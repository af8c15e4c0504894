"""What is packed for a decision reads back as the evidence that it was decided on."""

import numpy as np
import pytest

from tests.support import credit_rows
from truthserum.decisions.batch import Evidence, decide
from truthserum.decisions.explanation import explain
from truthserum.decisions.record import answers_of
from truthserum.inference.model import Model
from truthserum.rules.majority import tally


def test_a_bundles_evidence_reads_back(credit_bundle):
    model = Model(credit_bundle)
    encoded = model.encoder.encode_rows(credit_rows(200, seed=1))
    decided, (_, recorded) = model.decide(encoded), model.answer(encoded)
    evidence, names = decided.evidence, np.array([*model.classes, None])

    assert [one.votes for one in recorded] == names[evidence.count.votes].tolist()
    assert np.allclose([one.probabilities for one in recorded], evidence.probabilities, rtol=0, atol=5.1e-5)
    assert np.allclose([one.findings["beliefs"] for one in recorded], evidence.beliefs.agreement, rtol=1e-6)
    neighbours = evidence.findings["ucm"]
    assert [one.findings["neighbour_labels"] for one in recorded] == names[neighbours.labels].tolist()
    assert np.allclose([one.findings["neighbour_distances"] for one in recorded], neighbours.distances)
    for position, (rule, guard) in enumerate(credit_bundle.manifest.guards.items()):
        assert {one.guards[rule] for one in recorded} == {guard}
        assert [one.margins[position] for one in recorded] == decided.rulings[rule].margin.tolist()
        assert [one.strengths[position] for one in recorded] == decided.rulings[rule].strength.tolist()


@pytest.mark.parametrize("classes", [12, 128, 129, 1000])
def test_each_item_keeps_its_own_voters_among_any_number_of_classes(classes):
    labels, last = [f"label\n{number}" for number in range(classes)], classes - 1
    # The byte of class 10 is a line feed.
    votes, voters = np.array([[last, 10, last], [10, -1, -1]]), np.array([[0, 1, 2], [2, 0, -1]])
    count = tally(votes, np.zeros((2, 3, classes)))
    evidence = Evidence(count, np.empty((2, 0, classes)), {}, voters=voters)
    decided = decide(evidence, guards={}, weights=None, policy="majority")

    first, second = map(explain, *answers_of(decided, labels, ["a", "b\n", "ç"]).read())
    assert first.votes == {"a": labels[last], "b\n": labels[10], "ç": labels[last]}
    assert second.votes == {"ç": labels[10], "a": None}
    assert (second.beliefs, second.probabilities, second.guards) == ({"ç": None, "a": None}, None, {})
