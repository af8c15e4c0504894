"""The log loss, and limited-memory BFGS. The core cannot import SciPy's, since serving must not."""

from collections.abc import Callable

import numpy as np

from truthserum.arrays import Floats
from truthserum.rules.verdict import softmax


def log_total(scores: Floats) -> float:
    """The sum over items of the logarithm of the sum of `exp(scores)`."""
    highest = scores.max(axis=1, keepdims=True)
    return float(highest.sum() + np.log(np.exp(scores - highest).sum(axis=1)).sum())


def log_loss(scores: Floats, truth: Floats) -> tuple[float, Floats]:
    """The loss, and its gradient in the scores. Both arguments are (items, classes)."""
    return log_total(scores) - float((scores * truth).sum()), softmax(scores) - truth


def minimise(loss_and_gradient: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """A local minimum, by steps from `point` that move no coordinate by more than 1."""
    loss, gradient = loss_and_gradient(point)
    history: list[tuple[Floats, Floats]] = []
    for _ in range(100):
        step = -_times_inverse_curvature(gradient, history)
        step /= max(1.0, np.abs(step).max())
        for _ in range(30):
            new_loss, new_gradient = loss_and_gradient(point + step)
            if new_loss <= loss + 1e-4 * gradient @ step:
                break
            step /= 2
        if step @ (new_gradient - gradient) > 0:
            history = [*history[-5:], (step, new_gradient - gradient)]
        gain, point, loss, gradient = loss - new_loss, point + step, new_loss, new_gradient
        if gain < 1e-6 * (1 + loss):
            break
    return point


def _times_inverse_curvature(vector: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion, over recent steps and the changes of gradient that came with them."""
    parts = []
    for step, change in reversed(history):
        parts.append(step @ vector / (step @ change))
        vector = vector - parts[-1] * change
    if history:
        step, change = history[-1]
        vector = vector * (step @ change) / (change @ change)
    for (step, change), part in zip(history, reversed(parts), strict=True):
        vector = vector + (part - change @ vector / (step @ change)) * step
    return vector
