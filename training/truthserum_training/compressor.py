"""Scaling for the voters that measure distances or follow gradients."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import ExtraTreesClassifier

from truthserum.arrays import Floats, Integers

_RELEVANCE_ROWS = 5000
_LEAST_VARIANCE = 0.05
"""Keeps a rare category from being stretched without bound."""


class Compressor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Pulls in long tails with asinh and standardises again; indicators keep their unit step.

    With `by_relevance`, features are stretched by their importance to a small forest, so that
    noise columns do not swamp a distance.
    """

    def __init__(self, *, by_relevance: bool = False, random_state: int = 0) -> None:
        self.by_relevance = by_relevance
        self.random_state = random_state

    def fit(self, features: Floats, labels: Integers) -> Self:
        typical = np.abs(features).mean(axis=0)
        self.gain_ = (0.5 / np.where(typical > 0, typical, 1)).astype(np.float32)
        bent = np.arcsinh(features * self.gain_)
        indicator = ((features == 0) | (features == 1)).all(axis=0)
        spread = np.where(indicator | (np.ptp(bent, axis=0) == 0), np.arcsinh(self.gain_), bent.std(axis=0))
        stretch = self._stretch(features, labels, (bent / spread).var(axis=0)) if self.by_relevance else 1
        self.centre_ = bent.mean(axis=0).astype(np.float32)
        self.scale_ = (stretch / spread).astype(np.float32)
        return self

    def transform(self, features: Floats) -> Floats:
        compressed: Floats = (
            np.arcsinh(features.astype(np.float32) * self.gain_) - self.centre_
        ) * self.scale_
        return compressed

    def _stretch(self, features: Floats, labels: Integers, variance: Floats) -> Floats:
        """A factor for each feature that leaves the total variance as it was."""
        forest = ExtraTreesClassifier(
            30, max_features=0.3, min_samples_leaf=2, random_state=self.random_state
        )
        importance = forest.fit(features[:_RELEVANCE_ROWS], labels[:_RELEVANCE_ROWS]).feature_importances_
        weight = importance / np.maximum(variance, _LEAST_VARIANCE)
        total = weight @ variance
        stretch: Floats = np.sqrt(weight * variance.sum() / total) if total > 0 else np.ones_like(variance)
        return stretch
