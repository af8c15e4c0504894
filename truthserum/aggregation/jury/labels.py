"""True labels correct what the votes alone suggested: a logistic regression with that as its prior mean."""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.jury.absences import fit_absences, surer_than_usual, usual_sureness
from truthserum.aggregation.jury.fitting import TIE_BREAK, Jury, leads_of
from truthserum.aggregation.jury.likelihoods import confusion_tables
from truthserum.aggregation.jury.minimising import log_loss, minimise
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Flags, Floats, Integers
from truthserum.rules.jury import JuryWeights, VoteWeights
from truthserum.rules.majority import ABSTAIN
from truthserum.rules.verdict import Weights

FEWEST_LABELS = 20
"""Fewer than this, drawn at random, do not support a confidence."""

_MOST_CELLS = 3_000_000
"""Of labelled votes by classes, which bounds the time of a fit."""

_MOST_CELLS_IN_FOLDS = 300_000
"""A fit to more is about calibrated as it stands."""

_FOLDS = 5
_SHARPNESS = 50.0
"""Of the smooth bend by which a lead stays above its floor."""


@dataclass(frozen=True)
class Prior:
    """Normal priors, as standard deviations in log-odds. `benchmarks.juries.priors` chooses them."""

    voter: float = 0.35  # of one voter's weight
    jury_table: float = 0.7  # of how the whole jury's votes for one class bear on another
    cell: float = 0.5  # of the same for each voter, summed over the jury
    bias: float = 0.2
    slope: float = 0.3
    scale: float = 0.25  # of a factor on all that the votes alone suggested
    overlap: float = 0.85  # n voters count for n ** (1 - overlap) independent ones
    equal: float = 0.075  # how far the prior mean is drawn towards equal trust
    focus: float = 0.35  # how much freer the weights of the voters that the labels favour are
    prior_votes: float = 12.0  # against the labels showing that a vote points away from its own class


PRIOR = Prior()

_PRIOR_OF_GRADES = Prior(voter=0.08, jury_table=0.35, cell=0.25, bias=0.4, equal=0)
"""Graders differ more in strictness than in skill, and their median is hard to beat with few labels."""


@dataclass(frozen=True)
class JuryVerdict:
    """The verdict of a jury that votes alone."""

    weights: JuryWeights
    bias: Floats  # (classes,)
    calibrated: bool

    def scores(self, votes: Integers, probability: Floats | None) -> Floats:
        """(rows, classes), from the votes and their stated probabilities, (rows, voters) each."""
        scores: Floats = self.weights.evidence(np.arange(votes.shape[1]), votes, probability).sum(axis=1)
        return scores + self.bias

    def as_weights(self) -> Weights:
        nobody = np.zeros((2, 0, len(self.bias)))
        return Weights(nobody, {}, self.bias, jury=self.weights, calibrated=self.calibrated)


def verdict_of(
    jury: Jury, truth: Integers, chosen: Flags | None = None, prior: Prior | None = None
) -> JuryVerdict:
    """`truth` is (items,), with ABSTAIN where it is not known.

    `chosen` marks the items whose labels are no random sample. Those show who is right, but neither how
    common each class is nor how sure the verdict may be.
    """
    votes, classes = jury.votes, jury.votes.classes
    if not len(known := np.flatnonzero(truth != ABSTAIN)):
        # Graders who are all too lenient agree best, so of grades the median is safer than their trust.
        leads = 1 - np.eye(classes) + TIE_BREAK * jury.leads if jury.grades else jury.leads
        weights = VoteWeights(-leads, *np.zeros((2, len(leads))))
        return JuryVerdict(JuryWeights(weights), np.zeros(classes), calibrated=False)
    chosen = np.zeros(votes.items, dtype=np.bool_) if chosen is None else chosen
    prior = prior or (_PRIOR_OF_GRADES if jury.grades else PRIOR)
    cells = np.isin(votes.item, known).sum() * classes
    known, usual = known[:: 1 + cells // _MOST_CELLS], usual_sureness(votes)

    def fitted(items: Integers) -> tuple[VoteWeights, Floats]:
        return _regress(jury, votes.on(items), np.eye(classes)[truth[items]], chosen[items], usual, prior)

    together, bias = fitted(known)
    if len(sample := known[~chosen[known]]) < FEWEST_LABELS / 2:
        return JuryVerdict(JuryWeights(together), bias, calibrated=False)
    if cells + jury.leads.size <= _MOST_CELLS_IN_FOLDS:
        folds = [sample[fold::_FOLDS] for fold in range(_FOLDS)]
        held_out = [_scores(votes.on(fold), *fitted(np.setdiff1d(known, fold))) for fold in folds]
        factor = _calibration(np.concatenate(held_out), np.eye(classes)[truth[np.concatenate(folds)]])
        together, bias = together.times(factor), factor * bias
    absences = fit_absences(
        votes, together, bias, _scores(votes, together, bias), np.where(chosen, ABSTAIN, truth)
    )
    return JuryVerdict(JuryWeights(together, absences), bias, calibrated=len(sample) >= FEWEST_LABELS)


def _scores(votes: Votes, weights: VoteWeights, bias: Floats) -> Floats:
    """(items, classes)"""
    surer = weights.slopes[votes.voter] * surer_than_usual(votes, weights.usual)
    return votes.scores(weights.tables) + votes.totals(surer) + bias


def _regress(
    jury: Jury, votes: Votes, truth: Floats, chosen: Flags, usual: Floats, prior: Prior
) -> tuple[VoteWeights, Floats]:
    """The most probable weights and bias. `votes` are those on the labelled items, and `truth` is one-hot."""
    voters, classes, others = votes.voters, votes.classes, 1 - np.eye(votes.classes)
    turnout, per_item = jury.votes.cast + 1e-9, max(len(jury.votes.vote) / jury.votes.items, 1)
    typical = np.average(jury.leads.sum(axis=(1, 2)), weights=turnout) / others.sum()
    mean = ((1 - prior.equal) * jury.leads + prior.equal * typical * others) / per_item**prior.overlap
    # A vote counts against its own class only as far as the labels show that this voter's votes do.
    shown = leads_of(np.log(confusion_tables(votes, truth, prior.prior_votes)))
    floor = shown.clip(max=0)
    freedom = np.exp(prior.focus * shown.sum(axis=(1, 2)) / others.sum())
    of_voters = prior.voter * freedom / np.sqrt(np.average(freedom**2, weights=turnout))
    surer = surer_than_usual(votes, usual)
    # The last part is an offset for the chosen items alone, which takes up how they were chosen.
    deviations = [prior.scale, of_voters, prior.jury_table / per_item, prior.cell / np.sqrt(per_item)]
    deviations += [prior.slope, prior.bias, 10.0]
    sizes = [1, voters, classes**2, mean.size, voters, classes, classes]
    deviation = np.concatenate(
        [np.broadcast_to(own, size) for own, size in zip(deviations, sizes, strict=True)]
    )

    def model_at(point: Floats) -> tuple[VoteWeights, Floats, Floats, Floats, Floats]:
        scale, own, shared, cells, slopes, bias, offset = np.split(point * deviation, np.cumsum(sizes)[:-1])
        free = (
            (1 + scale) * mean + own[:, None, None] + shared.reshape(others.shape) + cells.reshape(mean.shape)
        )
        (above, rise), (slopes, slopes_rise) = _softplus(free - floor), _softplus(slopes)
        slopes = slopes * (votes.probability is not None)
        return VoteWeights(-(floor + above) * others, slopes, usual), bias, offset, rise * others, slopes_rise

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        weights, bias, offset, rise, slopes_rise = model_at(point)
        scores = votes.scores(weights.tables) + votes.totals(weights.slopes[votes.voter] * surer)
        loss, errors = log_loss(scores + bias + chosen[:, None] * offset, truth)
        cells = -votes.confusions(errors) * rise
        slopes = votes.hits(errors, surer).sum(axis=1) * slopes_rise
        parts = [(cells * mean).sum(), cells.sum(axis=(1, 2)), cells.sum(axis=0), cells, slopes]
        gradient = np.concatenate([*map(np.ravel, parts), errors.sum(axis=0), chosen @ errors])
        return loss + float(point @ point) / 2, point + deviation * gradient

    return model_at(minimise(loss_and_gradient, np.zeros(len(deviation))))[:2]


def _softplus(values: Floats) -> tuple[Floats, Floats]:
    """About the larger of each value and 0, and its derivative."""
    bent = np.logaddexp(0, _SHARPNESS * values)
    return bent / _SHARPNESS, -np.expm1(-bent)


def _calibration(scores: Floats, truth: Floats) -> float:
    """The factor on these held-out scores that their labels call for, with a prior of 1 give or take 30%."""

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        scaled = np.exp(0.3 * point) * scores
        loss, errors = log_loss(scaled, truth)
        return loss + float(point @ point) / 2, point + 0.3 * (errors * scaled).sum()

    return float(np.exp(0.3 * minimise(loss_and_gradient, np.zeros(1))[0]))
