"""What fitting and export must both know of a scikit-learn estimator's family."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from truthserum.arrays import Floats, Integers

SVMS = (SVC, NuSVC)


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def through_steps(estimator: Any, rows: Any) -> Any:
    """The rows as the final step gets them."""
    while isinstance(estimator, Pipeline):
        rows = estimator[:-1].transform(rows) if len(estimator) > 1 else rows
        estimator = estimator[-1]
    return rows


def has_probabilities(estimator: Any) -> bool:
    """An SVM's own probabilities can contradict its vote, so it counts as having scores only."""
    return hasattr(estimator, "predict_proba") and not isinstance(final_step(estimator), SVMS)


def gives_scores(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def duels(classes: int) -> tuple[Integers, Floats]:
    """For each class and opponent, (classes, classes - 1): libsvm's pair, and the class's sign in it."""
    pair = np.zeros((classes, classes), dtype=np.int64)
    pair[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    own, other = np.nonzero(~np.eye(classes, dtype=bool))
    return (pair + pair.T)[own, other].reshape(classes, -1), np.sign(other - own).astype(np.float32).reshape(
        classes, -1
    )
