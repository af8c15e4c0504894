"""From a table of votes to decisions, with no bundle: by stated beliefs, or by learning whom to trust."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.labels import learn_from_labels
from truthserum.aggregation.jury.model import Jury
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers, join_rows, take_rows
from truthserum.decisions.batch import Decisions, Evidence, decide
from truthserum.rules import Policy, Rule
from truthserum.rules.guard import UNGUARDED, Guard
from truthserum.rules.jury import JuryWeights
from truthserum.rules.majority import ABSTAIN, tally
from truthserum.rules.surprisingly_popular import Beliefs
from truthserum.rules.verdict import Weights

_FOLDS = 5
_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Group:
    """Items with about as many votes each, so that one crowded item does not widen all the others."""

    items: Integers  # (rows,)
    decisions: Decisions
    weights: Weights | None


@dataclass(frozen=True)
class Aggregation:
    """The decisions on a table of votes. An item that has a true label was decided without it."""

    groups: list[Group]
    guards: Mapping[Rule, Guard]
    # The rest is learned from plain votes, and is None or empty where beliefs decide.
    reliability: Floats | None = None  # (voters,): the expected share of its votes that are right, or NaN
    weight: Floats | None = None  # (voters,): 1/n for one of n exact copies
    copy_groups: tuple[list[int], ...] = ()

    @property
    def policy(self) -> Policy:
        return self.groups[0].decisions.policy

    @property
    def calibrated(self) -> bool:
        """Whether true labels stand behind the probabilities."""
        return self.groups[0].decisions.probabilities is not None

    def gather(self, part: Callable[[Decisions], _Part]) -> _Part:
        """A part of the decisions that has no axis of voters, such as their labels, in the items' order."""
        order = np.argsort(np.concatenate([group.items for group in self.groups]))
        return take_rows(join_rows([part(group.decisions) for group in self.groups]), order)


def decide_votes(votes: Votes, truth: Integers | None = None, costs: Floats | None = None) -> Aggregation:
    """`truth` is (items,), with ABSTAIN where it is not known. `costs` is (true, decided)."""
    if votes.expected is not None:
        # There are no true labels to fit a guard on.
        guards = {"surprisingly_popular": UNGUARDED}
        return Aggregation(list(_groups(votes, np.arange(votes.items), guards, None, None)), guards)
    truth = np.full(votes.items, ABSTAIN) if truth is None else truth
    cast, known = votes.without_abstentions(), np.flatnonzero(truth != ABSTAIN)
    jury, folds = fit_jury(cast), np.full(votes.items, _FOLDS)
    folds[known] = np.random.default_rng(0).permutation(len(known)) % _FOLDS
    groups: list[Group] = []
    for fold in np.unique(folds):
        taught = known[folds[known] != fold]
        weights = _weights(jury, cast.on(taught), truth[taught], calibrated=bool(len(known)))
        groups += _groups(votes, np.flatnonzero(folds == fold), {}, weights, costs)
    verdict = Aggregation(groups, {}).gather(lambda decisions: decisions.verdict)
    assert verdict is not None
    believed = verdict.probabilities.copy()
    believed[known] = np.eye(votes.classes)[truth[known]]
    reliability = cast.hits(believed).sum(axis=1) / np.where(cast.cast > 0, cast.cast, np.nan)
    return Aggregation(groups, {}, reliability, jury.copies.say, tuple(jury.copies.groups))


def _weights(jury: Jury, votes: Votes, labels: Integers, *, calibrated: bool) -> Weights:
    model, nobody = learn_from_labels(jury, votes, labels), np.zeros((2, 0, votes.classes))
    return Weights(nobody, {}, model.bias, jury=JuryWeights(model.evidence), calibrated=calibrated)


def _groups(
    votes: Votes, items: Integers, guards: Mapping[Rule, Guard], weights: Weights | None, costs: Floats | None
) -> Iterator[Group]:
    sizes = np.bincount(votes.item, minlength=votes.items)[items]
    doublings = np.ceil(np.log2(sizes.clip(min=1)))
    policy = "surprisingly_popular" if weights is None else "verdict"
    for doubling in np.unique(doublings):
        alike = items[doublings == doubling]
        evidence = _evidence(votes.on(alike), weights)
        yield Group(
            alike, decide(evidence, guards=guards, weights=weights, policy=policy, costs=costs), weights
        )


def _evidence(votes: Votes, weights: Weights | None) -> Evidence:
    """Each item's votes side by side, in the order in which they came."""
    cast, voters = votes.by_item(votes.vote, ABSTAIN), votes.by_item(votes.voter, -1)
    stated = None if votes.probability is None else votes.by_item(votes.probability, np.nan)
    # A tied majority goes to the likelier label, which then overturns nothing, or else to the first.
    likelier = np.zeros((votes.items, 1, votes.classes))
    if weights is not None and weights.jury is not None:
        likelier += weights.jury.evidence(voters, cast, stated).sum(axis=1, keepdims=True) + weights.bias
    count = tally(cast, np.broadcast_to(likelier, (*cast.shape, votes.classes)))
    findings = {}
    if votes.expected is not None:
        findings["surprisingly_popular"] = Beliefs.of(cast, votes.by_item(np.nan_to_num(votes.expected), 0))
    return Evidence(count, np.empty((votes.items, 0, votes.classes)), findings, stated, voters)
