"""All that the rest of truthserum needs to know of a rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Floats, Integers
from truthserum.rules.majority import Tally
from truthserum.rules.proposal import Proposal

Findings = TypeVar("Findings")
"""What a rule knows of some rows besides their votes: an array, or a dataclass of arrays."""

Answer = TypeVar("Answer")
"""Its part of a reply: a dataclass whose first fields are `label` and `proposed`."""


@dataclass(frozen=True)
class GraphOutputs:
    """Where a rule reads what its fitter exported."""

    panel: Mapping[str, NDArray[Any]]  # the panel graph's outputs
    run_own: Callable[[Mapping[str, NDArray[Any]]], NDArray[Any]]  # on these inputs and the features
    agreement: Floats  # (rows, jurors): the share that each of the last voters expects to agree, or NaN


@dataclass(frozen=True, kw_only=True)
class Definition(Generic[Findings, Answer]):
    title: str  # how a sentence starts that speaks of it
    observe: Callable[[Tally, GraphOutputs], Findings]
    propose: Callable[[Tally, Findings], Proposal]
    evidence: Callable[[Tally, Findings], Floats]  # (rows, classes): its term in the verdict
    answer: type[Answer]
    # The answer's later fields. Each is an array or a list with a value for each row, or a `ByClass`.
    details: Callable[[Tally, Findings, tuple[str, ...]], Sequence[Any]]
    because: Callable[[Answer], str]  # why it overturned the majority, as a clause
    # Arrays to keep in each record, by name, with a first axis of rows. Integers are classes, or -1.
    recorded: Callable[[Findings], Mapping[str, NDArray[Any]]] = lambda _findings: {}


def named(positions: Integers, classes: Sequence[str]) -> Any:
    """Lists of labels in the shape of `positions`, with None for -1: an abstention, nobody or Unknown."""
    names = [*classes, None]
    if positions.ndim == 1:
        return [names[position] for position in positions.tolist()]
    return np.array(names, dtype=object).take(positions).tolist()


@dataclass(frozen=True)
class ByClass:
    """A field of a reply that has a number for each class, under the class's name."""

    values: Floats  # (rows, classes)
    classes: tuple[str, ...]
