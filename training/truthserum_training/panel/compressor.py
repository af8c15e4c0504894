"""Scaling for the voters that measure distances or follow gradients."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from truthserum.arrays import Floats, Integers


class Compressor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Pulls in long tails with asinh and standardises again. Indicators keep their step of 1."""

    __module__ = "truthserum_training"  # for pickles, which must outlive the inner modules

    def fit(self, features: Floats, _labels: Integers | None = None) -> Self:
        typical = np.abs(features).mean(axis=0)
        self.gain_ = (0.5 / np.where(typical > 0, typical, 1)).astype(np.float32)
        bent = np.arcsinh(features * self.gain_)
        indicator = ((features == 0) | (features == 1)).all(axis=0)
        spread = np.where(indicator | (np.ptp(bent, axis=0) == 0), np.arcsinh(self.gain_), bent.std(axis=0))
        self.centre_ = bent.mean(axis=0).astype(np.float32)
        self.scale_ = (1 / spread).astype(np.float32)
        return self

    def transform(self, features: Floats) -> Floats:
        scaled: Floats = (np.arcsinh(features.astype(np.float32) * self.gain_) - self.centre_) * self.scale_
        return scaled
