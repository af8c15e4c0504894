"""Fitting the verdict's weights on out-of-fold evidence."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from truthserum.aggregation.jury.labels import JuryVerdict
from truthserum.arrays import Floats, Integers, take_rows
from truthserum.decisions.batch import Evidence
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import Weights, voter_evidence

_MOST_CELLS = 8_000_000
"""Of rows by terms by classes, which bounds the time of a fit."""

_PULL_ON_PROBABILITY, _PULL_ON_LOGARITHM, _PULL_ON_RULE, _PULL_ON_BIAS = 3.0, 30.0, 3.0, 3.0

_PULL_BETWEEN_CLASSES = 3.0
"""How much harder a class's own weight is pulled towards the shared one."""

_RULE_TOLL = 1.0
"""The held-out log loss that a rule's evidence must save for each unit of weight, or it gets none."""

_LOW_TURNOUT = 0.1
_WEIGHT_OF_A_LEADER = 1.0
_HEAD_START, _ROWS_THAT_HALVE_IT = 0.8, 150

_PULL_BESIDE_A_JURY = 1000.0
"""A jury that votes alone has fitted its bias already."""

_Penalty = Callable[[Floats], tuple[float, Floats]]


def fit_weights(
    evidence: Evidence,
    labels: Integers,
    *,
    jury: JuryVerdict | None = None,
    jury_scores: Floats | None = None,
    leader: int | None = None,
) -> Weights:
    """Minimise log loss: first with weights that all classes share, then with one for each class.

    No weight is negative. Out of fold, voters that know nothing do slightly worse than chance, so a verdict
    free to invert them would find a gain in pure noise.

    The last voters may be a `jury`, whose own verdict counts as one term. `jury_scores` are out of fold.
    A `leader` is a voter that is known to be the best, and starts with twice the weight of all the others.
    """
    _, voters, classes = evidence.probabilities.shape
    voters -= 0 if jury is None else len(jury.weights.together.tables)
    sizes = [voters, voters, len(evidence.findings)]
    if jury is not None and not any(sizes):
        return jury.as_weights()
    kept = slice(_MOST_CELLS // (sum(sizes) * classes))
    sample = take_rows(evidence, kept)
    of_voters = voter_evidence(sample.count.votes[:, :voters], sample.probabilities[:, :voters])
    of_rules = sample.of_rules()
    parts = [of_voters[:, 0], of_voters[:, 1], *(term[:, None] for term in of_rules.values())]
    terms = np.concatenate(parts, axis=1).transpose(2, 0, 1).copy()
    truth, logarithms = np.eye(classes)[:, labels[kept]], slice(voters, 2 * voters)
    turnout = (evidence.count.votes[:, :voters] != ABSTAIN).mean(axis=0)
    equal, of_jury = np.zeros(sum(sizes)), 1.0
    equal[logarithms] = _equal_weights(terms[:, :, logarithms], truth, turnout)
    if leader is not None:
        equal /= 2
        equal[voters + leader] = _WEIGHT_OF_A_LEADER
    if jury_scores is not None and voters:
        # The jury and the other voters first share out the weight between them.
        sides = np.stack([jury_scores[kept].T, terms @ equal], axis=2)
        of_jury, of_others = _shares(sides, truth, 0.5)
        equal *= of_others
    pull = np.repeat([_PULL_ON_PROBABILITY, _PULL_ON_LOGARITHM, _PULL_ON_RULE], sizes)
    # The weight of a voter that seldom votes would be mostly noise.
    pull[: 2 * voters] /= np.tile(turnout.clip(min=_LOW_TURNOUT), 2) ** 2
    offset = 0.0 if jury_scores is None else of_jury * jury_scores[kept].T
    solve = partial(
        _solve, terms, truth, offset=offset, pull_on_bias=_PULL_ON_BIAS if voters else _PULL_BESIDE_A_JURY
    )
    is_rule = np.repeat([False, False, True], sizes)

    def towards_equal(weights: Floats) -> tuple[float, Floats]:
        # Heavy-tailed, so that a voter far better than the rest can take over.
        drift, toll = weights - equal, _RULE_TOLL * is_rule
        stretch = pull * drift**2
        return float((np.log1p(stretch) / 2 + toll * weights).sum()), pull * drift / (1 + stretch) + toll

    shared, bias = solve(equal[None], np.zeros(classes), towards_equal, (0, np.inf))

    def towards_shared(weights: Floats) -> tuple[float, Floats]:
        gradient = _PULL_BETWEEN_CLASSES * pull * (weights - shared)
        return float((gradient * (weights - shared)).sum() / 2), gradient

    limits = np.where(is_rule, shared, 0), np.where(is_rule, shared, np.inf)
    start = np.repeat(shared, classes, axis=0)
    weights, bias = solve(start, bias, towards_shared, limits)
    by_rule = dict(zip(of_rules, weights.T[is_rule], strict=True))
    fitted = Weights(weights.T[~is_rule].reshape(2, voters, classes), by_rule, bias)
    if jury is None:
        return fitted
    return replace(
        fitted,
        bias=bias + of_jury * jury.bias,
        jury=jury.weights.times(of_jury),
        calibrated=bool(voters) or jury.calibrated,
    )


def majority_head_start(rows: int) -> float:
    """In log-odds. Weights from a few dozen rows are mostly noise, so they need a clear case to overturn."""
    return round(_HEAD_START / (1 + (rows / _ROWS_THAT_HALVE_IT) ** 2), 1)


def _equal_weights(logarithms: Floats, truth: Floats, turnout: Floats) -> Floats:
    """(voters,): where the weight on each voter's logarithm starts from: an equal share of 1.

    Voters that abstain may be a crowd, each too seldom seen to leave that start alone. So they share a
    fitted weight, of at most the 1 that is right for independent voters.
    """
    share, abstains = 1 / max(1.0, turnout.sum()), turnout < 1
    if not abstains.any():
        return np.full(len(turnout), share)
    sums = logarithms @ np.column_stack([abstains, ~abstains])
    return np.where(abstains, _shares(sums, truth, share)[0], share)


def _shares(terms: Floats, truth: Floats, start: float) -> list[float]:
    """A weight from 0 to 1 for each of a few terms, which are too few to need a penalty."""
    starts, no_bias = np.full((1, terms.shape[2]), start), np.zeros(len(truth))
    fitted, _ = _solve(terms, truth, starts, no_bias, lambda weights: (0.0, 0 * weights), (0, 1))
    return list(map(float, fitted[0]))


def _solve(
    terms: Floats,
    truth: Floats,
    start: Floats,
    start_bias: Floats,
    penalty: _Penalty,
    limits: tuple[Floats | float, Floats | float],
    *,
    offset: Floats | float = 0.0,
    pull_on_bias: float = _PULL_ON_BIAS,
) -> tuple[Floats, Floats]:
    """`terms` is (classes, rows, terms) and `truth` (classes, rows); `start` is (classes or 1, terms)."""
    classes = len(truth)

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        weights, bias = values[:-classes].reshape(start.shape), values[-classes:]
        log_probabilities = log_softmax(
            (terms @ weights[:, :, None])[:, :, 0] + bias[:, None] + offset, axis=0
        )
        errors = np.exp(log_probabilities) - truth
        by_class = (errors[:, None] @ terms)[:, 0]
        cost, slope = penalty(weights)
        return (
            float(cost + pull_on_bias * bias @ bias / 2 - (log_probabilities * truth).sum()),
            np.append(
                slope + (by_class if len(start) > 1 else by_class.sum(axis=0)),
                errors.sum(axis=1) + pull_on_bias * bias,
            ),
        )

    lowest, highest = (np.broadcast_to(limit, start.shape).ravel() for limit in limits)
    best = minimize(
        loss_and_gradient,
        np.append(start, start_bias),
        jac=True,
        method="L-BFGS-B",
        bounds=[*zip(lowest, highest, strict=True), *[(None, None)] * classes],
        options={"maxiter": 100, "ftol": 1e-6},
    )
    return best.x[:-classes].reshape(start.shape), best.x[-classes:]
