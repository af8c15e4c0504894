"""Fitting the rules, their guards and the verdict, and measuring them on rows that none of them saw.

A fold's evidence comes from beliefs, a switch and neighbours fitted without that fold. Guards and the
verdict are fitted on such evidence. To measure them, each fold in turn is set aside and all of that
is done again without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from truthserum.arrays import Integers, join_rows
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.rules import Policy, Rule
from truthserum.rules.guard import UNGUARDED, Guard
from truthserum.rules.verdict import Weights
from truthserum_training.panel.polling import PanelVotes, Round
from truthserum_training.rules.dmts import Switch, fit_published_switch, fit_switch
from truthserum_training.rules.guard import fit_guard
from truthserum_training.rules.surprisingly_popular import BeliefRegressors, fit_beliefs
from truthserum_training.rules.ucm import ReferenceSet, build_reference, held_out_neighbours
from truthserum_training.rules.verdict import fit_weights

_PUBLISHED_PENALTY = 1.0
_PENALTY = 100.0


@dataclass(frozen=True)
class FittedRules:
    """All that is fitted on top of the panel. Without true labels there is no switch and no verdict."""

    beliefs: BeliefRegressors
    reference: ReferenceSet
    switch: Switch | None
    guards: dict[Rule, Guard]
    weights: Weights | None


def fit_unguarded_rules(unlabeled: PanelVotes) -> FittedRules:
    """The rules that need no true labels."""
    return FittedRules(
        beliefs=fit_beliefs(unlabeled, penalty=_PENALTY),
        reference=build_reference(unlabeled, None),
        switch=None,
        guards={"surprisingly_popular": UNGUARDED, "ucm": UNGUARDED},
        weights=None,
    )


class Nesting:
    """The rules for the bundle, and held-out decisions that show what they are worth."""

    def __init__(self, final: Round, folds: Sequence[Round], *, as_published: bool, seed: int) -> None:
        self._final, self._folds = final, folds
        self._as_published, self._seed = as_published, seed
        self._every_fold = frozenset(range(len(folds)))
        self._switch_on = cache(self._fit_switch)
        self._evidence = [self._cross_fitted_evidence(fold) for fold in range(len(folds))]

    def rules(self) -> FittedRules:
        guards, weights = self._guards_and_weights(self._every_fold)
        return FittedRules(
            beliefs=self._beliefs(self._final, self._every_fold),
            reference=build_reference(self._final.unlabeled, self._poll(self._every_fold)),
            switch=self._published_switch(self._final)
            if self._as_published
            else self._switch_on(self._every_fold),
            guards=guards,
            weights=weights,
        )

    def held_out(self, policy: Policy) -> tuple[Decisions, Integers]:
        """A decision for every held-out row, and its true label."""
        decided = []
        for fold, evidence in enumerate(self._evidence):
            guards, weights = self._guards_and_weights(self._every_fold - {fold})
            decided.append(decide(evidence, guards=guards, weights=weights, policy=policy))
        return join_rows(decided), self._labels(self._every_fold)

    def _cross_fitted_evidence(self, fold: int) -> Evidence:
        own, others = self._folds[fold], self._every_fold - {fold}
        poll = own.held_out
        switch = self._published_switch(own) if self._as_published else self._switch_on(others)
        return Evidence(
            count=poll.count,
            probabilities=poll.probabilities,
            beliefs=self._beliefs(own, others).beliefs(poll),
            switch_probability=switch.probability(poll),
            neighbours=held_out_neighbours(own),
        )

    def _guards_and_weights(self, folds: frozenset[int]) -> tuple[dict[Rule, Guard], Weights]:
        evidence = join_rows([self._evidence_within(fold, folds) for fold in sorted(folds)])
        labels = self._labels(folds)
        guards = {
            rule: UNGUARDED if self._as_published else fit_guard(evidence.count, proposal, labels)
            for rule, proposal in evidence.proposals().items()
        }
        return guards, fit_weights(evidence, labels)

    def _evidence_within(self, fold: int, folds: frozenset[int]) -> Evidence:
        """A fold's evidence with a switch from `folds` alone. Beliefs and neighbours read no labels."""
        if self._as_published or len(folds) == 1:
            return self._evidence[fold]
        probability = self._switch_on(folds - {fold}).probability(self._folds[fold].held_out)
        return replace(self._evidence[fold], switch_probability=probability)

    def _beliefs(self, own: Round, folds: frozenset[int]) -> BeliefRegressors:
        if self._as_published:
            return fit_beliefs(own.in_sample, penalty=_PUBLISHED_PENALTY)
        return fit_beliefs(join_rows([own.unlabeled, self._poll(folds)]), penalty=_PENALTY)

    def _fit_switch(self, folds: frozenset[int]) -> Switch:
        return fit_switch(self._poll(folds), self._labels(folds))

    def _published_switch(self, own: Round) -> Switch:
        return fit_published_switch(own.in_sample, own.in_sample_labels, seed=self._seed)

    def _poll(self, folds: frozenset[int]) -> PanelVotes:
        return join_rows([self._folds[fold].held_out for fold in sorted(folds)])

    def _labels(self, folds: frozenset[int]) -> Integers:
        return join_rows([self._folds[fold].held_out_labels for fold in sorted(folds)])
