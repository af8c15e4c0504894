"""Making the verdict's confidence hold for the rows on which a cascade stops."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from truthserum.arrays import Floats
from truthserum.rules.cascade import Cascade
from truthserum.rules.verdict import Weights
from truthserum_training.cascade.recorded import Recorded

_PRIOR_DEVIATION = 0.5
"""Of the logarithm of a scale."""


def calibrated(recorded: Recorded, cascade: Cascade) -> Weights:
    """The weights, with a scale for each number of answers. The whole jury's probabilities are the target."""
    if (target := recorded.whole.probabilities) is None:
        return recorded.weights
    asked = cascade.first(recorded.outcome(cascade).calls)
    scores = recorded.evidence(range(recorded.voters), asked).weighed(recorded.weights).sum(axis=1)
    answers, scales = (asked & recorded.cast).sum(axis=1), np.ones(recorded.voters + 1)
    for count in np.unique(answers):
        scales[count] = _scale(scores[answers == count], target[answers == count])
    return replace(recorded.weights, scales=scales)


def _scale(scores: Floats, target: Floats) -> float:
    def loss(logarithm: float) -> float:
        log_loss = -(target * log_softmax(np.exp(logarithm) * scores, axis=1)).sum()
        return float(log_loss + (logarithm / _PRIOR_DEVIATION) ** 2 / 2)

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))
