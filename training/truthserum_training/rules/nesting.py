"""Fitting the rules, their guards and the verdict, and measuring them on rows that none of them saw.

A fold's evidence comes from rules fitted without that fold. Guards and the verdict are fitted on such
evidence. To measure them, each fold in turn is set aside and all of that is done again without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truthserum.arrays import Floats, Integers, join_rows, take_rows
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.rules import RULES, Policy, Rule
from truthserum.rules.guard import UNGUARDED, Guard
from truthserum.rules.verdict import Weights
from truthserum_training.panel.folds import Folds
from truthserum_training.panel.out_of_fold import Round
from truthserum_training.rules.fitter import Examples, FittedRule, fitter_of
from truthserum_training.rules.guard import fit_guard
from truthserum_training.rules.verdict import fit_weights, majority_head_start


@dataclass(frozen=True)
class FittedRules:
    """All that is fitted on top of the panel."""

    rules: dict[Rule, FittedRule]
    guards: dict[Rule, Guard]
    weights: Weights


@dataclass(frozen=True)
class HeldOut:
    """Decisions on rows that nothing behind them was fitted on, fold after fold."""

    decisions: Decisions
    labels: Integers  # (rows,)
    folds: Integers  # (rows,)
    groups: Integers | None  # (rows,)


def fit_unguarded_rules(final: Round, weights: Weights, *, seed: int) -> FittedRules:
    """The rules that need no true labels."""
    examples = Examples(
        own=final,
        votes=final.held_out,
        labels=final.held_out_labels,
        costs=None,
        as_published=False,
        seed=seed,
    )
    rules = {rule: fitter_of(rule).fit(examples) for rule in RULES if not fitter_of(rule).NEEDS_LABELS}
    return FittedRules(rules, dict.fromkeys(rules, UNGUARDED), weights)


class Nesting:
    """The rules for the bundle, and held-out decisions that show what they are worth."""

    def __init__(
        self,
        final: Round,
        rounds: Sequence[Round],
        folds: Folds,
        *,
        costs: Floats | None,
        as_published: bool,
        seed: int,
        leader: int | None = None,
        weighed: Sequence[Rule] | None = None,
    ) -> None:
        """`weighed` are the rules that the verdict may weigh, if not all."""
        self._weighed = tuple(RULES) if weighed is None else weighed
        self.weights_of_folds: dict[int, Weights] = {}  # those that `held_out` decided each by
        self._final, self._rounds, self._folds, self._leader = final, rounds, folds, leader
        self._costs, self._as_published, self._seed = costs, as_published, seed
        self._every_fold = frozenset(range(len(rounds)))
        self._findings: dict[tuple[Rule, int, frozenset[int]], Any] = {}

    def rules(self) -> FittedRules:
        examples = self._examples(self._final, self._every_fold)
        guards, weights = self._guards_and_weights(self._final, self._every_fold)
        return FittedRules({rule: fitter_of(rule).fit(examples) for rule in RULES}, guards, weights)

    def held_out(self, policy: Policy) -> HeldOut:
        decided, measured = [], self._folds.measured
        for fold in measured:
            training = self._folds.training_folds(fold)
            guards, weights = self._guards_and_weights(self._rounds[fold], training)
            evidence, self.weights_of_folds[fold] = self._evidence(fold, training), weights
            decided.append(decide(evidence, guards=guards, weights=weights, policy=policy, costs=self._costs))
        folds = np.repeat(measured, [len(decisions) for decisions in decided])
        return HeldOut(join_rows(decided), self._labels(measured), folds, self._groups(measured))

    def _guards_and_weights(self, own: Round, folds: frozenset[int]) -> tuple[dict[Rule, Guard], Weights]:
        ordered = sorted(folds)
        evidence = join_rows(
            [self._evidence(fold, folds & self._folds.training_folds(fold)) for fold in ordered]
        )
        labels, groups = self._labels(ordered), self._groups(ordered)
        guards = {
            rule: UNGUARDED
            if self._as_published
            else fit_guard(evidence.count, proposal, labels, costs=self._costs, groups=groups)
            for rule, proposal in evidence.proposals().items()
        }
        scores = (
            None if own.jury is None else join_rows([self._rounds[fold].jury_scores() for fold in ordered])
        )
        evidence = replace(evidence, findings={rule: evidence.findings[rule] for rule in self._weighed})
        weights = fit_weights(evidence, labels, jury=own.jury, jury_scores=scores, leader=self._leader)
        # A plain vote is no safe answer where mistakes cost unequally, or where some voters know better.
        if self._costs is None and own.jury is None and self._leader is None:
            weights = replace(weights, majority=majority_head_start(len(labels)))
        return guards, weights

    def _evidence(self, fold: int, training: frozenset[int]) -> Evidence:
        """A fold's evidence, from rules that have read the labels of the `training` folds alone."""
        own, findings = self._rounds[fold], {}
        for rule in RULES:
            fitter = fitter_of(rule)
            # One fit serves every set of training folds, unless it reads their labels.
            reads_labels = fitter.NEEDS_LABELS and not self._as_published
            learned_from = training if reads_labels else self._folds.training_folds(fold)
            if (key := (rule, fold, learned_from)) not in self._findings:
                self._findings[key] = fitter.fit(self._examples(own, learned_from)).held_out(own.held_out)
            findings[rule] = self._findings[key]
        return Evidence(
            own.held_out.count, own.held_out.probabilities, findings, own.held_out.vote_probability
        )

    def _examples(self, own: Round, training: frozenset[int]) -> Examples:
        # The final round holds out no row, so with no training fold the votes are empty but have their shape.
        rounds = [self._final, *(self._rounds[fold] for fold in sorted(training))]
        return Examples(
            own=replace(own, held_out_labels=take_rows(own.held_out_labels, slice(0))),
            votes=join_rows([other.held_out for other in rounds]),
            labels=join_rows([other.held_out_labels for other in rounds]),
            costs=self._costs,
            as_published=self._as_published,
            seed=self._seed,
        )

    def _labels(self, folds: Sequence[int]) -> Integers:
        return join_rows([self._rounds[fold].held_out_labels for fold in folds])

    def _groups(self, folds: Sequence[int]) -> Integers | None:
        if (groups := self._folds.groups) is None:
            return None
        return groups[join_rows([self._rounds[fold].held_out_rows for fold in folds])]
