"""The decisions on a file of votes with beliefs, as columns, and how many of them are right."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.aggregation.files import VoteFile
from truthserum.aggregation.statements import decide_items
from truthserum.arrays import Flags, Floats, Integers, join_rows, take_rows
from truthserum.rules import Policy
from truthserum.rules.definition import named
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.proposal import ROUNDING


@dataclass(frozen=True)
class Results:
    """One entry for each item."""

    majority: Integers
    tie: Flags
    surprisingly_popular: Integers
    prior: Floats  # (items, labels)
    posterior: Floats  # (items, labels)


@dataclass(frozen=True)
class Accuracy:
    """Of `items` with a true label, `right` got it. In `shared`, each of k tied labels counts as 1/k."""

    items: int
    right: int
    ties: int
    shared: float


def results_of(file: VoteFile) -> Results:
    items, parts = [], []
    for group in decide_items(file.statements):
        count, prior = group.decisions.evidence.count, group.decisions.evidence.beliefs.prior
        items.append(group.items)
        parts.append(Results(count.majority, count.tie, group.decisions.label, prior, count.posterior))
    return take_rows(join_rows(parts), np.argsort(np.concatenate(items)))


def result_columns(file: VoteFile, results: Results) -> dict[str, list[Any]]:
    labels = file.statements.labels
    columns = {
        "item": file.items,
        "label": named(results.surprisingly_popular, labels),
        "overturned": (results.surprisingly_popular != results.majority).tolist(),
        "majority": named(results.majority, labels),
        "surprisingly_popular": named(results.surprisingly_popular, labels),
    }
    for name, shares in (("prior", results.prior), ("posterior", results.posterior)):
        # Rounded, a sum is the same in whatever order its votes came.
        columns |= dict(
            zip((f"{name}_{label}" for label in labels), shares.T.round(12).tolist(), strict=True)
        )
    return columns | {"tie": results.tie.tolist()}


def accuracies(results: Results, truth: Integers) -> dict[Policy, Accuracy]:
    known = np.flatnonzero(truth != ABSTAIN)
    results, truth = take_rows(results, known), truth[known]
    surprise = results.posterior - results.prior
    return {
        "majority": accuracy_of(results.majority, results.posterior, truth),
        "surprisingly_popular": accuracy_of(results.surprisingly_popular, surprise, truth),
    }


def accuracy_of(labels: Integers, scores: Floats, truth: Integers) -> Accuracy:
    """`scores` is (items, labels), and shows which labels were tied."""
    best = scores >= scores.max(axis=1, keepdims=True) - ROUNDING
    tied = best.sum(axis=1)
    shared = best[np.arange(len(truth)), truth] / tied
    return Accuracy(len(truth), int((labels == truth).sum()), int((tied > 1).sum()), float(shared.sum()))
