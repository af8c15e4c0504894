"""A small forest that stands in for the panel while a table is checked."""

from collections.abc import Iterable

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from truthserum.arrays import Floats, Integers

MOST_ROWS = 3000

_TRIED_FEATURES = 12
_MOST_CLASSES = 16


def side_by_side(blocks: Iterable[Floats], rows: Integers) -> Floats:
    """(rows, features). The first feature is constant, so that there is one even with no blocks."""
    return np.hstack([np.zeros((len(rows), 1), dtype=np.float32), *(block[rows] for block in blocks)])


def one_hot(labels: Integers) -> Floats:
    """(rows, classes). Many classes share a few columns, which is quicker and shows the same."""
    return np.eye(min(labels.max() + 1, _MOST_CLASSES))[labels % _MOST_CLASSES]


def residuals(features: Floats, truth: Floats, training: Integers, held_out: Integers) -> Floats:
    """(held-out rows, classes): what the forest gets wrong of the one-hot `truth`."""
    tried = min(_TRIED_FEATURES, features.shape[1])
    forest = ExtraTreesRegressor(20, max_features=tried, min_samples_leaf=3, random_state=0)
    errors: Floats = truth[held_out] - forest.fit(features[training], truth[training]).predict(
        features[held_out]
    )
    return errors
