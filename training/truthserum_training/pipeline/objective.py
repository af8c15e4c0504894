"""The user's objective, checked against the classes and weighted for the training rows."""

import math
from collections.abc import Sequence

import numpy as np

from truthserum.arrays import Integers
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import InputError
from truthserum.measures.objective import Cost, Objective, balancing_weights
from truthserum.parsing import listed, shown

_LARGEST_COST = 1e12


def objective_for(asked: Objective, classes: Sequence[str], labels: Integers) -> Objective:
    """With each cost's classes spelt as the model spells them. Raises InputError."""
    finder, costs = ClassFinder(classes), dict[tuple[str, str], Cost]()
    for cost in asked.costs:
        true, decided = (_class_of(label, finder, classes) for label in (cost.true, cost.decided))
        of_what = f"of deciding {shown(decided)} for a row that is {shown(true)}"
        if not (math.isfinite(cost.amount) and 0 <= cost.amount <= _LARGEST_COST):
            raise InputError(
                f"The cost {of_what} is {cost.amount:g}: "
                f"a cost cannot be negative, or over {_LARGEST_COST:g}."
            )
        first = costs.setdefault((true, decided), Cost(true=true, decided=decided, amount=cost.amount))
        if first.amount != cost.amount:
            raise InputError(f"The cost {of_what} is given twice, with different amounts.")
    weights = None
    if asked.name == "balanced":
        if not len(labels):
            raise InputError("--objective balanced weighs the classes by their true labels: pass --target.")
        weights = balancing_weights(np.bincount(labels, minlength=len(classes))).tolist()
    return Objective(name=asked.name, costs=list(costs.values()), class_weights=weights)


def _class_of(label: str, finder: ClassFinder, classes: Sequence[str]) -> str:
    if (position := finder.position(label)) is None:
        raise InputError(f"A cost names {shown(label)}, which is none of the classes: {listed(classes)}.")
    return classes[position]
