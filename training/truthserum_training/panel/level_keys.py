"""Which columns, and pairs of columns, say something of the label through their very values.

A product code or a postcode has thousands of levels in no useful order, whether it is read as a category or
as a number. Trees cannot split on them all, and they are too many for a feature each. A measurement never has
levels, since the model would then depend on its last digit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from truthserum.arrays import Floats, Integers
from truthserum.encoding.number_levels import are_whole
from truthserum.encoding.schema import NumberColumn

_MANY_LEVELS = 64
_ENOUGH_ROWS_FOR_PAIRS = 5000
_MOST_ROWS = 40_000
_MOST_CELLS = 400_000
_MOST_COLUMNS = 24
_MOST_CANDIDATES = 40
_MOST_KEYS = 8
_CLEAR = 3.0
"""In standard errors."""

_FAVOUR_OF_SINGLES = 1.5
_FINER = 1.1
"""A pair with hardly more levels than one of its columns is that column again."""

_BINS = 16


@dataclass(frozen=True)
class Key:
    """One column or two, by place among the candidates, and how hard its levels' effects are held to 0."""

    columns: tuple[int, ...]
    pull: float


def may_be_codes(column: NumberColumn, features: Floats) -> bool:
    """Whole numbers with no unit, unless they are spread as measurements are."""
    values, counts = np.unique(features, return_counts=True)
    if column.unit or column.clock or not are_whole(column, values):
        return False
    # The feature of a blank is 0.
    return len(values) <= _MANY_LEVELS or not _are_measurements(counts[values != 0])


def _are_measurements(counts: Integers) -> bool:
    """From how often each value occurs, in their order.

    Neighbouring values of a measurement are equally common but for chance, and those at an end are rare.
    Codes differ in how common they are, or are all alike, or are numbered from the commonest.
    """
    dispersion = np.mean(np.diff(counts) ** 2 / (counts[1:] + counts[:-1]))  # 1 for Poisson counts
    repeats, tenth = counts - 1, len(counts) // 10
    thins_out = min(repeats[:tenth].mean(), repeats[-tenth:].mean()) < repeats.mean() / 2
    commonest_first = counts[: max(tenth // 10, 3)].mean() > 2 * counts.mean()
    return bool(dispersion < 2 and (repeats.mean() < 1 or thins_out) and not commonest_first)


def choose_keys(features: Floats, levels: Sequence[Integers], truth: Floats) -> list[Key]:
    """Greedily, by what a quick booster leaves unexplained. `truth` is (classes, rows), one-hot.

    `levels` has an array for each candidate column, which numbers its values in their order.
    """
    rows = slice(min(_MOST_ROWS, _MOST_CELLS // len(truth)))
    features, levels, truth = features[rows], [column[rows] for column in levels], truth[:, rows]
    many = [at for at, column in enumerate(levels) if _has_unordered_levels(column, truth)]
    if not many and len(features) < _ENOUGH_ROWS_FOR_PAIRS:
        return []
    repeated = [
        at for at, column in enumerate(levels) if 2 * len(np.unique(column)) < len(column) or at in many
    ]
    columns = sorted(repeated, key=lambda at: (at not in many, -levels[at].max()))[:_MOST_COLUMNS]
    ids: dict[tuple[int, ...], Integers] = {(at,): levels[at] for at in columns}
    for one, other in combinations(columns, 2):
        pairs = levels[one] * (levels[other].max() + 1) + levels[other]
        _, ids[one, other] = np.unique(pairs, return_inverse=True)
    keys = _greedily(ids, truth, _quick_scores(features, truth)) if ids else []
    # The greedy choice misses two kinds of key, so those are judged alone. A column whose effect another has
    # taken still adds to it on levels that the other has seldom seen. The effect of a pair with few rows in
    # each level hides in those of its columns.
    taken = {key.columns for key in keys}
    singles = [(at,) for at in columns if at in many and (at,) not in taken]
    chosen = [at for at in columns if at in many and (at,) in taken]
    finer = [
        pair
        for pair in combinations(chosen, 2)
        if pair not in taken and ids[pair].max() > _FINER * max(levels[at].max() for at in pair)
    ]
    base = np.broadcast_to(truth.mean(axis=1, keepdims=True), truth.shape)
    found = {own: _spread(ids[own], truth, base) for own in singles + finer}
    clear = sorted((pair for pair in finer if found[pair][0] > _CLEAR), key=lambda pair: -found[pair][0])
    return keys + [Key(own, 4 / found[own][1]) for own in singles[:_MOST_KEYS] + clear[:_MOST_KEYS]]


def _has_unordered_levels(levels: Integers, truth: Floats) -> bool:
    """Whether there are many, and their labels differ by more than their order explains."""
    if (np.bincount(levels) > 1).sum() <= _MANY_LEVELS:
        return False
    bins = np.searchsorted(np.quantile(levels, np.arange(1, _BINS) / _BINS), levels)
    by_bin = sums_by(bins, truth) / np.bincount(bins).clip(min=1)
    return _spread(levels, truth, by_bin[:, bins])[0] > 2 * _CLEAR


def _quick_scores(features: Floats, truth: Floats) -> Floats:
    booster = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.3,
        max_leaf_nodes=8,
        max_bins=32,
        l2_regularization=1,
        early_stopping=False,
    ).fit(features, truth.argmax(axis=0))
    probabilities = np.zeros_like(truth)
    probabilities[booster.classes_] = booster.predict_proba(features).T
    scores: Floats = np.log(probabilities + 1e-6)
    return scores


def _greedily(ids: dict[tuple[int, ...], Integers], truth: Floats, scores: Floats) -> list[Key]:
    keys, candidates = list[Key](), list(ids)
    while candidates and len(keys) < _MOST_KEYS:
        expected = softmax(scores, axis=0)
        found = {columns: _spread(ids[columns], truth, expected) for columns in candidates}
        clear = [columns for columns in candidates if found[columns][0] > _CLEAR]
        if not clear:
            break
        clear.sort(key=lambda columns: -found[columns][0] * (_FAVOUR_OF_SINGLES if len(columns) == 1 else 1))
        best, *candidates = clear[:_MOST_CANDIDATES]
        keys.append(Key(best, pull := 1 / found[best][1]))
        # Each row takes the effect that the other rows of its level show.
        level, errors, weights = ids[best], truth - expected, expected * (1 - expected)
        others = (sums_by(level, errors)[:, level] - errors) / (
            sums_by(level, weights)[:, level] - weights + pull
        )
        scores = scores + others / overlap(len(truth))
    return keys


def _spread(level: Integers, truth: Floats, expected: Floats) -> tuple[float, float]:
    """How clearly the errors within a level agree, in standard errors, and the variance of the effects."""
    errors, weights = truth - expected, expected * (1 - expected)
    squares, of_level = errors * errors, sums_by(level, weights)
    shrinkage = 1 / (of_level + 3)

    def over_pairs_of_rows(values: Floats, sums: Floats, scale: Floats) -> float:
        return float(((sums * sums - sums_by(level, values * values)) * scale).sum())

    agreement = over_pairs_of_rows(errors, sums_by(level, errors), shrinkage)
    chance = np.sqrt(
        2 * max(over_pairs_of_rows(squares, sums_by(level, squares), shrinkage * shrinkage), 1e-18)
    )
    return agreement / chance, max(
        agreement / max(over_pairs_of_rows(weights, of_level, shrinkage), 1e-9), 1e-3
    )


def sums_by(level: Integers, values: Floats, levels: int = 0) -> Floats:
    """(classes, levels), from `values` of (classes, rows)."""
    return np.stack([np.bincount(level, of_class, levels) for of_class in values])


def overlap(classes: int) -> float:
    """A step for every class at once moves the log-odds this many times as far as each intends."""
    return 2.0 if classes == 2 else 1.3
