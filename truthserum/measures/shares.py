"""True shares and means, from predictions for all items and true labels for a random few.

This is prediction-powered inference (Angelopoulos and others, Science 2023) with the tuned weight of PPI++:
the mean prediction, corrected by the predictions' mean error on the checked items. Bad predictions widen the
interval, and do not bias it. The figures are for these very items, so they are exact once all are checked.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.frozen import FrozenModel
from truthserum.measures.figures import Estimate
from truthserum.measures.statistics import Z, wilson

_FEWEST_TO_WEIGH = 10
"""With fewer checked items, how good the predictions are cannot be told, and they are not used."""

_TRUST_IN_SKEW = 0.5
"""A sample's skew is partly chance, and that part leans the same way as the chance in its mean."""

_UNSEEN_ERRORS = 1.5
"""A sample with no mistake does not show that there are none."""


@dataclass(frozen=True, kw_only=True)
class Stratum:
    """Items that all had the same chance of being checked. No prediction has seen its own item's label."""

    items: int
    mean_prediction: Floats  # (classes,): the probabilities, or the share of the answers, over all its items
    predictions: Floats  # (checked items, classes)
    truth: Floats  # (checked items, classes): 1 for the true label, and 0 for the others
    counts: Integers | None = None  # for a tally: how many checked items each row stands for


class Shares(FrozenModel):
    """Of some items' true labels. Where they are None, `reason` says why."""

    items: int
    labelled: int
    shares: dict[str, Estimate] | None = None
    mean_grade: Estimate | None = None  # only with the objective `distance`
    reason: str | None = None


class Difference(FrozenModel):
    """The figures of `group` less those of `other`."""

    group: str
    other: str
    shares: dict[str, Estimate]
    mean_grade: Estimate | None


def true_shares(strata: Sequence[Stratum]) -> list[Estimate] | None:
    """Each class's share of all the items. None if some stratum has items, and none of them was checked."""
    strata = [stratum for stratum in strata if stratum.items]
    if not strata or not all(len(stratum.truth) for stratum in strata):
        return None
    weights = np.array([stratum.items for stratum in strata]) / sum(stratum.items for stratum in strata)
    return [_weighted_sum(weights, parts) for parts in zip(*map(_means, strata), strict=True)]


def true_mean(strata: Sequence[Stratum], grades: Floats) -> Estimate | None:
    """The mean of the true labels, where `grades`, (classes,), is the number that each class stands for."""
    lowest, span = grades.min(), np.ptp(grades)
    scaled = ((grades - lowest) / span)[:, None]
    found = true_shares(
        [
            replace(
                stratum,
                mean_prediction=stratum.mean_prediction @ scaled,
                predictions=stratum.predictions @ scaled,
                truth=stratum.truth @ scaled,
            )
            for stratum in strata
        ]
    )
    if found is None:
        return None
    return Estimate(**{name: lowest + span * figure for name, figure in found[0]})


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first less the second, for estimates from different items."""
    return _weighted_sum(np.array([1.0, -1.0]), [first, second])


def differences(groups: Mapping[str, Shares]) -> list[Difference]:
    """Of each group from each earlier one, where both have shares."""
    return [
        Difference(
            group=name,
            other=other_name,
            shares={label: difference(share, other.shares[label]) for label, share in own.shares.items()},
            mean_grade=own.mean_grade and other.mean_grade and difference(own.mean_grade, other.mean_grade),
        )
        for (other_name, other), (name, own) in combinations(groups.items(), 2)
        if own.shares and other.shares
    ]


def _means(stratum: Stratum) -> list[Estimate]:
    """Of each column of `truth`, whose values run from 0 to 1."""
    counts = np.ones(len(stratum.truth), np.int64) if stratum.counts is None else stratum.counts
    checked = int(counts.sum())
    alone = counts @ stratum.truth / checked
    if checked >= stratum.items:
        return [Estimate(value=value, low=value, high=value) for value in alone]
    weight = _weight_of_predictions(stratum, counts)
    errors = stratum.truth - weight * stratum.predictions
    mean_error = counts @ errors / checked
    values = (weight * stratum.mean_prediction + mean_error).clip(0, 1)
    errors -= mean_error
    pull = Z**2 * (1 - checked / stratum.items) / checked
    lows = (values - _reach(-errors, counts, pull)).clip(min=0)
    highs = (values + _reach(errors, counts, pull)).clip(max=1)
    return [
        _no_wider(Estimate(value=value, low=low, high=high), wilson(mean, checked))
        for value, low, high, mean in zip(values, lows, highs, alone, strict=True)
    ]


def _reach(errors: Floats, counts: Integers, pull: float) -> Floats:
    """How far the mean error may lie above that of these centred errors, (checked items, columns).

    It is Wilson's interval for any values: were the mean d higher, the variance would be higher by
    `slope` * d - d * d. The slope comes from the errors' skew, and from unseen errors in that direction.
    """
    squares, cubes = counts @ np.square(errors), counts @ errors**3
    variance = squares / max(counts.sum() - 2, 1)
    slope = (_TRUST_IN_SKEW * cubes + _UNSEEN_ERRORS) / (squares + _UNSEEN_ERRORS)
    root = np.sqrt(np.square(pull * slope) + 4 * (1 + pull) * pull * variance)
    reach: Floats = (pull * slope + root) / (2 * (1 + pull))
    return reach


def _weight_of_predictions(stratum: Stratum, counts: Integers) -> float:
    """The slope that leaves the least error. One for all classes keeps the shares' sum at 1."""
    spread = stratum.predictions - counts @ stratum.predictions / counts.sum()
    if counts.sum() < _FEWEST_TO_WEIGH or not (variance := (counts @ np.square(spread)).sum()) > 1e-9:
        return 0.0
    return float(np.clip((counts @ (spread * stratum.truth)).sum() / variance, 0, 1))


def _no_wider(estimate: Estimate, other: Estimate) -> Estimate:
    scale, value = min((other.high - other.low) / (estimate.high - estimate.low), 1), estimate.value
    return Estimate(
        value=value, low=value - scale * (value - estimate.low), high=value + scale * (estimate.high - value)
    )


def _weighted_sum(weights: Floats, parts: Sequence[Estimate]) -> Estimate:
    """Newcombe's way to join independent intervals: their reaches on each side add up as variances do."""
    values, lows, highs = weights * np.array([(part.value, part.low, part.high) for part in parts]).T
    below, above = values - np.minimum(lows, highs), np.maximum(lows, highs) - values
    value = values.sum()
    return Estimate(value=value, low=value - np.linalg.norm(below), high=value + np.linalg.norm(above))
