"""Rows on which every voter was asked, and what a cascade would have done on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.rules import Rule
from truthserum.rules.cascade import Cascade, fell_short, lead
from truthserum.rules.guard import UNGUARDED
from truthserum.rules.majority import ABSTAIN, tally
from truthserum.rules.surprisingly_popular import Beliefs, expected_shares
from truthserum.rules.verdict import Weights


@dataclass(frozen=True)
class RecordedVotes:
    """What a panel and its jury said of some rows. The jury's voters come last."""

    votes: Integers  # (rows, voters)
    probabilities: Floats  # (rows, voters, classes)
    agreement: Floats  # (rows, voters): each one's belief
    vote_probability: Floats  # (rows, jury)
    prices: Floats  # (rows, jury): NaN on a row that was put to only some of them
    labels: Integers  # (rows,): UNLABELED where it is not known

    @property
    def cast(self) -> Flags:
        """(rows, jury)"""
        cast: Flags = self.votes[:, -self.prices.shape[1] :] != ABSTAIN
        return cast

    @property
    def all_asked(self) -> Flags:
        """(rows,): where a cascade can be replayed. A row with no vote was not asked about at all."""
        return np.asarray(self.cast.any(axis=1) & ~np.isnan(self.prices).any(axis=1))


@dataclass(frozen=True)
class CascadeRun:
    """What a cascade does on each of some rows."""

    labels: Integers
    calls: Integers
    prices: Floats


class Recorded:
    """Some rows' answers, under a verdict's `weights`. `costs` are those of mistakes, (true, decided)."""

    def __init__(self, answers: RecordedVotes, weights: Weights, costs: Floats | None) -> None:
        self.answers, self.weights, self.costs, self.cast = answers, weights, costs, answers.cast
        self.voters = self.cast.shape[1]
        self.free_voters = answers.votes.shape[1] - self.voters
        self._stages: dict[tuple[int, ...], tuple[Floats, Integers]] = {}

    @property
    def mistakes_of_a_limit(self) -> int:
        """With no labels a limit lies just past a row that differs, so as many fresh rows hold one more.

        It counts twice, since the cascade that is chosen is the luckiest of many.
        """
        return 0 if self.weights.calibrated else 2

    @cached_property
    def whole(self) -> Decisions:
        return self._decide(self.evidence(range(self.voters)))

    def evidence(self, voters: Sequence[int], asked: Flags | bool = True) -> Evidence:
        """From the free voters and these of the jury, on the rows where each was `asked`."""
        if not len(voters):
            return self.evidence([0], asked=False)
        answers, jury = self.answers, np.array(voters)
        columns = np.concatenate([np.arange(self.free_voters), self.free_voters + jury])
        votes, probabilities = answers.votes[:, columns], answers.probabilities[:, columns]
        votes[:, self.free_voters :] = np.where(asked, votes[:, self.free_voters :], ABSTAIN)
        findings: dict[Rule, object] = {}
        if self.weights.rules:
            beliefs = np.broadcast_to(np.nan_to_num(answers.agreement[:, columns, None]), probabilities.shape)
            findings["surprisingly_popular"] = Beliefs.of(votes, expected_shares(votes, beliefs))
        stated = np.where(asked, answers.vote_probability[:, jury], np.nan)
        return Evidence(tally(votes, probabilities), probabilities, findings, stated, voters=jury)

    def stage(self, first: Sequence[int]) -> tuple[Floats, Integers]:
        """Each row's lead and label once these voters have been asked."""
        if (key := tuple(sorted(first))) not in self._stages:
            verdict = self._decide(self.evidence(key)).verdict
            assert verdict is not None
            self._stages[key] = lead(verdict.probabilities, self.costs), verdict.label
        return self._stages[key]

    def outcome(self, cascade: Cascade) -> CascadeRun:
        order = cascade.order.tolist()
        calls = cascade.replay(self.cast, lambda count, rows: self.stage(order[:count])[0][rows])
        labels = np.array([self.stage(order[:count])[1] for count in range(calls.max() + 1)])
        prices = np.einsum("rv,rv->r", self.answers.prices, cascade.first(calls))
        return CascadeRun(labels[calls, np.arange(len(calls))], calls, prices)

    def served(self, asked: Flags) -> Decisions:
        """The decisions, if only these voters are asked, (rows, jury)."""
        decisions = self._decide(self.evidence(range(self.voters), asked))
        return decisions.referring(fell_short(asked, self.cast))

    def _decide(self, evidence: Evidence) -> Decisions:
        guards = dict.fromkeys(evidence.findings, UNGUARDED)
        return decide(evidence, guards=guards, weights=self.weights, policy="verdict", costs=self.costs)
