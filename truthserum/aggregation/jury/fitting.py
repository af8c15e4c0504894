"""From votes alone to a model of their voters. `labels` then corrects it."""

import numpy as np

from truthserum.aggregation.jury.dawid_skene import confusion_tables, fit_dawid_skene
from truthserum.aggregation.jury.lures import fit_lures
from truthserum.aggregation.jury.model import Estimate, Jury, JuryModel
from truthserum.aggregation.jury.pairs import Pairs
from truthserum.aggregation.votes import Votes
from truthserum.arrays import Floats
from truthserum.errors import LimitError

MAX_TABLE_CELLS = 10_000_000
"""Voters times classes times classes."""

_ABOUT_INDEPENDENT = 1.03
"""A redundancy that sampling alone can give."""

_LARGE_DRIFT = 0.05
"""The share of the items that would have to change class for two models' class shares to agree."""


def fit_jury(votes: Votes) -> Jury:
    """Discount near copies, fit two models of how voters err, and trust each as far as it holds."""
    if votes.voters * votes.classes**2 > MAX_TABLE_CELLS:
        raise LimitError(
            f"{votes.voters:,} voters with {votes.classes} by {votes.classes} labels each are over the "
            f"limit of {MAX_TABLE_CELLS:,} cells: leave out the voters with fewest votes."
        )
    pairs = Pairs(votes)
    copies = pairs.copies()

    def redundancy_of(estimate: Estimate) -> float:
        tables = confusion_tables(votes, estimate.probabilities, prior_votes=0.01)
        return pairs.redundancy(tables, estimate.probabilities, copies)

    lures = fit_lures(votes, copies.say)
    tables = fit_dawid_skene(votes, copies.say, lures)
    redundancy = redundancy_of(tables)
    trust = float(_worth_their_cells(tables, lures, votes, copies.say))
    drift = np.abs(tables.shares - lures.shares).sum() / 2
    if trust and redundancy > _ABOUT_INDEPENDENT and drift > _LARGE_DRIFT:
        # Free tables explain shared errors by redefining the classes, as by moving the lines between grades.
        tables = fit_dawid_skene(votes, copies.say, lures, keep_shares=True)
        redundancy = redundancy_of(tables)
        trust = 1 / redundancy**2
    evidence = trust * tables.model.evidence + (1 - trust) * lures.model.evidence
    bias = trust * tables.model.bias + (1 - trust) * lures.model.bias
    # Dividing by the redundancy changes no label, only how sure it is.
    model = JuryModel(
        evidence=(evidence - evidence.mean(axis=2, keepdims=True)) / redundancy,
        bias=(bias - bias.mean()) / redundancy,
    )
    return Jury(model, copies, redundancy, votes.confusions(model.probabilities(votes)))


def _worth_their_cells(tables: Estimate, lures: Estimate, votes: Votes, say: Floats) -> bool:
    """Akaike's criterion. A voter with few votes has hardly left the prior, so few of its cells count."""
    classes = votes.classes
    if classes == 2:  # the lure is then the other class, and the two models are one
        return True
    more_each = classes * (classes - 1) - (classes + 1)
    more = more_each * (say * votes.cast / (votes.cast + classes**2)).sum()
    return bool(tables.log_likelihood - lures.log_likelihood > more)
