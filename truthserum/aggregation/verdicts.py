"""The verdicts on a file of votes with no beliefs, and how reliable each voter is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.aggregation.files import VoteFile
from truthserum.aggregation.jury.fitting import fit_jury
from truthserum.aggregation.jury.labels import learn_from_labels
from truthserum.aggregation.jury.model import Jury
from truthserum.aggregation.results import Accuracy, accuracy_of
from truthserum.aggregation.statements import refuse_repeats
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.errors import InputError
from truthserum.rules import Policy
from truthserum.rules.definition import named
from truthserum.rules.majority import ABSTAIN

_FOLDS = 5
_DIGITS = 6

VOTER_COLUMNS = {"voter": str, "votes": int, "reliability": float, "say": float, "copy_group": int}


@dataclass(frozen=True)
class Verdicts:
    """An item that has a true label was decided without it."""

    file: VoteFile
    voters: list[str]
    votes: Votes
    jury: Jury
    probabilities: Floats  # (items, labels)

    @property
    def label(self) -> Integers:
        # Rounded, equal chances go to the first label in whatever order the votes came.
        label: Integers = self.probabilities.round(_DIGITS).argmax(axis=1)
        return label

    def item_columns(self) -> dict[str, list[Any]]:
        labels, counts = self.file.statements.labels, self.votes.counts
        leading = counts == counts.max(axis=1, keepdims=True)
        # As in a bundle, a tied majority goes to the likelier label, which then overturns nothing.
        majority = np.where(leading, self.probabilities.round(_DIGITS), -1).argmax(axis=1)
        columns: dict[str, list[Any]] = {
            "item": self.file.items,
            "label": named(self.label, labels),
            "confidence": self.probabilities.max(axis=1).round(_DIGITS).tolist(),
            "overturned": (self.label != majority).tolist(),
            "majority": named(majority, labels),
            "tie": (leading.sum(axis=1) > 1).tolist(),
        }
        if (self.file.truth != ABSTAIN).any():
            columns["truth"] = [None if known == ABSTAIN else labels[known] for known in self.file.truth]
        return columns

    def voter_columns(self) -> dict[str, list[Any]]:
        """The most reliable first. Reliability is the expected share of a voter's votes that are right."""
        truth, cast = self.file.truth, self.votes.cast
        known, believed = truth != ABSTAIN, self.probabilities.copy()
        believed[known] = np.eye(self.votes.classes)[truth[known]]
        reliability = (self.votes.hits(believed).sum(axis=1) / cast.clip(min=1)).round(4)
        groups = enumerate(self.jury.copies.groups, 1)
        group_of = {voter: number for number, group in groups for voter in group}
        order = np.argsort(-reliability, kind="stable").tolist()
        return {
            "voter": [self.voters[voter] for voter in order],
            "votes": cast[order].astype(int).tolist(),
            "reliability": [float(reliability[voter]) if cast[voter] else None for voter in order],
            "say": self.jury.copies.say[order].round(4).tolist(),
            "copy_group": list(map(group_of.get, order)),
        }

    def accuracies(self) -> dict[Policy, Accuracy]:
        """On the items that have a true label."""
        known = self.file.truth != ABSTAIN
        truth, counts = self.file.truth[known], self.votes.counts[known]
        return {
            "majority": accuracy_of(counts.argmax(axis=1), counts, truth),
            "verdict": accuracy_of(self.label[known], self.probabilities[known], truth),
        }


def verdicts_of(file: VoteFile) -> Verdicts:
    statements = file.statements
    refuse_repeats(statements)
    cast = statements.votes != ABSTAIN
    if not cast.any():
        raise InputError("Every vote is blank.")
    voters = sorted(set(statements.voters))
    numbers = {name: number for number, name in enumerate(voters)}
    votes = Votes(
        item=statements.items[cast],
        voter=np.array([numbers[name] for name in statements.voters])[cast],
        vote=statements.votes[cast],
        items=len(file.items),
        voters=len(voters),
        classes=len(statements.labels),
    )
    jury = fit_jury(votes)
    return Verdicts(file, voters, votes, jury, _probabilities(jury, votes, file.truth))


def _probabilities(jury: Jury, votes: Votes, truth: Integers) -> Floats:
    """Items with a true label are decided in folds, each by a model that learned from the other folds."""
    known = np.flatnonzero(truth != ABSTAIN)
    probabilities = learn_from_labels(jury, votes.on(known), truth[known]).probabilities(votes)
    folds = np.random.default_rng(0).permutation(len(known)) % _FOLDS
    for fold in np.unique(folds):
        taught, held_out = known[folds != fold], known[folds == fold]
        model = learn_from_labels(jury, votes.on(taught), truth[taught])
        probabilities[held_out] = model.probabilities(votes.on(held_out))
    return probabilities
