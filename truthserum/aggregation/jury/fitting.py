"""How far to trust each voter, from the votes alone. `labels` then corrects it."""

from dataclasses import dataclass

import numpy as np

from truthserum.aggregation.jury.agreement import Dependence, agreement_of
from truthserum.aggregation.jury.likelihoods import PRIOR_VOTES, Fit, fit_confusions, fit_lures
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats
from truthserum.errors import LimitError

MAX_TABLE_CELLS = 10_000_000
"""Voters times classes times classes."""

_ALL_ALIKE = 1e9
"""With this many prior votes, every voter is the average one."""

_ODDS_OF_ALIKE = 4.0
"""In log-likelihood: by how much a model in which voters differ must win."""

_LARGEST_DRIFT = 0.05
"""The share of the items that would have to change class for two models' class shares to agree."""

TIE_BREAK = 0.01
"""A part of a voter's trust that is too small to do more than break a tie."""

_LEAST_LEAD = 1e-3


@dataclass(frozen=True)
class Jury:
    """What the votes alone say of their voters."""

    votes: Votes
    leads: Floats  # (voters, vote, class): how much more a vote counts for its own class than for this one
    agreement: Dependence
    grades: bool  # whether a mistake costs the distance between two classes


def fit_jury(votes: Votes, *, grades: bool = False) -> Jury:
    """Every lead is positive and no class has a head start, so a unanimous vote is never overturned."""
    if votes.voters * votes.classes**2 > MAX_TABLE_CELLS:
        raise LimitError(
            f"{votes.voters:,} voters with {votes.classes} by {votes.classes} labels each are over the "
            f"limit of {MAX_TABLE_CELLS:,} cells: leave out the voters with fewest votes."
        )
    agreement, skill, others = agreement_of(votes), _skills(votes), 1 - np.eye(votes.classes)
    # This is what a vote is worth if the voter knows the answer at this rate, and otherwise guesses.
    worth = np.log1p(votes.classes * skill / (1 - skill))
    typical = np.average(worth, weights=votes.cast + 1e-9)
    if agreement.divided:
        return Jury(votes, np.full((votes.voters, 1, 1), typical) * others, agreement, grades)
    about_equal = typical + TIE_BREAK * (worth - typical)
    # A voter that gives one label or abstains tells by when it votes, which the models do not look at.
    # It counts as any other, unless its peers agree with it less than half as well.
    modelled = np.count_nonzero(votes.habits, axis=1) > 1
    lead = agreement.weight * np.where(modelled, about_equal, np.minimum(about_equal, 2 * worth))
    leads = lead[:, None, None] * others
    if (fit := _best_fit(votes.where(modelled[votes.voter]), agreement.weight, skill)) is not None:
        leads[modelled] = _with_shares(fit, votes)[modelled]
    return Jury(votes, leads.clip(min=_LEAST_LEAD) * others, agreement, grades)


def leads_of(tables: Floats) -> Floats:
    """(voters, vote, class), from each vote's score for each class."""
    leads: Floats = np.einsum("vkk->vk", tables)[:, :, None] - tables
    return leads


def _best_fit(votes: Votes, weight: Floats, skill: Floats) -> Fit | None:
    """By Akaike's criterion. None if the votes do not show that the voters differ."""
    if not len(votes.vote):
        return None
    votes = votes.on(np.unique(votes.item))
    alike, lures = (fit_lures(votes, weight, skill, prior) for prior in (_ALL_ALIKE, PRIOR_VOTES))
    fits, confusions = [alike, lures], fit_confusions(votes, weight, lures.probabilities)
    # Free tables can explain shared errors by redefining the classes, as by moving the lines between grades.
    if np.abs(confusions.shares - lures.shares).sum() / 2 < _LARGEST_DRIFT:
        fits.append(confusions)
    best = max(fits, key=lambda fit: fit.log_likelihood - fit.parameters + _ODDS_OF_ALIKE * (fit is alike))
    return None if best is alike else best


def _with_shares(fit: Fit, votes: Votes) -> Floats:
    """The fit's leads, with the head start of the common classes divided among an item's votes."""
    strength = leads_of(fit.tables).sum(axis=(1, 2)).clip(min=_LEAST_LEAD)
    part = strength * votes.items / (strength @ votes.cast)
    return leads_of(fit.tables + part[:, None, None] * np.log(fit.shares))


def _skills(votes: Votes) -> Floats:
    """(voters,): from agreement with peers beyond chance, so that one who always says the same is low."""
    peers = votes.counts.sum(axis=1, keepdims=True) - 1
    agreed = votes.hits((votes.counts - 1) / peers.clip(min=1)).sum(axis=1)
    in_company = np.bincount(votes.voter, peers[votes.item, 0] > 0, votes.voters)
    shares = votes.habits.sum(axis=0) / max(len(votes.vote), 1)
    by_chance = in_company * (votes.habits @ shares) / votes.cast.clip(min=1)
    beyond, room = agreed - by_chance, in_company - by_chance
    typical = max((beyond.sum() + 1) / (room.sum() + PRIOR_VOTES), 0.01)
    kappa = (beyond + PRIOR_VOTES * typical) / (room + PRIOR_VOTES)
    skills: Floats = (kappa / np.sqrt(typical)).clip(0.01, 0.75)
    return skills
