"""UCM: "Unlabeled Consensus Modeler" (section 3.2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules.definition import ByClass, Definition, GraphOutputs
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import Proposal, best_scoring

UNKNOWN = -1
"""The pseudo-label of a row in conflict."""


def in_conflict(count: Tally) -> Flags:
    """(rows,): whether fewer than 5/6 of the votes cast agree."""
    conflict: Flags = (6 * count.most < 5 * count.cast) | (count.cast == 0)
    return conflict


def pseudo_labels(count: Tally) -> Integers:
    """(rows,): the panel's consensus, or UNKNOWN."""
    return np.where(in_conflict(count), UNKNOWN, count.majority)


def neighbour_shares(distances: Floats, labels: Integers, classes: int) -> Floats:
    """(rows, classes + 1): a distance-weighted KNN's shares, with Unknown last.

    `distances` and `labels` are (rows, neighbours). Neighbours at distance zero share all the weight.
    """
    coincide = distances == 0
    inverse = 1 / np.where(coincide, 1, distances).astype(np.float64)
    weights = np.where(coincide.any(axis=1, keepdims=True), coincide, inverse)
    holds = labels[:, :, None] == np.array([*range(classes), UNKNOWN])
    shares: Floats = (weights[:, :, None] * holds).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return shares


def propose(count: Tally, shares: Floats) -> Proposal:
    """On a row in conflict, the class with the highest vote share plus neighbour share."""
    scores = count.posterior + shares[:, :-1] * in_conflict(count)[:, None]
    return best_scoring(scores, count.majority)


@dataclass(frozen=True)
class Neighbours:
    """The nearest reference rows, nearest first."""

    distances: Floats  # (rows, neighbours)
    labels: Integers  # (rows, neighbours): a class or UNKNOWN
    shares: Floats  # (rows, classes + 1), with Unknown last

    @classmethod
    def of(cls, distances: Floats, labels: Integers, classes: int) -> "Neighbours":
        return cls(distances, labels, neighbour_shares(distances, labels, classes))


@dataclass
class UcmAnswer:
    """On a `conflict`, `proposed` has the largest posterior plus neighbour share."""

    label: str
    proposed: str
    conflict: bool
    shares: dict[str, float]
    unknown: float


def _observe(count: Tally, graphs: GraphOutputs) -> Neighbours:
    classes = count.counts.shape[1]
    return Neighbours.of(graphs.panel["neighbour_distances"], graphs.panel["neighbour_labels"], classes)


def _details(count: Tally, neighbours: Neighbours, classes: tuple[str, ...]) -> list[Any]:
    shares = neighbours.shares
    return [in_conflict(count), ByClass(shares[:, :-1], classes), shares[:, -1]]


def _because(answer: UcmAnswer) -> str:
    return f"it holds {answer.shares[answer.label]:.0%} of the weight of the nearest reference rows"


DEFINITION = Definition(
    title="UCM",
    observe=_observe,
    propose=lambda count, neighbours: propose(count, neighbours.shares),
    evidence=lambda _count, neighbours: neighbours.shares[:, :-1],
    answer=UcmAnswer,
    details=_details,
    because=_because,
    recorded=lambda found: {"neighbour_distances": found.distances, "neighbour_labels": found.labels},
)
