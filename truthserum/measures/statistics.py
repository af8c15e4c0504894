"""95% intervals and paired tests.

Rows that are not independent, such as copies or one patient's visits, share a number in `groups`, and
count together as one observation. In a tally, each entry stands for `counts` independent rows. In a
sample that was drawn unevenly, a row counts in proportion to its entry in `weights`.
"""

from collections.abc import Sequence
from math import erfc, sqrt

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.measures.figures import Estimate

Z = 1.959964

_MOST_TO_SHUFFLE = 300
"""With more changed groups than this, the sum of their changes is as good as normal."""

_SHUFFLES = 20_000


def wilson(value: float, rows: float) -> Estimate:
    pull = Z**2 / rows
    centre = (value + pull / 2) / (1 + pull)
    reach = sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    low, high = max(centre - reach, 0), min(centre + reach, 1)
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def by_group(values: Floats, groups: Integers | None) -> Floats:
    """The sum of each group's values."""
    if groups is None:
        return values
    return np.bincount(np.unique(groups, return_inverse=True)[1], values).astype(np.float64)


def bounded(
    value: float,
    influence: Floats,
    groups: Integers | None,
    counts: Integers | None = None,
    weights: Floats | None = None,
) -> Estimate:
    """A score from 0 to 1, given what each row adds to its error, (rows,).

    The interval is Wilson's for a proportion with that variance, which stays inside [0, 1] and does not
    vanish when every answer is right.
    """
    value = min(max(value, 0), 1)
    spread, (variance, observations) = value * (1 - value), _variance(influence, groups, counts)
    rows = _rows(influence, counts) if weights is None else effective_rows(weights, counts)
    if min(spread, variance) <= 1e-15:
        return wilson(value, min(rows, observations))
    return wilson(value, min(rows, spread / variance))


def effective_rows(weights: Floats, counts: Integers | None = None) -> float:
    """Kish's: how many rows of equal weight would measure a mean as well."""
    mean_weight, mean_square = (np.average(powers, weights=counts) for powers in (weights, weights**2))
    return float(_rows(weights, counts) * mean_weight**2 / mean_square)


def rate(
    hits: Flags, groups: Integers | None = None, counts: Integers | None = None, weights: Floats | None = None
) -> Estimate:
    """The share of rows that are hits."""
    return bounded(*_mean_and_influence(hits, counts, weights), groups, counts, weights)


def mean(
    values: Floats,
    groups: Integers | None = None,
    counts: Integers | None = None,
    weights: Floats | None = None,
) -> Estimate:
    """The mean of values that are never negative, with a normal interval."""
    value, influence = _mean_and_influence(values, counts, weights)
    variance, observations = _variance(influence, groups, counts)
    reach = Z * sqrt(variance * observations / max(observations - 1, 1))
    return Estimate(value=value, low=max(value - reach, 0), high=value + reach)


def _mean_and_influence(
    values: Floats | Flags, counts: Integers | None, weights: Floats | None
) -> tuple[float, Floats]:
    weights = np.ones(len(values)) if weights is None else weights
    totals = weights if counts is None else weights * counts
    value = float(np.average(values, weights=totals))
    return value, (values - value) * weights / totals.sum()


def _rows(values: Floats | Flags, counts: Integers | None) -> int:
    return len(values) if counts is None else int(counts.sum())


def _variance(influence: Floats, groups: Integers | None, counts: Integers | None) -> tuple[float, int]:
    """Of an estimate, and the number of independent observations behind it."""
    squares = np.square(by_group(influence, groups))
    return float(squares.sum() if counts is None else squares @ counts), _rows(squares, counts)


def gain(changes: Floats, groups: Integers | None = None) -> Estimate:
    """The mean of what each row gained by one answer in place of another.

    The interval is Bonett and Price's: it supposes one more group that gained and one more that lost, so
    it does not vanish where few rows changed.
    """
    sums = by_group(changes, groups)
    size = len(changes) / len(sums)
    step = float(np.abs(sums[sums != 0]).mean()) if sums.any() else size
    padded = np.append(sums, [step, -step]) / size
    centre, reach = float(padded.mean()), Z * float(padded.std()) / sqrt(len(padded))
    largest, value = float(np.abs(padded).max()), float(changes.mean())
    return Estimate(
        value=value,
        low=min(max(centre - reach, -largest), value),
        high=max(min(centre + reach, largest), value),
    )


def paired_p_value(changes: Floats, groups: Integers | None = None) -> float:
    """Two-sided: how often the changes would add up to as much, had each group's sign come from a coin.

    Where all changes are of one size, this is McNemar's exact test.
    """
    sums = by_group(changes, groups).round(12)
    sums = sums[sums != 0]
    sizes, total = np.abs(sums), abs(float(sums.sum()))
    if len(np.unique(sizes)) <= 1:
        return mcnemar(int((sums > 0).sum()), int((sums < 0).sum()))
    if len(sums) > _MOST_TO_SHUFFLE:
        return erfc(total / sqrt(2 * np.square(sizes).sum()))
    distinct, counts = np.unique(sizes, return_counts=True)
    heads = np.random.default_rng(0).binomial(counts, 0.5, (_SHUFFLES, len(counts)))
    return float((1 + (np.abs((2 * heads - counts) @ distinct) >= total - 1e-9).sum()) / (1 + _SHUFFLES))


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value: how often a fair coin splits the changed rows this unevenly."""
    if fixed == broken:
        return 1.0
    changed, fewer = fixed + broken, np.arange(1, min(fixed, broken) + 1)
    log_ways = np.append(0, np.cumsum(np.log((changed - fewer + 1) / fewer)))
    return min(1.0, 2 * float(np.exp(log_ways - changed * np.log(2)).sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raise p-values so that a threshold bounds the chance of any false discovery among them."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(float(p_value), 1.0) for p_value in adjusted]
