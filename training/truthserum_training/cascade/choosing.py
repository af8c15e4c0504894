"""Which cascade to serve.

A cascade is judged by its regret: the loss that the whole jury expects of the cascade's label, beyond that
of its own. True labels alone would be a noisy guide, since the two differ on few rows, and most rows may
have no label. With too few labels for a confidence, the regret is 1 wherever the two differ.
"""

from dataclasses import dataclass

import numpy as np

from truthserum.arrays import Floats
from truthserum.rules.cascade import Cascade
from truthserum.rules.verdict import expected_costs
from truthserum_training.cascade.recorded import Recorded
from truthserum_training.cascade.search import cascades
from truthserum_training.dataset.target import UNLABELED

CLOSE_ENOUGH = 0.005
"""In mistakes on each row: half a point."""

_MARGIN = 1.15
"""A limit that is just met on the rows that chose it is missed on fresh ones, so this much more is spent."""

_FEWEST_LABELS = 300
"""With fewer, one unlucky row would count for more than half a point."""


@dataclass(frozen=True)
class Candidate:
    cascade: Cascade
    price: float
    highest_price: float  # that fresh rows should come to, on average
    calls: float
    regret: float
    is_close: bool  # to the whole jury


class Frontier:
    """The cascades that some rows suggest."""

    def __init__(self, recorded: Recorded) -> None:
        self.recorded, self._whole = recorded, recorded.whole.label
        probabilities = recorded.whole.probabilities
        classes = recorded.answers.probabilities.shape[2]
        self._mistakes: Floats = 1 - np.eye(classes)
        if probabilities is None:
            self._regrets = self._mistakes[self._whole]
        else:
            if recorded.costs is not None:
                # Half a point is then half a percent of what a mistake costs on average.
                mistake = (probabilities.mean(axis=0) @ recorded.costs).sum() / (classes - 1)
                self._mistakes = recorded.costs / mistake
            expected = expected_costs(probabilities, self._mistakes)
            self._regrets = expected - expected.min(axis=1, keepdims=True)
        self._candidates = list(map(self._candidate, cascades(recorded, self._regrets)))

    @property
    def lowest_price(self) -> float:
        return min(one.price for one in self._candidates)

    def close_enough(self) -> Cascade:
        """The cheapest that is within half a point of the whole jury, with a margin."""
        cheapest = min(one.price for one in self._candidates if one.is_close)
        return _best([one for one in self._candidates if one.is_close and one.price <= _MARGIN * cheapest])

    def under(self, price: float) -> Cascade:
        """The best under a mean price, or else the cheapest."""
        limit = max(price, min(one.highest_price for one in self._candidates)) * (1 + 1e-9)
        return _best([one for one in self._candidates if one.highest_price <= limit])

    def _candidate(self, cascade: Cascade) -> Candidate:
        recorded, outcome = self.recorded, self.recorded.outcome(cascade)
        rows, labels = len(outcome.labels), recorded.answers.labels
        regret = shortfall = float(self._regrets[np.arange(rows), outcome.labels].mean())
        if not recorded.weights.calibrated:
            limits = np.isfinite(cascade.limits).sum() + (len(cascade.limits) < recorded.voters)
            shortfall += limits * recorded.mistakes_of_a_limit / (rows + 1)
        elif len(known := np.flatnonzero(labels != UNLABELED)) >= _FEWEST_LABELS:
            ours, theirs = (
                self._mistakes[labels[known], own[known]] for own in (outcome.labels, self._whole)
            )
            shortfall = max(regret, float(ours.mean() - theirs.mean()))
        price = float(outcome.prices.mean())
        return Candidate(
            cascade=cascade,
            price=price,
            highest_price=price + 2 * float(outcome.prices.std()) / rows**0.5,
            calls=float(outcome.calls.mean()),
            regret=regret,
            is_close=shortfall <= CLOSE_ENOUGH,
        )


def _best(candidates: list[Candidate]) -> Cascade:
    return min(candidates, key=lambda one: (round(one.regret, 9), one.price, one.calls)).cascade
