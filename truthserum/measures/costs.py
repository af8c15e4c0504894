"""The user's objective, checked against the classes and weighted for the labelled rows."""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import InputError
from truthserum.measures.objective import Cost, Objective, balancing_weights
from truthserum.parsing import listed, shown
from truthserum.parsing.words import is_numeral, key_of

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
    if asked.name == "distance":
        grades = dict(zip(classes, grades_of(classes).tolist(), strict=True))
        for true, decided in permutations(classes, 2):
            amount = abs(grades[true] - grades[decided])
            costs.setdefault((true, decided), Cost(true=true, decided=decided, amount=amount))
    weights = None
    if asked.name == "balanced":
        if not len(labels):
            raise InputError("--objective balanced weighs the classes by true labels, and there are none.")
        weights = balancing_weights(np.bincount(labels, minlength=len(classes))).tolist()
    return Objective(name=asked.name, costs=list(costs.values()), class_weights=weights)


def grades_of(classes: Sequence[str]) -> Floats:
    """The number that each class is."""
    if words := [label for label in classes if not is_numeral(key_of(label))]:
        raise InputError(f"--objective distance is for grades, and {shown(words[0])} is no number.")
    return np.array([float(key_of(label)) for label in classes])


def _class_of(label: str, finder: ClassFinder, classes: Sequence[str]) -> str:
    if (position := finder.position(label)) is None:
        raise InputError(f"A cost names {shown(label)}, which is none of the classes: {listed(classes)}.")
    return classes[position]
