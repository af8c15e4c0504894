"""Target encoding: what each level of some keys says of the label, as more features for the default panel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from truthserum.arrays import Floats, Integers
from truthserum.encoding.columns import LevelCoder
from truthserum.encoding.encoder import Encoder
from truthserum_training.panel.level_keys import choose_keys, may_be_codes, overlap, sums_by

_INNER_FOLDS = 8
_SWEEPS = 4
_FEW_CLASSES = 4
"""With more, the keys share one feature for each class."""

_PULL_ON_SHARES = 4


@dataclass(frozen=True)
class LevelColumn:
    """A column whose value is told by some features: their sum, each times its place counted from 1."""

    features: range

    def values(self, features: Floats) -> Floats:
        own = features[:, self.features.start : self.features.stop]
        values: Floats = own @ np.arange(1, len(self.features) + 1, dtype=np.float32)
        return values


def candidates_of(encoder: Encoder, features: Floats) -> list[LevelColumn]:
    """Numbers that may be codes, and categories by their indicators or their rank."""
    spans = [
        encoder.spans[column.name]
        for column in encoder.schema.columns
        if column.kind == "number" and may_be_codes(column, features[:, encoder.spans[column.name].start])
    ]
    for coder in encoder.coders:
        if isinstance(coder, LevelCoder):
            span = encoder.spans[coder.name]
            spans.append(slice(span.stop - 1, span.stop) if coder.ranked else span)
    return [LevelColumn(range(span.start, span.stop)) for span in spans]


@dataclass(frozen=True)
class LevelTable:
    """One key's tables. Each has a last row for a level that training did not see."""

    columns: Sequence[tuple[LevelColumn, Floats]]  # each with its values in order
    codes: Integers  # in order: the places of a level's values, as the digits of one number
    effects: Floats  # (levels + 1, scores): its part in a logistic regression on all the keys
    own: Floats  # (levels + 1, features): that, the classes' shares, and how common it is

    def rows(self, features: Floats) -> Integers:
        code = np.zeros(len(features), dtype=np.int64)
        for column, values in self.columns:
            code = code * (len(values) + 1) + _places(values, column.values(features))
        return _places(self.codes, code)


@dataclass(frozen=True)
class LevelEffects:
    lookups: Sequence[LevelTable] = ()

    def added_to(self, features: Floats) -> Floats:
        if not self.lookups:
            return features
        rows = [lookup.rows(features) for lookup in self.lookups]
        return np.hstack([features, _looked_up([(one.effects, one.own) for one in self.lookups], rows)])


def fit_level_effects(
    candidates: Sequence[LevelColumn],
    features: Floats,
    labels: Integers,
    *,
    classes: int,
    groups: Integers | None,
) -> tuple[LevelEffects, Floats]:
    """Also these rows' new features, each from tables that were made without it or its group.

    A level's own label would otherwise show in its features, and the voters would trust them blindly.
    """
    found = [np.unique(column.values(features), return_inverse=True) for column in candidates]
    truth = np.eye(classes)[:, labels]
    keys = choose_keys(features, [levels for _, levels in found], truth) if candidates and len(labels) else []
    if not keys:
        return LevelEffects(), features[:, :0]
    codes, levels = [], []
    for key in keys:
        code = np.zeros(len(labels), dtype=np.int64)
        for at in key.columns:
            code = code * (len(found[at][0]) + 1) + found[at][1]
        distinct, level = np.unique(code, return_inverse=True)
        codes.append(distinct)
        levels.append(level)
    pulls = [key.pull * (2 if classes == 2 else 1) for key in keys]
    inner = (np.arange(len(labels)) if groups is None else groups) % _INNER_FOLDS
    held_out = [np.flatnonzero(inner == fold) for fold in range(_INNER_FOLDS)]
    parts = [
        _looked_up(
            _tables(levels, pulls, truth, np.flatnonzero(inner != fold)), [level[rows] for level in levels]
        )
        for fold, rows in enumerate(held_out)
    ]
    tables = _tables(levels, pulls, truth, np.arange(len(labels)))
    lookups = [
        LevelTable([(candidates[at], found[at][0]) for at in key.columns], code, *table)
        for key, code, table in zip(keys, codes, tables, strict=True)
    ]
    return LevelEffects(lookups), np.concatenate(parts)[np.argsort(np.concatenate(held_out))]


def _tables(
    levels: Sequence[Integers], pulls: Sequence[float], truth: Floats, rows: Integers
) -> list[tuple[Floats, Floats]]:
    """Each key's `effects` and `own`, from these rows."""
    sizes, classes, share = [level.max() + 2 for level in levels], len(truth), len(rows) / truth.shape[1]
    levels, truth = [level[rows] for level in levels], truth[:, rows]
    prior = (truth.sum(axis=1, keepdims=True) + 1) / (len(rows) + classes)
    kept, tables = slice(1 if classes == 2 else 0, None), []
    for level, pull, size, effects in zip(
        levels, pulls, sizes, _backfit(levels, pulls, sizes, truth, prior), strict=True
    ):
        counts = np.bincount(level, minlength=size)
        shares = sums_by(level, truth - prior, size) / (counts + _PULL_ON_SHARES * pull)
        own = [
            np.log1p(counts / max(share, 1e-9))[None],
            *([effects[kept], shares[kept]] * (classes <= _FEW_CLASSES)),
        ]
        tables.append((effects[kept].T.astype(np.float32), np.vstack(own).T.astype(np.float32)))
    return tables


def _backfit(
    levels: Sequence[Integers], pulls: Sequence[float], sizes: Sequence[int], truth: Floats, prior: Floats
) -> list[Floats]:
    """A ridge logistic regression with a weight for each level, by Newton steps on one key at a time."""
    scores = np.log(prior) + np.zeros_like(truth)
    effects: list[Floats] = [np.zeros((len(truth), size)) for size in sizes]
    for _ in range(_SWEEPS):
        for level, pull, size, own in zip(levels, pulls, sizes, effects, strict=True):
            expected = softmax(scores, axis=0)
            curvature = overlap(len(truth)) * sums_by(level, expected * (1 - expected), size) + pull
            # Where a class is rare, a full step overshoots.
            step = ((sums_by(level, truth - expected, size) - pull * own) / curvature).clip(-2, 2)
            own += step
            scores += step[:, level]
    return effects


def _looked_up(tables: Sequence[tuple[Floats, Floats]], rows: Sequence[Integers]) -> Floats:
    total = np.sum([effects[row] for (effects, _), row in zip(tables, rows, strict=True)], axis=0)
    return np.hstack([total, *(own[row] for (_, own), row in zip(tables, rows, strict=True))])


def _places(known: Floats | Integers, values: Floats | Integers) -> Integers:
    """Each value's place among the `known`, or one past the last."""
    places = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[places] == values, places, len(known))
