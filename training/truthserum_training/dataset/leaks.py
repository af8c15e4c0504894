"""Columns that give the target away."""

import shlex

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.encoding.encoder import Encoder
from truthserum.parsing import shown

_MOST_ROWS = 5_000
_FEWEST_ROWS = 20
_ERRORS_LEFT = 0.01


def leak_notices(
    encoder: Encoder, features: Floats, labels: Integers, groups: Integers | None = None
) -> list[str]:
    """Name each column that alone mends nearly all the errors of always guessing the largest class."""
    rows = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
    features, labels = features[rows], labels[rows]
    # Any column seems to know the label of a case that it has seen before, so copies and groups count once.
    cases = features if groups is None else groups[rows]
    if len(rows) and len(once := np.sort(np.unique(cases, axis=0, return_index=True)[1])) >= _FEWEST_ROWS:
        features, labels = features[once], labels[once]
    if len(labels) < _FEWEST_ROWS:
        return []
    counts = np.bincount(labels)
    baseline = len(labels) - counts.max()
    leaking = []
    for name, span in encoder.spans.items():
        block, numeric = features[:, span], encoder.features[span.start].numeric
        values = block[:, 0] if numeric else block @ np.arange(1, block.shape[1] + 1)
        errors = _errors_by_value(values, labels)
        if numeric:
            errors = min(errors, _errors_by_order(values, labels, int(np.count_nonzero(counts))))
        if errors <= _ERRORS_LEFT * baseline and baseline >= 5:
            leaking.append(name)
    notices = [
        f"Column {shown(name)} alone gives the target away. If it is not known when a decision is needed, "
        f"pass --ignore {shlex.quote(name)}."
        for name in leaking[:5]
    ]
    return notices + [f"{len(leaking) - 5} more columns give the target away."] * (len(leaking) > 5)


def _errors_by_value(values: Floats, labels: Integers) -> int:
    """Guess each value's most common label. A value seen once counts as an error."""
    _, groups = np.unique(values, return_inverse=True)
    counts = np.zeros((groups.max() + 1, labels.max() + 1), dtype=np.int64)
    np.add.at(counts, (groups, labels), 1)
    best = counts.max(axis=1)
    return int(len(labels) - best[best > 1].sum())


def _errors_by_order(values: Floats, labels: Integers, classes: int) -> int:
    """How many more times the label changes along the column than it must. Ties lie in random order."""
    return int(np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")]))) - (classes - 1)
