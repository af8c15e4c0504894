"""Belief regressors: for each voter and class, the share of its peers that it expects to agree."""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats, join_rows
from truthserum.rules.surprisingly_popular import Beliefs, expected_shares, peer_agreement, with_stated
from truthserum_training.export.builder import GraphBuilder, integers
from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.rules.fitter import Examples, FittedRule

NEEDS_LABELS = False

_PUBLISHED_PENALTY = 1.0
_PENALTY = 100.0

_FEWEST_ROWS = 10
"""With fewer, a regressor is a constant."""

_MOST_ROWS = 4000


@dataclass(frozen=True)
class BeliefRegressors(FittedRule):
    """One ridge regression for each voter and class, so that all are one matrix product."""

    weights: Floats  # (features, voters, classes)
    offsets: Floats  # (voters, classes)

    def held_out(self, votes: PanelVotes) -> Beliefs:
        predicted = np.tensordot(votes.features, self.weights, axes=1) + self.offsets
        return Beliefs.of(
            votes.count.votes, expected_shares(votes.count.votes, with_stated(predicted, votes.agreement))
        )

    def export(self, panel: GraphBuilder, features: str) -> None:
        width, voters, classes = self.weights.shape
        flat = panel.affine(features, self.weights.reshape(width, -1), self.offsets.ravel())
        beliefs = panel.op("Reshape", flat, integers([-1, voters, classes]))
        panel.output("beliefs", beliefs, np.float32, [None, voters, classes])


def fit(examples: Examples) -> BeliefRegressors:
    own = examples.own
    if examples.as_published and len(own.in_sample):
        return fit_beliefs(own.in_sample, penalty=_PUBLISHED_PENALTY)
    return fit_beliefs(join_rows([own.unlabeled, examples.votes]), penalty=_PENALTY)


def fit_beliefs(votes: PanelVotes, *, penalty: float) -> BeliefRegressors:
    """MTS section 4.1: a regressor learns from the rows where its voter chose its class, with no label."""
    _, voters, classes = votes.probabilities.shape
    weights = np.zeros((votes.features.shape[1], voters, classes), dtype=np.float32)
    offsets = np.full((voters, classes), 1 / classes, dtype=np.float32)
    agreement = peer_agreement(votes.count)
    for voter, label in np.ndindex(voters, classes):
        rows = np.flatnonzero((votes.count.votes[:, voter] == label) & ~np.isnan(agreement[:, voter]))[
            :_MOST_ROWS
        ]
        if len(rows) >= _FEWEST_ROWS:
            weights[:, voter, label], offsets[voter, label] = _ridge(
                votes.features[rows], agreement[rows, voter], penalty
            )
        elif len(rows):
            offsets[voter, label] = agreement[rows, voter].mean()
    return BeliefRegressors(weights, offsets)


def _ridge(features: Floats, targets: Floats, penalty: float) -> tuple[Floats, float]:
    """Solved directly: there are thousands of these, and scikit-learn's checks cost more than each solve."""
    centre, mean = features.mean(axis=0, dtype=np.float64), float(targets.mean())
    centred, residuals = features - centre, targets - mean
    rows, width = centred.shape
    if width <= rows:
        weights = np.linalg.solve(centred.T @ centred + penalty * np.eye(width), centred.T @ residuals)
    else:
        weights = centred.T @ np.linalg.solve(centred @ centred.T + penalty * np.eye(rows), residuals)
    return weights, mean - float(centre @ weights)
