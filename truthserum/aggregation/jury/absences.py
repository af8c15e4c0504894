"""What each vote says alone, and so how much more it says when other voters are absent.

Where an item has no true label, the whole jury's probabilities stand in for one.
"""

from dataclasses import replace

import numpy as np

from truthserum.aggregation.jury.likelihoods import PRIOR_VOTES
from truthserum.aggregation.jury.minimising import log_loss, minimise
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats, Integers
from truthserum.rules.jury import Absences, JuryWeights, VoteWeights, sureness
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import softmax

_MOST_CELLS = 200_000
_CORRELATIONS = (0.0, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0)
_TINY = 1e-6


def usual_sureness(votes: Votes) -> Floats:
    """(voters,): the mean over the votes that have a probability."""
    if votes.probability is None:
        return np.zeros(votes.voters)
    stated = ~np.isnan(votes.probability)
    total = np.bincount(votes.voter[stated], sureness(votes.probability[stated]), votes.voters)
    mean: Floats = total / np.bincount(votes.voter[stated], minlength=votes.voters).clip(min=1)
    return mean


def surer_than_usual(votes: Votes, usual: Floats) -> Floats:
    """(votes,): 0 for a vote with no probability."""
    if votes.probability is None:
        return np.zeros(len(votes.vote))
    return np.nan_to_num(sureness(votes.probability) - usual[votes.voter])


def fit_absences(
    votes: Votes, together: VoteWeights, bias: Floats, scores: Floats, truth: Integers
) -> Absences:
    """`scores` are the whole jury's, (items, classes). `truth` is (items,), with ABSTAIN where unknown."""
    believed = np.where((truth == ABSTAIN)[:, None], softmax(scores), np.eye(votes.classes)[truth])
    alone = _alone(votes, believed, bias, together.usual)
    habits = (votes.habits + _TINY) / (votes.habits + _TINY).sum(axis=1, keepdims=True)
    tables = together.tables - together.tables.mean(axis=2, keepdims=True)
    tables -= np.einsum("vk,vkc->vc", habits, tables)[:, None]
    influence = np.sqrt(np.einsum("vk,vkc->v", habits, tables**2)) + _TINY
    others = np.bincount(votes.item, influence[votes.voter], votes.items)[votes.item] - influence[votes.voter]
    company = np.bincount(votes.voter, others, votes.voters) / votes.cast.clip(min=1)
    candidates = [Absences(alone, influence, company.clip(min=_TINY), own) for own in _CORRELATIONS]

    # The correlation is the one that best predicts some items from a random part of their votes.
    random, widest = np.random.default_rng(0), np.bincount(votes.item).max(initial=1)
    items = random.permutation(votes.items)[: 1 + _MOST_CELLS // (widest * votes.classes)]
    some = votes.on(items)
    some = some.where(random.random(len(some.vote)) < random.random(some.items)[some.item] ** 1.5)
    columns = some.by_item(some.voter, -1), some.by_item(some.vote, ABSTAIN), some.probability_by_item()

    def loss(absences: Absences) -> float:
        return log_loss(
            JuryWeights(together, absences).evidence(*columns).sum(axis=1) + bias, believed[items]
        )[0]

    return min(candidates, key=loss)


def _alone(votes: Votes, believed: Floats, bias: Floats, usual: Floats) -> VoteWeights:
    """Under these weights and `bias`, a lone vote gives each class its share of the items with that vote."""
    counts = votes.confusions(believed)
    pooled = counts.sum(axis=0) + np.eye(votes.classes) + 1 / votes.classes
    counts += PRIOR_VOTES * pooled / pooled.sum(axis=1, keepdims=True)
    weights = VoteWeights(np.log(counts) - bias, np.zeros(votes.voters), usual)
    if votes.probability is None:
        return weights
    hits = np.einsum("vkk->vk", counts)
    odds = np.log(hits / (counts.sum(axis=2) - hits))[votes.voter, votes.vote]
    right, surer = believed[votes.item, votes.vote], surer_than_usual(votes, usual)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        """A logistic regression for each voter, of being right on being sure."""
        shift, slope = point.reshape(2, -1)[:, votes.voter]
        score = odds + shift + slope * surer
        errors = np.exp(-np.logaddexp(0, -score)) - right
        gradient = [np.bincount(votes.voter, own, votes.voters) for own in (errors, errors * surer)]
        loss = (np.logaddexp(0, score) - right * score).sum()
        return float(loss + point @ point / 8), np.concatenate(gradient) + point / 4

    shift, slope = minimise(loss_and_gradient, np.zeros(2 * votes.voters)).reshape(2, -1)
    shifted = weights.tables + (shift * (slope > 0))[:, None, None] * np.eye(votes.classes)
    return replace(weights, tables=shifted, slopes=slope.clip(min=0))
