"""Fitting the verdict's weights on out-of-fold evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from truthserum.arrays import Floats, Integers, take_rows
from truthserum.deciding import Evidence
from truthserum.rules import RULES
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import Weights

_MOST_CELLS = 8_000_000
"""Of rows by terms by classes. More rows than this allows would not move so few weights."""

_PULL_ON_PROBABILITY, _PULL_ON_LOGARITHM, _PULL_ON_RULE, _PULL_ON_BIAS = 3.0, 30.0, 3.0, 3.0


@dataclass(frozen=True)
class _Problem:
    terms: Floats  # (terms, rows, classes): the voters' probabilities, their logarithms, then the rules'
    labels: Integers
    start: Floats  # (terms,): the equal weights that the fit is pulled towards
    pull: Floats  # (terms,)


def fit_weights(evidence: Evidence, labels: Integers) -> Weights:
    """Minimise log loss, with a pull towards equal weights.

    No weight is negative: out of fold, voters that know nothing are slightly worse than chance, and
    a verdict that could invert them would claim a gain on pure noise.
    """
    _, voters, classes = evidence.probabilities.shape
    kept = slice(_MOST_CELLS // ((2 * voters + len(RULES)) * classes))
    of_voters, of_rules = take_rows(evidence, kept).for_verdict()
    terms = np.concatenate([of_voters[:, 0], of_voters[:, 1], of_rules], axis=1).transpose(1, 0, 2)
    votes_cast = max(1.0, (evidence.count.votes != ABSTAIN).sum(axis=1).mean())
    sizes = [voters, voters, len(RULES)]
    problem = _Problem(
        terms=np.ascontiguousarray(terms),
        labels=labels[kept],
        start=np.repeat([0, 1 / votes_cast, 0], sizes),
        pull=np.repeat([_PULL_ON_PROBABILITY, _PULL_ON_LOGARITHM, _PULL_ON_RULE], sizes),
    )
    weights, bias = _solve(problem)
    by_class = np.repeat(weights[:, None], classes, axis=1)
    return Weights(by_class[: 2 * voters].reshape(2, voters, classes), by_class[2 * voters :], bias)


def _solve(problem: _Problem) -> tuple[Floats, Floats]:
    count, rows, classes = problem.terms.shape
    flat, truth = problem.terms.reshape(count, -1), np.eye(classes)[problem.labels]

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        weights, bias = values[:count], values[count:]
        log_probabilities = log_softmax((weights @ flat).reshape(rows, classes) + bias, axis=1)
        errors, drift = np.exp(log_probabilities) - truth, weights - problem.start
        penalty = (problem.pull @ drift**2 + _PULL_ON_BIAS * bias @ bias) / 2
        gradient = [flat @ errors.ravel() + problem.pull * drift, errors.sum(axis=0) + _PULL_ON_BIAS * bias]
        return float(penalty - (log_probabilities * truth).sum()), np.concatenate(gradient)

    best = minimize(
        loss_and_gradient,
        np.append(problem.start, np.zeros(classes)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * count + [(None, None)] * classes,
        options={"maxiter": 100, "ftol": 1e-6},
    )
    return best.x[:count], best.x[count:]
