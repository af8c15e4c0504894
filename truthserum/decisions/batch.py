"""From a panel's evidence to decisions. Training, the command line and the server all come through here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules import RULES, Policy, Rule, verdict
from truthserum.rules.guard import Guard, allows, vote_margin
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import Proposal
from truthserum.rules.surprisingly_popular import Beliefs


@dataclass(frozen=True)
class Evidence:
    """All that is known of some rows before guards and the verdict weigh it."""

    count: Tally
    probabilities: Floats  # (rows, voters, classes)
    findings: dict[Rule, Any]  # of each rule that applies, in the form that its definition gives

    @property
    def beliefs(self) -> Beliefs:
        """Every kind of decision has these."""
        beliefs: Beliefs = self.findings["surprisingly_popular"]
        return beliefs

    def proposals(self) -> dict[Rule, Proposal]:
        """The unguarded answer of each rule that applies."""
        return {rule: RULES[rule].propose(self.count, found) for rule, found in self.findings.items()}

    def for_verdict(self) -> tuple[Floats, dict[Rule, Floats]]:
        """The voters' terms and the rules' terms that the verdict adds up."""
        of_rules = {rule: RULES[rule].evidence(self.count, found) for rule, found in self.findings.items()}
        return verdict.voter_evidence(self.count.votes, self.probabilities), of_rules


@dataclass(frozen=True)
class Ruling:
    """A rule's proposal and what its guard made of it; every array is (rows,)."""

    proposed: Integers
    margin: Floats
    strength: Floats
    allowed: Flags  # the proposal overturns the majority
    label: Integers


@dataclass(frozen=True)
class Verdict:
    """The recommended answer, and the account of its lead."""

    label: Integers  # (rows,)
    probabilities: Floats  # (rows, classes)
    against: Integers  # (rows,): the majority where it is overturned, else the next best class
    rules: tuple[Rule, ...]  # those that contribute, in their order below
    contributions: Floats  # (rows, voters + rules + 1): they add up to the log-odds of `label` to `against`
    of_costs: Floats  # (rows,): what the objective's costs add to that


@dataclass(frozen=True)
class Decisions:
    """Every answer for some rows, as arrays."""

    evidence: Evidence
    rulings: dict[Rule, Ruling]
    verdict: Verdict | None
    policy: Policy
    refer_below: float | None = None  # a confidence

    def __len__(self) -> int:
        return len(self.evidence.count.majority)

    @property
    def labels_by_policy(self) -> dict[Policy, Integers]:
        """The labels of the verdict, the majority and each guarded rule, of those that apply."""
        labels: dict[Policy, Integers] = {} if self.verdict is None else {"verdict": self.verdict.label}
        labels["majority"] = self.evidence.count.majority
        for rule, ruling in self.rulings.items():
            labels[rule] = ruling.label
        return labels

    @property
    def label(self) -> Integers:
        return self.labels_by_policy[self.policy]

    @property
    def confidence(self) -> Floats | None:
        """The verdict's probability for `label`."""
        return None if self.verdict is None else self.verdict.probabilities[np.arange(len(self)), self.label]

    @property
    def referred(self) -> Flags:
        """(rows,): whether each decision is too unsure to stand without a person."""
        if self.refer_below is None or (confidence := self.confidence) is None:
            return np.zeros(len(self), dtype=np.bool_)
        return confidence < self.refer_below


def decide(
    evidence: Evidence,
    *,
    guards: Mapping[Rule, Guard],
    weights: verdict.Weights | None,
    policy: Policy,
    costs: Floats | None = None,
    refer_below: float | None = None,
) -> Decisions:
    """Put each proposal to its guard, and weigh the evidence. Without `costs`, all mistakes cost the same."""
    rulings = {
        rule: _rule_on(evidence.count, proposal, guards[rule])
        for rule, proposal in evidence.proposals().items()
    }
    weighed = None if weights is None else _weigh(evidence, weights, costs)
    return Decisions(evidence, rulings, weighed, policy, refer_below)


def _rule_on(count: Tally, proposal: Proposal, guard: Guard) -> Ruling:
    margin = vote_margin(count, proposal)
    allowed = (proposal.label != count.majority) & allows(guard, margin, proposal.strength)
    label = np.where(allowed, proposal.label, count.majority)
    return Ruling(proposal.label, margin, proposal.strength, allowed, label)


def _weigh(evidence: Evidence, weights: verdict.Weights, costs: Floats | None) -> Verdict:
    parts = verdict.contributions(weights, evidence.count, *evidence.for_verdict())
    scores = parts.sum(axis=1)
    probabilities = verdict.softmax(scores)
    worst_last = -scores if costs is None else verdict.expected_costs(probabilities, costs)
    ranking = np.argsort(worst_last, axis=1, kind="stable")
    label, majority, rows = ranking[:, 0], evidence.count.majority, np.arange(len(scores))
    against = np.where(label == majority, ranking[:, 1], majority)
    contributions = parts[rows, :, label] - parts[rows, :, against]
    of_costs = np.zeros(len(scores))
    if costs is not None:
        of_costs = verdict.log_odds_in_cost(probabilities, costs, label, against) - contributions.sum(axis=1)
    return Verdict(
        label=label,
        probabilities=probabilities,
        against=against,
        rules=tuple(weights.rules),
        contributions=contributions,
        of_costs=of_costs,
    )
