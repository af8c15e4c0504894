"""Scores of some answers against true labels, each with its 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures import statistics
from truthserum.measures.figures import Estimate, Scores
from truthserum.measures.objective import Objective

SMALLEST_PROBABILITY = 1e-6
"""Keeps the log loss finite where the true class was given no chance."""


@dataclass(frozen=True, kw_only=True)
class Truth:
    """What answers are measured against. A label of `len(classes)` is one that is no class."""

    labels: Integers  # (rows,)
    classes: Sequence[str]
    objective: Objective
    groups: Integers | None  # (rows,)

    def among(self, rows: Flags) -> "Truth":
        return replace(
            self, labels=self.labels[rows], groups=None if self.groups is None else self.groups[rows]
        )

    def losses(self, answers: Integers) -> Floats:
        return self.objective.losses(answers, self.labels, self.classes)

    def rate(self, hits: Flags, rows: Flags) -> Estimate | None:
        """The share of hits among `rows`, if there are any."""
        return statistics.rate(hits[rows], self.among(rows).groups) if rows.any() else None

    def scores(self, answers: Integers, probabilities: Floats | None) -> Scores:
        labels, groups = self.labels, self.groups
        return Scores(
            score=objective_score(self.objective, self.losses(answers), labels, groups),
            accuracy=statistics.rate(answers == labels, groups),
            macro_f1=macro_f1(answers, labels, groups),
            log_loss=None if probabilities is None else log_loss(self._of_true_class(probabilities), groups),
        )

    def _of_true_class(self, probabilities: Floats) -> Floats:
        known = self.labels < len(self.classes)
        return np.where(known, probabilities[np.arange(len(known)), self.labels * known], 0.0)


def objective_score(
    objective: Objective, losses: Floats, labels: Integers, groups: Integers | None
) -> Estimate:
    """From `Objective.losses`."""
    if objective.costs:
        return statistics.mean(losses, groups)
    # A balanced score is a mean of each class's own, whatever number of rows each happens to have.
    strata = labels if objective.name == "balanced" else np.zeros_like(labels)
    expected = np.bincount(strata, losses)[strata] / np.bincount(strata)[strata]
    return statistics.bounded(1 - float(losses.mean()), (losses - expected) / len(losses), groups)


def macro_f1(answers: Integers, labels: Integers, groups: Integers | None = None) -> Estimate:
    """The mean F1 of the classes that occur among the labels or the answers, by the delta method."""
    size, right = max(answers.max(), labels.max()) + 1, answers == labels
    mentions = np.bincount(labels, minlength=size) + np.bincount(answers, minlength=size)
    classes, weight = np.count_nonzero(mentions), 1 / np.maximum(mentions, 1)
    f1 = 2 * np.bincount(labels[right], minlength=size) * weight
    influence = ((2 * right - f1[labels]) * weight[labels] - f1[answers] * weight[answers]) / classes
    return statistics.bounded(float(f1.sum() / classes), influence, groups)


def log_loss(of_true_class: Floats, groups: Integers | None = None) -> Estimate:
    """From the probability that each row's true class was given."""
    clipped = np.clip(of_true_class.astype(np.float64), SMALLEST_PROBABILITY, 1)
    return statistics.mean(np.abs(np.log(clipped)), groups)
