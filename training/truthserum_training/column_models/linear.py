"""The two linear maps on top of a column's embedding: components for the panel, and a head that votes."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from truthserum.arrays import Floats, Integers
from truthserum_training.column_models.network import EMBEDDING_DIMENSIONS, EMBEDDING_VARIANCE

_NEVER_SEEN = -30.0


def principal_axes(centred: Floats) -> Floats:
    """(width, components): the panel gets only these, since its voters are made for few features."""
    axes = np.linalg.svd(centred, full_matrices=False)[2][:EMBEDDING_DIMENSIONS].T
    spread = max(float((centred @ axes).var(axis=0).sum()), 1e-6)
    stretched: Floats = axes * (EMBEDDING_VARIANCE / spread) ** 0.5
    return stretched


def fit_head(rows: Any, labels: Integers, classes: int, inverse_penalty: float) -> tuple[Floats, Floats]:
    """Weights and offsets of every class's logit. `rows` are dense or sparse, and of about unit length."""
    seen = np.unique(labels)
    weights, offsets = np.zeros((rows.shape[1], classes)), np.full(classes, _NEVER_SEEN)
    offsets[seen] = 0
    if len(seen) > 1:
        model = LogisticRegression(C=inverse_penalty, max_iter=300).fit(rows, labels)
        # For two classes scikit-learn scores the second alone.
        scored = seen[-len(model.coef_) :]
        weights[:, scored], offsets[scored] = model.coef_.T, model.intercept_
    return weights, offsets
