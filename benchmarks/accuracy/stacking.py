"""scikit-learn's StackingClassifier over the default panel. Its voters' answers also go to DESlib."""

from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from benchmarks.ours import Prepared
from truthserum_training.panel.members import Size, members
from truthserum_training.panel.voters import quietly_on_one_thread


class _KeepsItsInput(LogisticRegression):
    """The default final estimator, which here keeps the out-of-fold answers that it learns from."""

    def fit(self, X, y, sample_weight=None):
        self.out_of_fold_ = X
        return super().fit(X, y, sample_weight)


def stack(split: Prepared, for_deslib: Path) -> np.ndarray:
    """The test rows' probabilities, (rows, classes)."""
    labels = split.dataset.labels
    # Stacking breaks when a fold lacks a class, so a class of one row is given that row twice.
    rows = np.append(np.arange(len(labels)), np.flatnonzero(np.bincount(labels)[labels] == 1))
    features, test = split.dataset.encoded.features.astype(float), split.test.features.astype(float)
    panel = members("default", Size(*features.shape, len(split.classes)), seed=0)
    stacked = StackingClassifier(
        [(member.name, member.estimator) for member in panel],
        _KeepsItsInput(max_iter=1000),
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    with quietly_on_one_thread():
        answers = stacked.fit(features[rows], labels[rows]).transform(test)
    for_deslib.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(
        for_deslib,
        features=np.vstack([features[rows], test]),
        probabilities=_by_voter(
            np.vstack([stacked.final_estimator_.out_of_fold_, answers]), stacked.stack_method_
        ),
        training_labels=labels[rows],
        test_labels=split.test_labels,
    )
    return stacked.final_estimator_.predict_proba(answers)


def _by_voter(answers: np.ndarray, methods: list[str]) -> np.ndarray:
    """(voters, rows, classes). With two classes, stacking keeps only each voter's second column."""
    voters = []
    for part, method in zip(np.split(answers, len(methods), axis=1), methods, strict=True):
        scores = method == "decision_function"
        if part.shape[1] == 1:
            part = np.hstack([-part if scores else 1 - part, part])
        voters.append(softmax(part, axis=1) if scores else part)
    return np.array(voters)
