"""For each guard, a table on which it opens and wins, and one on which it is disabled.

The voters are outside voters, so that the table says exactly who is wrong where.
"""

import numpy as np
import pytest

from tests.support import count_of
from truthserum.inference.model import Model
from truthserum.rules import RULES
from truthserum.rules.proposal import Proposal
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit
from truthserum_training.rules.guard import fit_guard

VOTERS = [f"voter_{number}" for number in range(7)]


def table_of(truth, right, **features):
    """`right` is (rows, voters): who votes for the truth."""
    votes = np.where(right, truth[:, None], 1 - truth[:, None])
    names = np.array(["no", "yes"])
    return Table.from_columns(
        {**features, **dict(zip(VOTERS, names[votes.T], strict=True)), "y": names[truth]}
    )


def some_voters(counts, random):
    """(rows, voters): so many of the voters, others on each row."""
    return random.random((len(counts), len(VOTERS))).argsort(axis=1) < counts[:, None]


def a_tempting_wrong_answer(rows, random):
    """Nearly all see a true no. Only a minority sees a true yes, but more than ever say yes otherwise."""
    truth = (random.random(rows) < 0.3).astype(int)
    right = np.where(truth == 1, 3, random.choice([6, 7], rows))
    return table_of(truth, some_voters(right, random))


def two_experts(rows, random):
    """Two voters are always right; the other five guess."""
    right = random.random((rows, len(VOTERS))) < 0.5
    right[:, :2] = True
    return table_of(random.integers(0, 2, rows), right)


def clusters_with_confused_rows(rows, random):
    """The panel agrees on most rows of each cluster, and is narrowly wrong on the rest."""
    truth = random.integers(0, 2, rows)
    right = np.where(random.random(rows) < 0.15, 3, 7)
    return table_of(truth, some_voters(right, random), place=10 * truth + random.normal(size=rows))


def equal_independent_voters(rows, random):
    """Here no rule can beat the majority, but columns of noise tempt each to try."""
    right = random.random((rows, len(VOTERS))) < 0.7
    noise = {f"noise_{number}": random.normal(size=rows) for number in range(40)}
    return table_of(random.integers(0, 2, rows), right, **noise)


def train_and_test(make):
    random = np.random.default_rng(0)
    bundle = fit(prepare(make(800, random), target="y", votes=VOTERS), Options(panel="none")).bundle
    model, fresh = Model(bundle), make(800, random)
    decisions = model.decide(model.encoder.encode_table(fresh))
    truth = np.searchsorted(model.classes, fresh.column("y").tolist())
    accuracy = {policy: (labels == truth).mean() for policy, labels in decisions.labels_by_policy.items()}
    return bundle.manifest.guards, decisions, accuracy


@pytest.mark.parametrize(
    ("rule", "make"),
    [
        ("surprisingly_popular", a_tempting_wrong_answer),
        ("dmts", two_experts),
        ("ucm", clusters_with_confused_rows),
    ],
)
def test_a_guard_opens_where_its_rule_wins(rule, make):
    guards, _, accuracy = train_and_test(make)
    assert not guards[rule].disabled
    assert accuracy[rule] > accuracy["majority"] + 0.08
    assert accuracy["verdict"] > accuracy["majority"] + 0.08


@pytest.mark.parametrize("rule", RULES)
def test_a_guard_is_disabled_where_its_rule_would_lose(rule):
    guards, decisions, _ = train_and_test(equal_independent_voters)
    ruling, majority = decisions.rulings[rule], decisions.evidence.count.majority
    assert guards[rule].disabled
    np.testing.assert_array_equal(ruling.label, majority)
    if rule != "dmts":
        assert (ruling.proposed != majority).any()


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "cost"), [(60, 1), (600, 1), (600, 5)])
def test_the_guard_of_a_rule_that_only_breaks_even_opens_at_most_one_time_in_ten(rows, cost):
    random, opened = np.random.default_rng(0), []
    for _ in range(200):
        count = count_of(some_voters(random.integers(1, 4, rows), random).astype(int), 2)
        proposal = Proposal(random.integers(0, 2, rows), random.random(rows))
        labels = (random.random(rows) < 1 / (1 + cost)).astype(int)
        opened.append(not fit_guard(count, proposal, labels, costs=np.array([[0, 1.0], [cost, 0]])).disabled)
    assert np.mean(opened) <= 0.1
