"""The fewest voters that do about as well as all, since every call to a voter may cost money."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.optimize import minimize

from truthserum.aggregation.jury.minimising import log_loss
from truthserum.arrays import Floats, Integers
from truthserum.measures.jury import SmallestJury
from truthserum.measures.objective import Objective
from truthserum.measures.scores import Truth
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import expected_costs, softmax, voter_evidence
from truthserum_training.rules.nesting import HeldOut

CLOSE_ENOUGH = 0.005

_FEWEST_ROWS = 100
_MOST_CELLS = 2_000_000
_MOST_SEATS = 20
_FULL_TURNOUT = 0.5
"""In a crowd, where most voters never see most rows, no few of them could stand in for all."""


def smallest_jury(
    held_out: HeldOut, names: Sequence[str], objective: Objective, classes: Sequence[str]
) -> SmallestJury | None:
    """Of the last voters, which have these `names`.

    Each fold is decided by voters that were chosen and weighed on the others, one more voter at a time, until
    the folds together come close enough. That many are then chosen on all rows.
    """
    evidence, seats = held_out.decisions.evidence, slice(-len(names), None)
    rows = np.random.default_rng(0).permutation(len(held_out.labels))[
        : _MOST_CELLS // (len(names) * len(classes))
    ]
    votes, labels, folds = evidence.count.votes[rows, seats], held_out.labels[rows], held_out.folds[rows]
    if len(rows) < _FEWEST_ROWS or (votes != ABSTAIN).mean() < _FULL_TURNOUT or not np.ptp(folds):
        return None
    terms = voter_evidence(votes, evidence.probabilities[rows, seats])[:, 1].transpose(1, 0, 2)
    truth, costs = Truth(labels=labels, classes=classes, objective=objective), objective.cost_table(classes)
    whole = truth.losses(held_out.decisions.label[rows]).mean()
    growing = {fold: _growing(terms[:, folds != fold], labels[folds != fold]) for fold in np.unique(folds)}
    for size in range(1, min(len(names), _MOST_SEATS + 1)):
        scores = np.empty(terms.shape[1:])
        for fold, juries in growing.items():
            chosen, weights = next(juries)
            scores[folds == fold] = _scores(terms[chosen][:, folds == fold], weights)
        answers = (
            scores.argmax(axis=1) if costs is None else expected_costs(softmax(scores), costs).argmin(axis=1)
        )
        if (loss := truth.losses(answers).mean()) <= whole + CLOSE_ENOUGH:
            chosen, _ = next(islice(_growing(terms, labels), size - 1, None))
            return SmallestJury(
                voters=[names[voter] for voter in chosen],
                score=objective.score_of(float(loss)),
                whole_score=objective.score_of(float(whole)),
            )
    return None


def _growing(terms: Floats, labels: Integers) -> Iterator[tuple[list[int], Floats]]:
    """Ever larger juries with their weights. `terms` is (voters, rows, classes).

    The next voter is the one whose weight would lower the log loss most, by a Newton step that lets the
    others' scores shrink to make room.
    """
    truth, chosen = np.eye(terms.shape[2])[labels], list[int]()
    weights: Floats = np.zeros(terms.shape[2])
    while True:
        scores = _scores(terms[chosen], weights)
        expected = softmax(scores)
        own, present = (part - (part * expected).sum(axis=-1, keepdims=True) for part in (terms, scores))
        shared = (own * present * expected).sum(axis=(1, 2))
        curvature = (own**2 * expected).sum(axis=(1, 2)) - shared**2 / ((present**2 * expected).sum() + 1)
        promise = (terms * (truth - expected)).sum(axis=(1, 2)) / np.sqrt(curvature.clip(min=0) + 1)
        promise[chosen] = -np.inf
        chosen = [*chosen, int(promise.argmax())]
        weights = _weigh(terms[chosen], truth, np.insert(weights, len(chosen) - 1, 0))
        yield chosen, weights


def _scores(terms: Floats, weights: Floats) -> Floats:
    """`weights` has one entry for each voter, and then a bias for each class."""
    scores: Floats = np.tensordot(weights[: len(terms)], terms, axes=1) + weights[len(terms) :]
    return scores


def _weigh(terms: Floats, truth: Floats, start: Floats) -> Floats:
    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        loss, errors = log_loss(_scores(terms, weights), truth)
        slopes = np.append(np.tensordot(terms, errors), errors.sum(axis=0))
        return loss + float(weights @ weights) / 20, slopes + weights / 10

    weights: Floats = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-5).x
    return weights
