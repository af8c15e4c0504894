"""From a panel's evidence to decisions. Training, the command line and the server all come through here."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules import Policy, Rule, dmts, surprisingly_popular, ucm, verdict
from truthserum.rules.guard import Guard, allows, vote_margin
from truthserum.rules.majority import ABSTAIN, Tally
from truthserum.rules.proposal import Proposal


@dataclass(frozen=True)
class Beliefs:
    """What the voters expected."""

    agreement: Floats  # (rows, voters): the share expected to agree; NaN for an abstention
    prior: Floats  # (rows, classes)

    @classmethod
    def of(cls, votes: Integers, expected: Floats) -> "Beliefs":
        """From the vote shares that each voter expects, (rows, voters, classes)."""
        own = expected[np.arange(len(votes))[:, None], np.arange(votes.shape[1]), votes]
        return cls(np.where(votes == ABSTAIN, np.nan, own), surprisingly_popular.prior(votes, expected))


@dataclass(frozen=True)
class Neighbours:
    """The nearest reference rows, nearest first."""

    distances: Floats  # (rows, neighbours)
    labels: Integers  # (rows, neighbours): a class or UNKNOWN
    shares: Floats  # (rows, classes + 1), with Unknown last

    @classmethod
    def of(cls, distances: Floats, labels: Integers, classes: int) -> "Neighbours":
        return cls(distances, labels, ucm.neighbour_shares(distances, labels, classes))


@dataclass(frozen=True)
class Evidence:
    """All that is known of some rows before guards and the verdict weigh it."""

    count: Tally
    probabilities: Floats  # (rows, voters, classes)
    beliefs: Beliefs
    switch_probability: Floats | None  # (rows,); None where there were no true labels to fit a switch
    neighbours: Neighbours | None  # None where there is no reference set

    def proposals(self) -> dict[Rule, Proposal]:
        """The unguarded answer of each rule that applies."""
        found: dict[Rule, Proposal] = {
            "surprisingly_popular": surprisingly_popular.propose(self.count, self.beliefs.prior)
        }
        if self.switch_probability is not None:
            found["dmts"] = dmts.propose(self.count, self.switch_probability)
        if self.neighbours is not None:
            found["ucm"] = ucm.propose(self.count, self.neighbours.shares)
        return found

    def for_verdict(self) -> tuple[Floats, Floats]:
        """The voters' terms and the rules' terms that the verdict adds up."""
        assert self.switch_probability is not None
        assert self.neighbours is not None
        return (
            verdict.voter_evidence(self.count.votes, self.probabilities),
            verdict.rule_evidence(
                self.count, self.beliefs.prior, self.switch_probability, self.neighbours.shares
            ),
        )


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
    against: Integers  # (rows,): the majority where it is overturned, else the next likeliest class
    contributions: Floats  # (rows, voters + rules + 1): they add up to the log-odds of `label` to `against`


@dataclass(frozen=True)
class Decisions:
    """Every answer for some rows, as arrays."""

    evidence: Evidence
    rulings: dict[Rule, Ruling]
    verdict: Verdict | None
    policy: Policy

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


def decide(
    evidence: Evidence, *, guards: Mapping[Rule, Guard], weights: verdict.Weights | None, policy: Policy
) -> Decisions:
    """Put each proposal to its guard, and weigh the evidence."""
    rulings = {
        rule: _rule_on(evidence.count, proposal, guards[rule])
        for rule, proposal in evidence.proposals().items()
    }
    return Decisions(evidence, rulings, None if weights is None else _weigh(evidence, weights), policy)


def _rule_on(count: Tally, proposal: Proposal, guard: Guard) -> Ruling:
    margin = vote_margin(count, proposal)
    allowed = (proposal.label != count.majority) & allows(guard, margin, proposal.strength)
    label = np.where(allowed, proposal.label, count.majority)
    return Ruling(proposal.label, margin, proposal.strength, allowed, label)


def _weigh(evidence: Evidence, weights: verdict.Weights) -> Verdict:
    parts = verdict.contributions(weights, *evidence.for_verdict())
    scores = parts.sum(axis=1)
    ranking = np.argsort(-scores, axis=1, kind="stable")
    label, majority, rows = ranking[:, 0], evidence.count.majority, np.arange(len(scores))
    against = np.where(label == majority, ranking[:, 1], majority)
    return Verdict(label, verdict.softmax(scores), against, parts[rows, :, label] - parts[rows, :, against])
