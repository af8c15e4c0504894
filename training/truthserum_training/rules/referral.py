"""Choosing the confidence under which a decision is referred.

This is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021) with fixed-sequence testing: ever
lower limits are put to an exact binomial test, until one fails. Any limit that passed keeps the promise,
as long as fresh rows are drawn like the held-out ones.
"""

import numpy as np
from scipy.special import betainc

from truthserum.arrays import Flags, Floats, Integers
from truthserum.bundles.manifest import Referral
from truthserum.errors import InputError

_BROKEN_PROMISES = 0.05
"""Half of the 10% allowed. The other half is for the bundle's model, which is not quite any fold's."""

_CLEARLY = 0.01
_LIMITS = 100
_RATES = np.concatenate([np.arange(1, 100) / 10_000, np.arange(10, 1000) / 1000])


def fit_referral(
    confidence: Floats,
    wrong: Flags,
    groups: Integers | None,
    max_error: float,
    periods: Integers | None = None,
) -> Referral:
    """From held-out decisions, (rows,) each. Raises InputError, with the lowest rate that can be met.

    Where the rows come in `periods` of time, the next may be like the worst, so none may break the promise.
    """
    sequence = _Sequence(confidence, wrong, groups, periods)
    if (limit := sequence.lowest_limit(max_error)) is not None:
        return Referral(max_error=max_error, smallest_confidence=limit)
    possible = (rate for rate in _RATES[max_error < _RATES] if sequence.lowest_limit(rate) is not None)
    lowest = next(possible, None)
    advice = "No rate can." if lowest is None else f"The lowest that can is --max-error {lowest:g}."
    raise InputError(
        f"An error of at most {max_error:g} cannot be promised from {len(wrong):,} held-out rows, "
        f"however many are referred. {advice}"
    )


class _Sequence:
    """The limits from the highest down, and for each the rows that are not referred."""

    def __init__(
        self, confidence: Floats, wrong: Flags, groups: Integers | None, periods: Integers | None
    ) -> None:
        order = np.argsort(-confidence, kind="stable")
        ranked = confidence[order]
        ends = np.flatnonzero(np.diff(ranked, append=-1))
        last = np.unique(ends[np.searchsorted(ends, np.linspace(0, len(order) - 1, _LIMITS + 1)[1:])])
        # Halfway to the next row, so that rounding moves none across. The last limit refers nothing.
        self._limits = np.append((ranked[last[:-1]] + ranked[last[:-1] + 1]) / 2, 0)
        together = 1 if groups is None else _design_effects(groups[order])[last]
        self._rows = (last + 1) / together
        self._errors = np.cumsum(wrong[order])[last] / together
        self._expected_errors = np.cumsum(1 - ranked)[last] / together
        # (periods, limits) each, and empty with no periods.
        within = (
            np.empty((0, len(order))) if periods is None else periods[order] == np.unique(periods)[:, None]
        )
        self._rows_by_period = np.cumsum(within, axis=1)[:, last] / together
        self._right_by_period = np.cumsum(within * ~wrong[order], axis=1)[:, last] / together

    def lowest_limit(self, max_error: float) -> float | None:
        # The order must not depend on the outcomes. It starts where the confidences promise the surest pass.
        start = int(((self._expected_errors + 1 - max_error * self._rows) / np.sqrt(self._rows)).argmin())
        chances = _as_few_by_chance(self._errors[start:], self._rows[start:], max_error)
        broken = _as_few_by_chance(self._right_by_period, self._rows_by_period, 1 - max_error) < _CLEARLY
        passed = int(np.cumprod((chances <= _BROKEN_PROMISES) & ~broken[:, start:].any(axis=0)).sum())
        return float(self._limits[start + passed - 1]) if passed else None


def _design_effects(groups: Integers) -> Floats:
    """For the first row, the first two and so on: how many of them count as one observation (Kish).

    The rows of a group may all err together. Each limit has its own, since the surest rows may be a few
    large groups.
    """
    order = np.argsort(groups, kind="stable")
    earlier = np.empty(len(groups))
    earlier[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    # A row that joins k others adds 2k + 1 to the sum of the groups' squared sizes.
    return np.cumsum(2 * earlier + 1) / np.arange(1, len(groups) + 1)


def _as_few_by_chance(errors: Floats, rows: Floats, rate: float) -> Floats:
    """The binomial distribution function, for counts that need not be whole."""
    return np.where(errors < rows, betainc(np.maximum(rows - errors, 1e-9), errors + 1, 1 - rate), 1)
