"""Fitting one voter, and asking it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from truthserum.arrays import Floats, Integers, in_chunks, join_rows, rows_at_once
from truthserum.rules.verdict import softmax
from truthserum_training.panel.families import SVMS, duels, final_step, has_probabilities, through_steps
from truthserum_training.panel.folds import sample_rows
from truthserum_training.panel.members import Member

_THREAD_POOLS = ThreadpoolController()
_ROWS_AT_ONCE = 4096
_SCALE_BOUNDS = (1e-3, 50.0)
_HARMLESS_WARNINGS = (
    "Got `batch_size` less than 1 or larger",
    "The number of unique classes is greater",
    "X does not have valid feature names, but LGBM",  # LightGBM makes names up for an array
)


@dataclass(frozen=True)
class Opinion:
    """A voter's answers. `scores` are probabilities if it has them, and else -inf for a class unseen."""

    votes: Integers  # (rows,)
    scores: Floats  # (rows, classes)


@dataclass(frozen=True)
class Voter:
    """A fitted member. One that saw a single class, or no varying feature, has no estimator."""

    member: Member
    estimator: Any | None
    seen: Integers  # the classes among its training labels
    classes: int
    rows: int
    scale: float = 1.0  # turns scores into logits, for a voter that has no probabilities

    @property
    def needs_scale(self) -> bool:
        return not has_probabilities(self.member.estimator)

    @property
    def rows_at_once(self) -> int:
        is_svm = isinstance(final_step(self.estimator), SVMS)
        return rows_at_once(_ROWS_AT_ONCE, self.classes) if is_svm else _ROWS_AT_ONCE

    def opinion(self, features: Floats) -> Opinion:
        chunks = in_chunks(max(len(features), 1), self.rows_at_once)
        with quietly_on_one_thread():
            return join_rows([self._opinion(features[chunk].astype(np.float64)) for chunk in chunks])

    def probabilities(self, opinion: Opinion) -> Floats:
        return softmax(self.scale * opinion.scores) if self.needs_scale else opinion.scores

    def scaled_on(self, held_out: Floats, labels: Integers) -> "Voter":
        """This voter with the scale under which its held-out scores best predict the labels."""
        if not self.needs_scale:
            return self

        def loss(log_scale: float) -> float:
            right = softmax(np.exp(log_scale) * held_out)[np.arange(len(labels)), labels]
            # The square keeps the scale finite where every held-out score is right.
            return float(0.1 * log_scale**2 - np.log(right + 1e-4).sum())

        best = minimize_scalar(loss, bounds=np.log(_SCALE_BOUNDS), options={"xatol": 0.01})
        return replace(self, scale=float(np.exp(best.x)))

    def _opinion(self, features: Floats) -> Opinion:
        scores = np.full((len(features), self.classes), -np.inf if self.needs_scale else 0.0)
        if self.estimator is None or not len(features):
            scores[:, self.seen] = 1 / len(self.seen)
            return Opinion(np.full(len(features), self.seen[0]), scores)
        scores[:, self.seen], ranking = _scores(self.estimator, features)
        return Opinion(self.seen[ranking.argmax(axis=1)], scores)


@contextmanager
def quietly_on_one_thread() -> Iterator[None]:
    """Sums split over threads round differently, and one seed must give one model on any machine.

    Warnings of slow convergence and of small tables are dropped: held-out figures say what a voter is worth.
    """
    with _THREAD_POOLS.limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for message in _HARMLESS_WARNINGS:
            warnings.filterwarnings("ignore", message, UserWarning)
        yield


def fit_voter(member: Member, features: Floats, labels: Integers, *, classes: int, seed: int) -> Voter:
    """Fit a member on these rows, with its label noise and its bound on rows."""
    random = np.random.default_rng([seed, crc32(member.name.encode())])
    rows = sample_rows(labels, member.most_rows, random)
    features, labels = features[rows], flip_labels(labels[rows], member.label_noise, classes, random)
    seen = np.unique(labels)
    if len(seen) == 1 or not np.ptp(features, axis=0).any():
        return Voter(member, None, np.bincount(labels).argmax(axis=0, keepdims=True), classes, len(rows))
    estimator = clone(member.estimator)
    with quietly_on_one_thread():
        # XGBoost takes only classes that count from 0, with none left out.
        estimator.fit(features.astype(np.float64), np.searchsorted(seen, labels))
    return Voter(member, estimator, seen, classes, len(rows))


def flip_labels(labels: Integers, chance: float, classes: int, random: np.random.Generator) -> Integers:
    """Each label, with this chance, becomes one of the other classes."""
    shift = random.integers(1, classes, len(labels)) * (random.random(len(labels)) < chance)
    return (labels + shift) % classes


def _scores(estimator: Any, features: Floats) -> tuple[Floats, Floats]:
    """Scores for the classes seen, and a ranking whose largest is the vote: what the graph computes."""
    if has_probabilities(estimator):
        probabilities = estimator.predict_proba(features)
        return probabilities, probabilities
    if isinstance(svm := final_step(estimator), SVMS) and len(svm.classes_) > 2:
        pair, sign = duels(len(svm.classes_))
        by_pair = copy(svm).set_params(decision_function_shape="ovo")
        margins = by_pair.decision_function(through_steps(estimator, features))[:, pair] * sign
        total = margins.sum(axis=2) * svm.break_ties
        return margins.min(axis=2), (margins > 0).sum(axis=2) + total / (3 * (np.abs(total) + 1))
    decision = estimator.decision_function(features)
    scores = decision[:, None] * [-1, 1] if decision.ndim == 1 else decision
    return scores, scores
