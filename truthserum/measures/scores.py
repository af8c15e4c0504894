"""Answers against true labels. Every command and the scorecard take their figures from here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures import statistics
from truthserum.measures.figures import Change, Comparison, Constant, Estimate, Scores
from truthserum.measures.objective import Objective

SMALLEST_PROBABILITY = 1e-6
"""Keeps the log loss finite where the true class was given no chance."""


@dataclass(frozen=True, kw_only=True)
class Truth:
    """What answers are measured against. Each figure comes with its 95% interval.

    Labels and answers are (rows,) positions in `classes`, where `len(classes)` stands for any other label.
    """

    labels: Integers
    classes: Sequence[str]
    objective: Objective = field(default_factory=Objective)
    groups: Integers | None = None  # the same number for rows that are not independent
    counts: Integers | None = None  # for a tally: how many independent rows each entry stands for
    weights: Floats | None = None  # for an uneven sample: how much each row counts, from 1 up

    def among(self, rows: Flags) -> "Truth":
        groups, counts = (None if part is None else part[rows] for part in (self.groups, self.counts))
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, labels=self.labels[rows], groups=groups, counts=counts, weights=weights)

    def count(self, rows: Flags) -> int:
        return int((rows if self.counts is None else self.counts[rows]).sum())

    @property
    def totals(self) -> Floats:
        """(rows,): how much each entry counts in all."""
        weights = np.ones(len(self.labels)) if self.weights is None else self.weights
        return weights if self.counts is None else weights * self.counts

    @property
    def support(self) -> Integers:
        """(classes + 1,): how many rows have each true label, by their weights."""
        return np.bincount(self.labels, self.totals, len(self.classes) + 1).round().astype(np.int64)

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would measure as well."""
        if self.weights is None:
            return float(self.totals.sum())
        return statistics.effective_rows(self.weights, self.counts)

    def rate(self, hits: Flags) -> Estimate:
        return statistics.rate(hits, self.groups, self.counts, self.weights)

    def rate_among(self, hits: Flags, rows: Flags) -> Estimate | None:
        """None if there are no such rows."""
        return self.among(rows).rate(hits[rows]) if rows.any() else None

    def accuracy(self, answers: Integers) -> Estimate:
        return self.rate(answers == self.labels)

    def precision(self, answers: Integers, label: int) -> Estimate | None:
        return self.rate_among(answers == self.labels, answers == label)

    def recall(self, answers: Integers, label: int) -> Estimate | None:
        return self.rate_among(answers == self.labels, self.labels == label)

    def losses(self, answers: Integers) -> Floats:
        return self.objective.loss_table(self.support, self.classes)[self.labels, answers]

    def score(self, answers: Integers) -> Estimate:
        """By the objective."""
        losses, support = self.losses(answers), self.support
        if self.objective.costs:
            return statistics.mean(losses, self.groups, self.counts, self.weights)
        if self.objective.name != "balanced":
            return self.accuracy(answers)
        # A balanced score is a mean of each class's own, whatever number of rows each happens to have.
        totals = np.bincount(self.labels, losses * self.totals)
        influence = (losses - totals[self.labels] / support[self.labels]) / support.sum()
        if self.weights is not None:
            influence *= self.weights
        value = 1 - totals.sum() / support.sum()
        return statistics.bounded(value, influence, self.groups, self.counts, self.weights)

    def best_constant(self) -> Constant:
        support = self.support
        means = (support @ self.objective.loss_table(support, self.classes) / support.sum())[:-1]
        # In balanced accuracy every class does as well, and the commonest is the one that people would try.
        best = np.lexsort((-support[:-1], means.round(12)))[0]
        return Constant(label=self.classes[best], score=self.objective.score_of(means[best]))

    def change(self, answers: Integers, baseline: Integers) -> Change:
        right, was_right = answers == self.labels, baseline == self.labels
        return Change(fixed=self.count(right & ~was_right), broken=self.count(was_right & ~right))

    def compare(self, answers: Integers, baseline: Integers) -> Comparison:
        """A paired test by the objective, which allows for no other tests."""
        assert self.counts is None
        saved = self.losses(baseline) - self.losses(answers)
        if self.weights is not None:
            saved *= self.weights / self.weights.mean()
        p_value = statistics.paired_p_value(saved, self.groups)
        return Comparison(
            **dict(self.change(answers, baseline)),
            overturned=self.count(answers != baseline),
            gain=statistics.gain(saved, self.groups),
            p_value=p_value,
            adjusted_p_value=p_value,
        )

    def scores(self, answers: Integers, probabilities: Floats | None = None) -> Scores:
        assert self.counts is None
        loss = None if probabilities is None else log_loss(self._of_true_class(probabilities), self.groups)
        return Scores(
            score=self.score(answers),
            accuracy=self.accuracy(answers),
            macro_f1=macro_f1(answers, self.labels, self.groups),
            log_loss=loss,
        )

    def _of_true_class(self, probabilities: Floats) -> Floats:
        known = self.labels < len(self.classes)
        return np.where(known, probabilities[np.arange(len(known)), self.labels * known], 0.0)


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
