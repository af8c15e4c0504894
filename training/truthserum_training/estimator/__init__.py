"""truthserum as a scikit-learn classifier."""

from truthserum_training.estimator.classifier import TruthSerumClassifier

__all__ = ["TruthSerumClassifier"]
