"""Fitting the verdict's weights on out-of-fold evidence."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from truthserum.arrays import Floats, Integers, take_rows
from truthserum.decisions.batch import Evidence
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import Weights, voter_evidence
from truthserum_training.panel.out_of_fold import JuryStart

_MOST_CELLS = 8_000_000
"""Of rows by terms by classes, which bounds the time of a fit."""

_PULL_ON_PROBABILITY, _PULL_ON_LOGARITHM, _PULL_ON_RULE, _PULL_ON_BIAS = 3.0, 30.0, 3.0, 3.0

_PULL_BETWEEN_CLASSES = 3.0
"""How much harder a class's own weight is pulled towards the shared one."""

_RULE_TOLL = 1.0
"""The held-out log loss that a rule's evidence must save for each unit of weight, or it gets none."""

_LOW_TURNOUT = 0.1
_SAY_OF_A_LEADER = 1.0
_HEAD_START, _ROWS_THAT_HALVE_IT = 0.8, 150

_LABELS_LIKE_A_JURY = 2000
"""With this many labels, a jury's weights are held to their start twice as hard as other voters'."""

_Penalty = Callable[[Floats], tuple[float, Floats]]


def fit_weights(
    evidence: Evidence, labels: Integers, jury: JuryStart | None = None, leader: int | None = None
) -> Weights:
    """Minimise log loss: first with weights that all classes share, then with one for each class.

    A `leader` is a voter that is known to be the best, and starts with twice the say of all the others.
    """
    _, voters, classes = evidence.probabilities.shape
    sizes = [voters, voters, len(evidence.findings)]
    kept = slice(_MOST_CELLS // (sum(sizes) * classes))
    sample = take_rows(evidence, kept)
    of_voters, of_rules = voter_evidence(sample.count.votes, sample.probabilities), sample.of_rules()
    parts = [of_voters[:, 0], of_voters[:, 1], *(term[:, None] for term in of_rules.values())]
    terms = np.concatenate(parts, axis=1).transpose(2, 0, 1).copy()
    truth = np.eye(classes)[:, labels[kept]]
    turnout = (evidence.count.votes != ABSTAIN).mean(axis=0)
    equal = np.zeros(sum(sizes))
    equal[voters : 2 * voters] = _equal_weights(terms[:, :, voters : 2 * voters], truth, turnout)
    if leader is not None:
        equal /= 2
        equal[voters + leader] = _SAY_OF_A_LEADER
    pull = np.repeat([_PULL_ON_PROBABILITY, _PULL_ON_LOGARITHM, _PULL_ON_RULE], sizes)
    # A voter that seldom votes has spent its few rows on its vote table: a weight of its own would be noise.
    pull[: 2 * voters] /= np.tile(turnout.clip(min=_LOW_TURNOUT), 2) ** 2
    usual_bias, pull_on_bias = np.zeros(classes), _PULL_ON_BIAS
    if jury is not None:
        # The jury's tables have used these labels already, and the votes on all other rows too.
        firmness, seats = 1 + _LABELS_LIKE_A_JURY / len(labels), np.arange(voters - jury.voters, voters)
        equal[voters : 2 * voters] = _beside_a_jury(terms[:, :, voters : 2 * voters], truth, jury)
        pull[[*seats, *(voters + seats)]] *= firmness
        usual_bias, pull_on_bias = equal[2 * voters - 1] * jury.bias, _PULL_ON_BIAS * firmness
    solve = partial(_solve, terms, truth, usual_bias=usual_bias, pull_on_bias=pull_on_bias)
    is_rule = np.repeat([False, False, True], sizes)

    def towards_equal(weights: Floats) -> tuple[float, Floats]:
        # Heavy-tailed, so that a voter far better than the rest can take over.
        drift, toll = weights - equal, _RULE_TOLL * is_rule
        stretch = pull * drift**2
        return float((np.log1p(stretch) / 2 + toll * weights).sum()), pull * drift / (1 + stretch) + toll

    # Out of fold, voters that know nothing do slightly worse than chance. A verdict free to invert
    # them would find a gain in pure noise, so no shared weight is negative.
    shared, bias = solve(equal[None], usual_bias, towards_equal, (0, np.inf))

    def towards_shared(weights: Floats) -> tuple[float, Floats]:
        gradient = _PULL_BETWEEN_CLASSES * pull * (weights - shared)
        return float((gradient * (weights - shared)).sum() / 2), gradient

    limits = np.where(is_rule, shared, -shared[0, ~is_rule].max()), np.where(is_rule, shared, np.inf)
    start = np.repeat(shared, classes, axis=0)
    weights, bias = solve(start, bias, towards_shared, limits)
    by_rule = dict(zip(of_rules, weights.T[is_rule], strict=True))
    return Weights(weights.T[~is_rule].reshape(2, voters, classes), by_rule, bias)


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
    start, no_bias = np.full((1, 2), share), np.zeros(len(truth))
    fitted, _ = _solve(sums, truth, start, no_bias, lambda weights: (0.0, 0 * weights), (0, 1))
    return np.where(abstains, fitted[0, 0], share)


def _beside_a_jury(logarithms: Floats, truth: Floats, jury: JuryStart) -> Floats:
    """(voters,): 1 for a jury that sits alone. Beside other voters, each side shares a fitted weight."""
    voters = logarithms.shape[2]
    seated = np.arange(voters) >= voters - jury.voters
    if seated.all():
        return np.ones(voters)
    sides = np.column_stack([seated, ~seated / (~seated).sum()])
    start = np.full((1, 2), 0.5)
    fitted, _ = _solve(
        logarithms @ sides, truth, start, jury.bias, lambda weights: (0.0, 0 * weights), (0, 1)
    )
    weights: Floats = sides @ fitted[0]
    return weights


def _solve(
    terms: Floats,
    truth: Floats,
    start: Floats,
    start_bias: Floats,
    penalty: _Penalty,
    limits: tuple[Floats | float, Floats | float],
    *,
    usual_bias: Floats | float = 0.0,
    pull_on_bias: float = _PULL_ON_BIAS,
) -> tuple[Floats, Floats]:
    """`terms` is (classes, rows, terms) and `truth` (classes, rows); `start` is (classes or 1, terms)."""
    classes = len(truth)

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        weights, bias = values[:-classes].reshape(start.shape), values[-classes:]
        log_probabilities = log_softmax((terms @ weights[:, :, None])[:, :, 0] + bias[:, None], axis=0)
        errors = np.exp(log_probabilities) - truth
        by_class = (errors[:, None] @ terms)[:, 0]
        (cost, slope), drift = penalty(weights), bias - usual_bias
        return (
            float(cost + pull_on_bias * drift @ drift / 2 - (log_probabilities * truth).sum()),
            np.append(
                slope + (by_class if len(start) > 1 else by_class.sum(axis=0)),
                errors.sum(axis=1) + pull_on_bias * drift,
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
