"""What fitting and export must both know of a scikit-learn estimator's family."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from truthserum.arrays import Floats, Integers

SVMS = (SVC, NuSVC)


def split_steps(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers that a row goes through, and the classifier that then gets it, unwrapped."""
    if isinstance(estimator, FrozenEstimator):
        return split_steps(estimator.estimator)
    if isinstance(estimator, BaseSearchCV):
        return split_steps(getattr(estimator, "best_estimator_", estimator.estimator))
    if not isinstance(estimator, Pipeline):
        return [], estimator
    own = [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
    inner, last = split_steps(estimator[-1])
    return own + inner, last


def final_step(estimator: Any) -> Any:
    return split_steps(estimator)[1]


def through_steps(estimator: Any, rows: Any) -> Any:
    """The rows as the final step gets them."""
    for step in split_steps(estimator)[0]:
        rows = step.transform(rows)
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
