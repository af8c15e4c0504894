"""Scores, 95% intervals and tests. All have closed forms, so they are quick and need no seed."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import bdtr

from truthserum.arrays import Floats, Integers
from truthserum.bundles.figures import Estimate

SMALLEST_PROBABILITY = 1e-6
"""Keeps the log loss finite where the true class was given no chance."""

_Z = 1.959964


def share(hits: int, rows: int) -> Estimate:
    """A proportion, with Wilson's interval."""
    return _wilson(hits / rows, rows)


def macro_f1(answers: Integers, labels: Integers) -> Estimate:
    """The mean F1 of the classes that occur among the labels or the answers.

    The delta method gives its variance. The interval is Wilson's for a proportion with that variance,
    which stays inside [0, 1] and does not vanish when every answer is right.
    """
    rows, size = len(labels), max(answers.max(), labels.max()) + 1
    right = answers == labels
    mentions = np.bincount(labels, minlength=size) + np.bincount(answers, minlength=size)
    classes, weight = np.count_nonzero(mentions), 1 / np.maximum(mentions, 1)
    f1 = 2 * np.bincount(labels[right], minlength=size) * weight
    influence = ((2 * right - f1[labels]) * weight[labels] - f1[answers] * weight[answers]) / classes
    value, variance = float(f1.sum() / classes), float(np.square(influence).sum())
    spread = value * (1 - value)
    return _wilson(value, min(rows, spread / variance) if min(spread, variance) > 1e-15 else rows)


def log_loss(of_true_class: Floats) -> Estimate:
    """From the probability that each row's true class was given, with a normal interval."""
    losses = np.abs(np.log(np.clip(of_true_class.astype(np.float64), SMALLEST_PROBABILITY, 1)))
    value, reach = float(losses.mean()), _Z * float(losses.std()) / sqrt(max(len(losses) - 1, 1))
    return Estimate(value=value, low=max(value - reach, 0), high=value + reach)


def gain(fixed: int, broken: int, rows: int) -> Estimate:
    """A difference of accuracies on the same rows, with Bonett and Price's interval."""
    up, down, value = (fixed + 1) / (rows + 2), (broken + 1) / (rows + 2), (fixed - broken) / rows
    reach = _Z * sqrt((up + down - (up - down) ** 2) / (rows + 2))
    return Estimate(value=value, low=max(up - down - reach, -1), high=min(up - down + reach, 1))


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value: how often a fair coin splits the changed rows this unevenly."""
    return 1.0 if fixed == broken else min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raise p-values so that a threshold bounds the chance of any false claim among them."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(float(p_value), 1.0) for p_value in adjusted]


def _wilson(value: float, rows: float) -> Estimate:
    pull = _Z**2 / rows
    centre = (value + pull / 2) / (1 + pull)
    reach = sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return Estimate(
        value=value,
        low=float(np.clip(centre - reach, 0, value)),
        high=float(np.clip(centre + reach, value, 1)),
    )
