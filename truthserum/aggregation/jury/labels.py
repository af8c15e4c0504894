"""True labels correct what the votes alone suggested: a logistic regression whose prior is that estimate.

The prior is narrow where the voters looked independent, as the estimate assumed, and wide where they did not.
"""

import numpy as np

from truthserum.aggregation.jury.minimising import minimise
from truthserum.aggregation.jury.model import Jury, JuryModel, log_loss
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers

_MOST_CELLS = 3_000_000
"""Of labelled votes by classes, which bounds the time of a fit."""

_LEAST_DOUBT = 0.25
_LABELS_FOR_DETAIL = 200

_OF_SURENESS, _OF_TILT, _OF_VOTER, _OF_BIAS, _OF_CELL = 0.5, 0.7, 0.6, 1.0, 0.1
"""The prior's standard deviations at full doubt, the first three in the logarithm of a weight."""


def learn_from_labels(jury: Jury, votes: Votes, labels: Integers) -> JuryModel:
    """The jury's model, corrected by the true `labels` of the items of `votes`."""
    if not len(labels):
        return jury.model
    kept = np.arange(0, len(labels), 1 + len(votes.vote) * votes.classes // _MOST_CELLS)
    votes, truth = votes.on(kept), np.eye(votes.classes)[labels[kept]]
    sureness = _sureness(jury.model.scores(votes), truth)
    prior = JuryModel(sureness * jury.model.evidence, sureness * jury.model.bias)
    doubt = 1 - (1 - _LEAST_DOUBT) * min(sureness, 1) / jury.redundancy
    # Weights of single classes and cells are many, so they are set free only as labels accumulate.
    in_detail = doubt * len(kept) / (len(kept) + _LABELS_FOR_DETAIL)
    # A cell is unsure both because the model may be wrong and because few votes fell in it.
    of_sampling = (sureness * jury.copies.say / jury.redundancy)[:, None, None] ** 2 / (jury.confusions + 2)
    of_cells = np.sqrt((_OF_CELL * in_detail) ** 2 + of_sampling / votes.classes)
    of_bias, of_voters = _OF_BIAS * in_detail, _OF_VOTER * doubt
    # Two moves that all voters share, which a few labels can settle: be surer, and favour the better voters.
    shared = np.stack([np.full(votes.voters, _OF_SURENESS), _OF_TILT * doubt * _standing(jury.confusions)])
    ends = np.cumsum([len(shared), votes.voters, votes.classes, of_cells.size])

    def model_at(point: Floats) -> tuple[JuryModel, Floats]:
        """Each coordinate is in standard deviations of the prior. Also the weighted evidence alone."""
        together, voters, bias, cells = np.split(point, ends[:-1])
        weighted = np.exp(together @ shared + of_voters * voters)[:, None, None] * prior.evidence
        evidence = weighted + of_cells * cells.reshape(of_cells.shape)
        return JuryModel(evidence, prior.bias + of_bias * bias), weighted

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        model, weighted = model_at(point)
        loss, errors = log_loss(model.scores(votes), truth)
        by_cell = votes.confusions(errors)
        by_voter = (by_cell * weighted).sum(axis=(1, 2))
        parts = [shared @ by_voter, of_voters * by_voter, of_bias * errors.sum(axis=0), of_cells * by_cell]
        return loss + float(point @ point) / 2, point + np.concatenate([part.ravel() for part in parts])

    return model_at(minimise(loss_and_gradient, np.zeros(ends[-1])))[0]


def _sureness(scores: Floats, truth: Floats) -> float:
    """The factor on all scores that the labels call for. Voters who are wrong together need less than 1."""

    def loss_and_gradient(logarithm: Floats) -> tuple[float, Floats]:
        scaled = np.exp(logarithm) * scores
        loss, errors = log_loss(scaled, truth)
        return loss + float(logarithm @ logarithm) / 2, logarithm + (errors * scaled).sum()

    return float(np.exp(minimise(loss_and_gradient, np.zeros(1))[0]))


def _standing(confusions: Floats) -> Floats:
    """(voters,): estimated accuracy as a standard score, and near 0 for a voter with few votes."""
    cast = confusions.sum(axis=(1, 2)) + 1e-9
    accuracy = np.einsum("vkk->v", confusions) / cast
    lead = accuracy - np.average(accuracy, weights=cast)
    spread = np.sqrt(np.average(lead**2, weights=cast))
    standing: Floats = lead / (spread + 0.02) * cast / (cast + 20)
    return standing
