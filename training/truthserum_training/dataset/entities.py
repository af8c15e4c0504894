"""Finding the column that says which person or thing a row is about.

A voter that has learned one of a patient's visits can recognise the next, but fresh rows bring new patients.
A product code repeats too, and fresh rows do repeat it. So a column names entities only if its rows share
their label in a way that no other column explains, and something else shows that they belong together.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum_training.dataset.identifiers import named_as_case, named_as_person
from truthserum_training.dataset.levels import FEW_LEVELS
from truthserum_training.dataset.quick_model import MOST_ROWS, one_hot, residuals, side_by_side

_FEW_ROWS = 20
"""With more rows for each value, only their likeness tells entities from an ordinary category."""

_ALIKE, _SOMEWHAT_ALIKE = 0.5, 0.2
"""Correlations of the other columns between the rows of one value."""

_SLIGHT, _MODERATE, _STRONG = 0.1, 0.25, 0.4
"""Correlations of the label between those rows. The more else shows entities, the less is needed."""

_WORTH_HOLDING_OUT = 0.4
"""Recognising an entity must explain this share of the label's variance, times the correlation needed."""

_CLEAR = 4.0
"""In standard errors."""

_MOST_FITTED = 3
_FOLDS = 3
_NEIGHBOURS = 4


@dataclass(frozen=True)
class KeyColumn:
    """A column that may name entities."""

    name: str
    codes: Integers  # (rows,): equal for equal cells; for a `quantity`, in the order of the values
    personal: bool  # its name or its cells say that it names people
    quantity: bool = False  # a number or a date, whose size may say something too
    serial: bool = False  # a quantity that counts up as people are entered

    @classmethod
    def of_names(cls, name: str, codes: Integers, *, personal: bool) -> "KeyColumn":
        return cls(name, codes, personal or named_as_person(name))

    @classmethod
    def of_quantity(cls, name: str, numbers: Floats) -> "KeyColumn":
        distinct, codes = np.unique(numbers, return_inverse=True)
        steps = np.diff(distinct)
        serial = len(steps) > 0 and steps.max() < 1.5 * steps.min() and _is_arranged(codes)
        return cls(name, codes, named_as_person(name), quantity=not named_as_case(name), serial=serial)


@dataclass(frozen=True)
class Entities:
    name: str
    groups: Integers  # (rows,)
    is_identifier: bool  # then it can teach a voter nothing about fresh rows


@dataclass(frozen=True)
class _Suspect:
    entities: Entities
    rows: Integers  # a sample of whole groups
    needed: float
    strength: float


def find_entities(
    keys: Iterable[KeyColumn], blocks: Mapping[str, Floats], labels: Integers, rows: Integers
) -> Entities | None:
    """`blocks` has each column's features, and `rows` are those that copy no other."""
    suspects = [found for key in keys if (found := _screen(key, blocks, labels, rows))]
    suspects.sort(key=lambda one: (not one.entities.is_identifier, -one.strength))
    return next((one.entities for one in suspects[:_MOST_FITTED] if _confirm(one, blocks, labels)), None)


def _screen(
    key: KeyColumn, blocks: Mapping[str, Floats], labels: Integers, rows: Integers
) -> _Suspect | None:
    """The checks that need no model, which nearly all columns of an ordinary table fail."""
    # A value that fills much of the table, such as a blank's median or 'unknown', names no entity.
    repeats = np.bincount(key.codes)[key.codes]
    too_common = repeats > max(len(labels) / FEW_LEVELS, _FEW_ROWS)
    groups = np.where(too_common, key.codes.max() + 1 + np.arange(len(labels)), key.codes)
    if np.count_nonzero(np.bincount(groups[rows]) > 1) <= FEW_LEVELS:
        return None
    sample = _whole_groups(rows, groups[rows])
    own, truth = groups[sample], one_hot(labels[sample])
    # What changes smoothly with a measurement is shared by its neighbouring values too.
    everywhere = np.zeros_like(own)
    nearby = np.unique(own, return_inverse=True)[1] // _NEIGHBOURS if key.quantity else everywhere
    errors = _centred(truth, everywhere if key.serial else nearby)
    if not (strength := _shared_variance(errors, own, truth, _SLIGHT if key.personal else _MODERATE)):
        return None
    others = [block[sample] for name, block in blocks.items() if name != key.name]
    correlations = [
        _correlation(_centred(block, nearby), own) for block in others if np.ptp(block, axis=0).any()
    ]
    likeness = sum(correlations) / max(len(correlations), 1)
    small, arranged = np.median(repeats[rows]) <= _FEW_ROWS, _is_arranged(key.codes)
    if small and key.personal and arranged:
        needed = _SLIGHT
    elif likeness >= _ALIKE and (small or arranged or not key.quantity):
        needed = _MODERATE
    elif small and (key.personal or arranged or likeness >= _SOMEWHAT_ALIKE):
        needed = _STRONG
    else:
        return None
    is_identifier = not key.quantity or (key.serial and likeness >= _ALIKE)
    return _Suspect(Entities(key.name, groups, is_identifier), sample, needed, strength)


def _confirm(suspect: _Suspect, blocks: Mapping[str, Floats], labels: Integers) -> bool:
    """Whether the rows of a group still err together under a model that has seen none of them."""
    entities, rows = suspect.entities, suspect.rows
    kept = (block for name, block in blocks.items() if name != entities.name or not entities.is_identifier)
    features, truth, groups = side_by_side(kept, rows), one_hot(labels[rows]), entities.groups[rows]
    folds, errors = np.unique(groups, return_inverse=True)[1] % _FOLDS, np.empty_like(truth)
    for fold in range(_FOLDS):
        errors[folds == fold] = residuals(
            features, truth, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        )
    return bool(_shared_variance(errors, groups, truth, suspect.needed))


def _is_arranged(codes: Integers) -> bool:
    """Whether each value's rows stand together, or are more even in number than random draws would be."""
    sizes = np.bincount(codes)
    sizes = sizes[sizes > 0]
    interruptions = np.count_nonzero(np.diff(codes)) + 1 - len(sizes)
    return bool(interruptions <= 0.1 * (len(codes) - len(sizes)) or sizes.var() < 0.6 * (sizes.mean() - 1))


def _whole_groups(rows: Integers, groups: Integers) -> Integers:
    """At most MOST_ROWS of the rows: those of random groups, thinned evenly if the groups are large."""
    if len(rows) <= MOST_ROWS:
        return rows
    random, sizes = np.random.default_rng(0), np.bincount(groups)
    share = max(MOST_ROWS / len(rows), _FEW_ROWS / np.median(sizes[groups]))
    thinned = np.flatnonzero(random.random(len(rows)) < share)
    return rows[thinned[np.argsort(random.random(len(sizes))[groups[thinned]])[:MOST_ROWS]]]


def _shared_variance(errors: Floats, groups: Integers, truth: Floats, correlation: float) -> float:
    """The share of the label's variance that lies in errors which a group's rows have in common.

    0 unless that is clear, is worth holding the groups out for, and comes with this `correlation`.
    """
    squares = np.square(errors).sum(axis=1, keepdims=True)
    shared = _over_pairs(errors, groups, 1)
    by_chance = np.sqrt(2 * max(_over_pairs(squares, groups, 2), 0))
    share = shared / max(truth.var(axis=0).sum() * len(truth), 1e-9)
    clear = shared > _CLEAR * by_chance and share >= _WORTH_HOLDING_OUT * correlation
    return share if clear and _correlation(errors, groups) >= correlation else 0


def _centred(values: Floats, bins: Integers) -> Floats:
    sums, sizes = _sums_by(bins, values)
    centred: Floats = values - (sums / sizes[:, None])[bins]
    return centred


def _correlation(centred: Floats, groups: Integers) -> float:
    """Between two rows of one group: the intraclass correlation."""
    accompanied = np.bincount(groups)[groups] > 1
    return _over_pairs(centred, groups, 1) / max(float(np.square(centred[accompanied]).sum()), 1e-9)


def _over_pairs(values: Floats, groups: Integers, power: int) -> float:
    """The sum of each row's products with the others of its group, over their number to this `power`."""
    groups = np.unique(groups, return_inverse=True)[1]
    (sums, sizes), (squares, _) = _sums_by(groups, values), _sums_by(groups, np.square(values))
    return float((np.square(sums) - squares).sum(axis=1) @ (1 / np.maximum(sizes - 1, 1) ** power))


def _sums_by(groups: Integers, values: Floats) -> tuple[Floats, Integers]:
    """(groups, columns), and each group's size."""
    sums = np.column_stack([np.bincount(groups, column) for column in values.T]).astype(np.float64)
    return sums, np.bincount(groups)
