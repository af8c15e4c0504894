"""From a table of votes to decisions, with no bundle: by stated beliefs, or by learning whom to trust."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from truthserum.aggregation.checked import are_corrections, outside_the_draw
from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.labels import FEWEST_LABELS, verdict_of
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Flags, Floats, Integers, join_rows, take_rows
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.measures.sampling import why_not_random
from truthserum.rules import Policy
from truthserum.rules.guard import UNGUARDED
from truthserum.rules.majority import ABSTAIN, tally
from truthserum.rules.surprisingly_popular import Beliefs
from truthserum.rules.verdict import Weights

_GUARDS = {"surprisingly_popular": UNGUARDED}
"""Where beliefs decide, nothing is trained."""

_FOLDS = 5
_Part = TypeVar("_Part")


@dataclass(frozen=True)
class _Batch:
    """Items with about as many votes each, so that one crowded item does not widen all the others."""

    items: Integers  # (rows,)
    decisions: Decisions


@dataclass(frozen=True)
class Aggregation:
    """The decisions on a table of votes. An item that has a true label was decided without it."""

    batches: list[_Batch]
    # The rest is learned from plain votes, and is None or empty where beliefs decide.
    reliability: Floats | None = None  # (voters,): the expected share of its votes that are right, or NaN
    weight: Floats | None = None  # (voters,): 1/n for one of n exact copies
    copy_groups: tuple[list[int], ...] = ()

    @property
    def policy(self) -> Policy:
        return self.batches[0].decisions.policy

    @property
    def calibrated(self) -> bool:
        """Whether true labels stand behind the probabilities."""
        return self.batches[0].decisions.probabilities is not None

    def gather(self, part: Callable[[Decisions], _Part]) -> _Part:
        """A part of the decisions that has no axis of voters, such as their labels, in the items' order."""
        order = np.argsort(np.concatenate([batch.items for batch in self.batches]))
        return take_rows(join_rows([part(batch.decisions) for batch in self.batches]), order)


def decide_votes(
    votes: Votes,
    truth: Integers | None = None,
    costs: Floats | None = None,
    *,
    picked: Flags | None = None,
    grades: bool = False,
) -> Aggregation:
    """`truth` is (items,), with ABSTAIN where it is not known. `costs` is (true, decided).

    `picked` marks items that were drawn at random, should the other labelled ones be no random sample.
    `grades` says that the costs are distances.
    """
    if votes.expected is not None:
        return Aggregation(list(_batches(votes, np.arange(votes.items), None, None)))
    truth = np.full(votes.items, ABSTAIN) if truth is None else truth
    cast, known = votes.without_abstentions(), truth != ABSTAIN
    jury = fit_jury(cast, grades=grades)
    chosen = _chosen(cast, truth, np.zeros_like(known) if picked is None else picked)
    taught = np.where(chosen & are_corrections(cast, truth, chosen), ABSTAIN, truth)
    folds = np.full(votes.items, _FOLDS)
    folds[known] = np.random.default_rng(0).permutation(known.sum()) % _FOLDS
    calibrated = (known & ~chosen).sum() >= FEWEST_LABELS
    batches: list[_Batch] = []
    for fold in np.unique(folds):
        weights = verdict_of(jury, np.where(folds == fold, ABSTAIN, taught), chosen).as_weights()
        batches += _batches(
            votes, np.flatnonzero(folds == fold), replace(weights, calibrated=bool(calibrated)), costs
        )
    verdict = Aggregation(batches).gather(lambda decisions: decisions.verdict)
    assert verdict is not None
    believed = np.where((taught != ABSTAIN)[:, None], np.eye(votes.classes)[truth], verdict.probabilities)
    reliability = cast.hits(believed).sum(axis=1) / np.where(cast.cast > 0, cast.cast, np.nan)
    return Aggregation(batches, reliability, jury.agreement.weight, tuple(jury.agreement.copies))


def _chosen(votes: Votes, truth: Integers, picked: Flags) -> Flags:
    """The labelled items that do not show how common each class is."""
    known: Flags = truth != ABSTAIN
    apart = outside_the_draw(votes, truth, picked)
    # A few labels of one class may be chance, but they would move every item towards that class.
    is_one_sided = known.sum() < FEWEST_LABELS and len(np.unique(truth[known])) == 1
    is_biased = why_not_random(votes.counts, np.where(apart, ABSTAIN, truth)) is not None
    return apart | (known & is_one_sided) | (known & ~picked & is_biased)


def _batches(
    votes: Votes, items: Integers, weights: Weights | None, costs: Floats | None
) -> Iterator[_Batch]:
    sizes = np.bincount(votes.item, minlength=votes.items)[items]
    doublings = np.ceil(np.log2(sizes.clip(min=1)))
    policy = "surprisingly_popular" if weights is None else "verdict"
    for doubling in np.unique(doublings):
        alike = items[doublings == doubling]
        evidence = _evidence(votes.on(alike), weights)
        yield _Batch(alike, decide(evidence, guards=_GUARDS, weights=weights, policy=policy, costs=costs))


def _evidence(votes: Votes, weights: Weights | None) -> Evidence:
    """Each item's votes side by side, in the order in which they came."""
    cast, voters = votes.by_item(votes.vote, ABSTAIN), votes.by_item(votes.voter, -1)
    stated = votes.probability_by_item()
    # A tied majority goes to the likelier label, which then overturns nothing, or else to the first.
    likelier = np.zeros((votes.items, 1, votes.classes))
    if weights is not None and weights.jury is not None:
        likelier += weights.jury.evidence(voters, cast, stated).sum(axis=1, keepdims=True) + weights.bias
    count = tally(cast, np.broadcast_to(likelier, (*cast.shape, votes.classes)))
    findings = {}
    if votes.expected is not None:
        expected = votes.by_item(votes.expected, np.nan)
        believers = np.where(np.isnan(expected[:, :, 0]), ABSTAIN, cast)
        findings["surprisingly_popular"] = Beliefs.of(believers, np.nan_to_num(expected))
    return Evidence(count, np.empty((votes.items, 0, votes.classes)), findings, stated, voters)
