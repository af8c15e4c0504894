"""Signs that a voter which was fitted elsewhere has learned the training rows.

Being right is no sign, since an honest model may have had far more rows. What gives a model away is that it
knows these rows' labels better than it knows their surroundings. docs/own-models.md says what is missed.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from truthserum.arrays import Floats, Integers
from truthserum_training.panel.folds import Split
from truthserum_training.panel.members import Member
from truthserum_training.panel.voters import fit_voter

_REFERENCE_ROWS = 3000
_NEIGHBOURS = 4
"""With the row itself, that is scikit-learn's default of 5."""

_FEWEST_VALUES = 11
_NUDGE = 0.3
"""Of the usual distance between neighbouring rows."""

_CLEAR = 20
"""A share of the squared error, times the rows, is about a chi-squared statistic."""

_ROUNDING = 1e-6
_FEWEST_ROWS_OF_A_PART = 100
_FEWEST_ERRORS = 20
_FLAWLESS = 1 / 50
"""Of the errors of the best reference."""

_MOST_FROM_LEANING = 0.08
_MOST_LOST_BY_NUDGING = 0.35
"""Both are shares of a squared error, set above what nearly all honest models reached on 16 tables."""


def reference_answers(
    features: Floats, labels: Integers, splits: Sequence[Split], classes: int
) -> list[Floats]:
    """What a few quick models say of each split's held-out rows, after learning from its other rows."""
    neighbours = min(_NEIGHBOURS, *(len(training) for training, _ in splits))
    estimators = [
        RandomForestClassifier(40, min_samples_leaf=2, random_state=0),
        LogisticRegression(),
        KNeighborsClassifier(neighbours),
    ]
    answers = []
    for member in (Member("reference", estimator, most_rows=_REFERENCE_ROWS) for estimator in estimators):
        parts = []
        for training, held_out in splits:
            voter = fit_voter(member, features[training], labels[training], classes=classes, seed=0)
            parts.append(voter.opinion(features[held_out]).scores)
        answers.append(np.concatenate(parts))
    return answers


def measurements(numbers: Floats) -> list[int]:
    """The columns that have enough different values for a small step among them."""
    return [at for at, column in enumerate(numbers.T) if len(np.unique(column)) >= _FEWEST_VALUES]


def nudged(numbers: Floats, columns: Sequence[int], rows: int, random: np.random.Generator) -> Floats:
    """Each number of these `columns` becomes one that is near it in rank, so each is still a real value.

    The `numbers` may be a sample of a table of more `rows`.
    """
    moved = numbers.copy()
    for at in columns:
        known = random.permutation(np.flatnonzero(~np.isnan(numbers[:, at])))
        order, last = known[np.argsort(numbers[known, at], kind="stable")], len(known) - 1
        reach = _NUDGE * len(known) * rows ** (-1 / len(columns))
        ranks = np.arange(len(known)) + random.normal(0, reach, len(known)).round().astype(int)
        # A rank beyond either end is reflected.
        moved[order, at] = numbers[order[np.abs(last - np.abs(last - np.abs(ranks))).clip(max=last)], at]
    return moved


def sign_of_seen_rows(
    answers: Floats, nearby: Floats | None, references: Sequence[Floats], labels: Integers, places: Integers
) -> str | None:
    """The evidence in words, if there is any. Each array is (rows, classes), of probabilities.

    `nearby` is the voter's mean answer to nudged copies of each row, for a voter that can be asked.
    `places`, (rows,), has the rows' order in the table.
    """
    # A table often starts or ends with the rows of an older model. Ranks are by class, in case it is sorted.
    ranks = np.empty(len(labels))
    for own in (labels == label for label in np.unique(labels)):
        ranks[own] = places[own].argsort().argsort() / own.sum()
    parts = {
        "": ranks >= 0,
        ", in the table's first third": ranks < 1 / 3,
        ", in the table's last third": ranks >= 2 / 3,
    }
    for where, part in parts.items():
        if where and part.sum() < _FEWEST_ROWS_OF_A_PART:
            continue
        of_part = [one[part] for one in references]
        if sign := _sign(answers[part], None if nearby is None else nearby[part], of_part, labels[part]):
            return f"{sign}{where}"
    return None


def _sign(
    answers: Floats, nearby: Floats | None, references: Sequence[Floats], labels: Integers
) -> str | None:
    errors, *of_references = ((one.argmax(axis=1) != labels).sum() for one in (answers, *references))
    if min(of_references) >= _FEWEST_ERRORS and errors <= _FLAWLESS * min(of_references):
        return "it is almost never wrong on them"
    without, with_voter = _error(labels, references), _error(labels, [answers, *references])
    if len(labels) * (without - with_voter) <= _CLEAR * without:
        return None
    # A model that has learned a row answers what it would have held out, plus a pull towards the label. So
    # its answer less a held-out one is a better guess than any blend of the two.
    saved = with_voter - _error(labels, [answers], any_sign=references)
    if saved > max(_MOST_FROM_LEANING, _CLEAR / len(labels)) * with_voter + _ROUNDING:
        return "its answers lean towards their labels as those of a model that was fitted on them do"
    if nearby is not None:
        lost = _error(labels, [nearby, *references]) - with_voter
        if lost > _MOST_LOST_BY_NUDGING * without:
            return "it knows their labels much less well once their numbers are moved a little"
    return None


def _error(labels: Integers, answers: Sequence[Floats], any_sign: Sequence[Floats] = ()) -> float:
    """The squared error of the best blend. Only those of `any_sign` may have a negative weight."""
    truth = np.eye(answers[0].shape[1])[labels]
    target, *terms = ((one - one.mean(axis=0)).ravel() for one in (truth, *answers, *any_sign))
    lowest = [0] * len(answers) + [-np.inf] * len(any_sign)
    return float(lsq_linear(np.column_stack(terms), target, (lowest, np.inf), method="bvls").cost)
