"""Choosing the cascade for a bundle, and measuring it on rows that had no part in the choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, join_rows, take_rows
from truthserum.decisions.batch import Verdict
from truthserum.errors import InputError
from truthserum.measures.money import dollars
from truthserum.rules.cascade import Cascade
from truthserum.rules.verdict import Weights
from truthserum_training.cascade.calibration import calibrated
from truthserum_training.cascade.choosing import Frontier
from truthserum_training.cascade.recorded import CascadeRun, Recorded, RecordedVotes

_MOST_CELLS = 1_000_000
"""Of rows by voters by classes, which bounds the time of a search."""

_OTHER_PRICES = 14


@dataclass(frozen=True)
class Trial:
    """One fold: the rows that a cascade may be chosen on, those that it is tried on, and their verdict."""

    training: RecordedVotes
    held_out: RecordedVotes
    weights: Weights


@dataclass(frozen=True)
class Tried:
    """Held-out rows, each decided by a cascade that was chosen without it."""

    verdict: Verdict
    always_referred: Flags
    whole_label: Integers
    asked: Flags  # (rows, jury)
    answers: RecordedVotes
    others: dict[int, CascadeRun]  # under other limits on the price


def fit_cascade(
    answers: RecordedVotes,
    weights: Weights,
    trials: Sequence[Trial],
    *,
    costs: Floats | None,
    max_cost: float | None,
) -> tuple[Cascade, Weights, Tried]:
    """The cascade, the verdict's weights as it needs them, and the trials' held-out rows."""

    def chosen(frontier: Frontier) -> Cascade:
        return frontier.close_enough() if max_cost is None else frontier.under(max_cost)

    final = _frontier(answers, weights, costs)
    if max_cost is not None and max_cost < final.lowest_price * (1 - 1e-9):
        raise InputError(
            f"No cascade comes under --max-cost {max_cost:g}: the cheapest costs "
            f"{dollars(final.lowest_price)} for each item."
        )
    whole_price = np.nanmean(answers.prices.sum(axis=1))
    other_prices = np.geomspace(max(final.lowest_price, whole_price / 1000), whole_price, _OTHER_PRICES)
    tried = []
    for trial in trials:
        frontier = _frontier(trial.training, trial.weights, costs)
        fresh, cascade = Recorded(trial.held_out, trial.weights, costs), chosen(frontier)
        asked = cascade.first(fresh.outcome(cascade).calls)
        others = {number: fresh.outcome(frontier.under(price)) for number, price in enumerate(other_prices)}
        served = Recorded(trial.held_out, calibrated(frontier.recorded, cascade), costs).served(asked)
        assert served.verdict is not None
        tried.append(
            Tried(served.verdict, served.always_referred, fresh.whole.label, asked, trial.held_out, others)
        )
    cascade = chosen(final)
    return cascade, calibrated(final.recorded, cascade), join_rows(tried)


def _frontier(answers: RecordedVotes, weights: Weights, costs: Floats | None) -> Frontier:
    rows: Integers = np.flatnonzero(answers.all_asked)[: _MOST_CELLS // answers.probabilities[0].size]
    if not len(rows):
        raise InputError("Too few rows have the jury's votes to choose a cascade: run ask on more items.")
    return Frontier(Recorded(take_rows(answers, rows), weights, costs))
