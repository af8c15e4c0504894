"""What is recorded beside a decision, so that it can be explained without its bundle."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.decisions.batch import Decisions
from truthserum.decisions.reply import named
from truthserum.rules import Rule
from truthserum.rules.guard import Guard

_DECIMALS = 10
"""Finer than the graphs compute, and it keeps records short."""


@dataclass
class Grounds:
    """The evidence behind one decision, in parallel lists: it is written far more often than read."""

    voters: Sequence[str]
    votes: list[str | None]
    beliefs: list[float | None]
    guards: Mapping[Rule, Guard]
    margins: list[float]  # in the order of `guards`
    strengths: list[float]
    against: str | None
    contributions: list[float] | None  # voters, then RULES, then the bias
    neighbour_distances: list[float] | None
    neighbour_labels: list[str | None] | None


def grounds_of(
    decisions: Decisions,
    classes: Sequence[str],
    *,
    voters: Iterable[Sequence[str]],
    guards: Mapping[Rule, Guard],
) -> list[Grounds]:
    """The grounds of each row. `voters` gives the voters' names for each row in turn."""
    evidence, verdict, neighbours = decisions.evidence, decisions.verdict, decisions.evidence.neighbours
    rulings = [decisions.rulings[rule] for rule in guards]
    return list(
        map(
            Grounds,
            voters,
            named(evidence.count.votes, classes),
            _with_none_for_nan(evidence.beliefs.agreement.round(_DECIMALS)),
            repeat(guards),
            np.array([ruling.margin for ruling in rulings]).T.tolist(),
            np.array([ruling.strength for ruling in rulings]).T.tolist(),
            repeat(None) if verdict is None else named(verdict.against, classes),
            repeat(None) if verdict is None else verdict.contributions.round(_DECIMALS).tolist(),
            repeat(None)
            if neighbours is None
            else neighbours.distances.astype(float).round(_DECIMALS).tolist(),
            repeat(None) if neighbours is None else named(neighbours.labels, classes),
        )
    )


def _with_none_for_nan(values: Floats) -> Any:
    missing = np.isnan(values)
    return (np.where(missing, np.array(None), values) if missing.any() else values).tolist()
