"""From a panel's evidence to decisions. Training, the command line and the server all come through here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules import RULES, Policy, Rule, verdict
from truthserum.rules.guard import Guard, allows, vote_margin
from truthserum.rules.majority import ABSTAIN, Tally
from truthserum.rules.proposal import Proposal
from truthserum.rules.surprisingly_popular import Beliefs


@dataclass(frozen=True)
class Evidence:
    """All that is known of some rows before guards and the verdict weigh it."""

    count: Tally
    probabilities: Floats  # (rows, voters, classes); of no voters where there is no bundle
    findings: dict[Rule, Any]  # of each rule that applies, in the form that its definition gives
    vote_probability: Floats | None = None  # (rows, jurors): what each stated for its vote, or NaN
    voters: Integers | None = None  # (rows, voters): who each is, or -1, where that differs from row to row

    @property
    def beliefs(self) -> Beliefs:
        """Every decision of a bundle has these."""
        beliefs: Beliefs = self.findings["surprisingly_popular"]
        return beliefs

    def proposals(self) -> dict[Rule, Proposal]:
        """The unguarded answer of each rule that applies."""
        return {rule: RULES[rule].propose(self.count, found) for rule, found in self.findings.items()}

    def of_rules(self) -> dict[Rule, Floats]:
        """Each rule's term in the verdict, (rows, classes)."""
        return {rule: RULES[rule].evidence(self.count, found) for rule, found in self.findings.items()}

    def weighed(self, weights: verdict.Weights) -> Floats:
        """(rows, voters + rules + 1, classes): what each voter, each rule and the bias add to the scores."""
        voters = verdict.voter_parts(
            weights, self.count, self.probabilities, self.vote_probability, self.voters
        )
        rows, first_rule, classes = voters.shape
        parts = np.empty((rows, first_rule + len(weights.rules) + 1, classes))
        parts[:, :first_rule], parts[:, -1] = voters, weights.bias
        for position, (rule, weight) in enumerate(weights.rules.items(), first_rule):
            parts[:, position] = RULES[rule].evidence(self.count, self.findings[rule]) * weight
        if weights.scales is not None:
            voted = (self.count.votes[:, weights.voters.shape[1] :] != ABSTAIN).sum(axis=1)
            parts *= weights.scales[voted, None, None]
        return parts


@dataclass(frozen=True)
class Ruling:
    """A rule's proposal and what its guard made of it; every array is (rows,)."""

    guard: Guard
    proposed: Integers
    margin: Floats
    strength: Floats
    allowed: Flags  # the proposal overturns the majority
    label: Integers


@dataclass(frozen=True)
class Verdict:
    """The recommended answer."""

    label: Integers  # (rows,)
    probabilities: Floats  # (rows, classes): shown only if `calibrated`
    support: Floats  # (rows, classes)
    calibrated: bool
    absent: Floats  # (rows,): the share of a jury's usual voters that did not vote


@dataclass(frozen=True)
class Account:
    """The parts of the verdict's lead."""

    against: Integers  # (rows,): the majority where it is overturned, else the next best class
    rules: tuple[Rule, ...]  # those that contribute, in their order below
    contributions: Floats  # (rows, voters + rules + 1): they add up to the log-odds of its label to `against`
    of_costs: Floats  # (rows,): what the objective's costs add to that


@dataclass(frozen=True)
class Decisions:
    """Every answer for some rows, as arrays."""

    evidence: Evidence
    rulings: dict[Rule, Ruling]
    verdict: Verdict | None
    account: Account | None
    policy: Policy
    always_referred: Flags  # (rows,): whatever their confidence, as where nobody voted
    refer_below: float | None = None  # a confidence
    refer_alone_below: float = 0.0  # where higher, the limit rises to this as a jury's voters are absent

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
        if self.policy == "majority":
            return self.evidence.count.majority
        return (
            self.verdict if self.policy == "verdict" and self.verdict else self.rulings[self.policy]
        ).label

    @property
    def probabilities(self) -> Floats | None:
        """(rows, classes): the verdict's, where true labels stand behind them."""
        return self.verdict.probabilities if self.verdict is not None and self.verdict.calibrated else None

    @property
    def confidence(self) -> Floats | None:
        """The verdict's probability for `label`."""
        return None if self.probabilities is None else self.probabilities[np.arange(len(self)), self.label]

    @property
    def support(self) -> Floats:
        """(rows,): the share of the votes that `label` got, weighted by trust if there is a verdict."""
        count = self.evidence.count
        shares = count.posterior * (count.cast > 0)[:, None] if self.verdict is None else self.verdict.support
        return shares[np.arange(len(self)), self.label]

    @property
    def limits(self) -> Floats | None:
        """(rows,): the confidence under which each decision is referred."""
        if self.refer_below is None or self.verdict is None:
            return None
        # The limit was measured on the usual voters. Fewer have fewer sure rows to make up for unsure ones.
        return self.refer_below + max(self.refer_alone_below - self.refer_below, 0) * self.verdict.absent

    @property
    def referred(self) -> Flags:
        """(rows,): whether each decision is too unsure to stand without a person."""
        if (limits := self.limits) is None or (confidence := self.confidence) is None:
            return self.always_referred
        return self.always_referred | (confidence < limits)

    def referring(self, rows: Flags) -> "Decisions":
        """The same decisions, with these rows referred too."""
        return replace(self, always_referred=self.always_referred | rows) if rows.any() else self


def decide(
    evidence: Evidence,
    *,
    guards: Mapping[Rule, Guard],
    weights: verdict.Weights | None,
    policy: Policy,
    costs: Floats | None = None,
    refer_below: float | None = None,
    refer_alone_below: float = 0.0,
) -> Decisions:
    """Put each proposal to its guard, and weigh the evidence. Without `costs`, all mistakes cost the same."""
    rulings = {
        rule: _rule_on(evidence.count, proposal, guards[rule])
        for rule, proposal in evidence.proposals().items()
    }
    weighed, account = (None, None) if weights is None else _weigh(evidence, weights, costs)
    return Decisions(
        evidence, rulings, weighed, account, policy, evidence.count.cast == 0, refer_below, refer_alone_below
    )


def _rule_on(count: Tally, proposal: Proposal, guard: Guard) -> Ruling:
    differs = proposal.label != count.majority
    if not differs.any():  # as for most single rows
        return Ruling(
            guard, proposal.label, np.zeros(len(differs)), proposal.strength, differs, count.majority
        )
    margin = vote_margin(count, proposal)
    allowed = differs & allows(guard, margin, proposal.strength)
    label = np.where(allowed, proposal.label, count.majority)
    return Ruling(guard, proposal.label, margin, proposal.strength, allowed, label)


def _weigh(evidence: Evidence, weights: verdict.Weights, costs: Floats | None) -> tuple[Verdict, Account]:
    votes, majority, parts = evidence.count.votes, evidence.count.majority, evidence.weighed(weights)
    scores = parts.sum(axis=1)
    probabilities = verdict.softmax(scores)
    support = verdict.support(votes, parts[:, : votes.shape[1]])
    # Costs need chances. A jury's are far too sure until true labels correct them, so its support stands in.
    chances = probabilities if weights.calibrated or weights.jury is None else support
    # Rounded, equal scores go to the first class in whatever order the votes came.
    losses = -scores.round(9) if costs is None else verdict.expected_costs(chances, costs)
    ranking = losses.argsort(axis=1, kind="stable")
    label, rows = ranking[:, 0], np.arange(len(ranking))
    against = np.where(label == majority, ranking[:, 1], majority)
    contributions = parts[rows, :, label] - parts[rows, :, against]
    of_costs = np.zeros(len(rows))
    if costs is not None:
        of_costs = verdict.log_odds_in_cost(chances, costs, label, against) - contributions.sum(axis=1)
    return (
        Verdict(
            label,
            probabilities,
            support,
            weights.calibrated,
            verdict.absent_share(weights, votes, evidence.voters),
        ),
        Account(against, tuple(weights.rules), contributions, of_costs),
    )
