"""The run of later rows on which the model did clearly worst, by a scan statistic (Kulldorff, 1997).

Each block of later rows is decided by voters that learned the blocks before it, so they recover from a
change. The served model cannot, and an average over the blocks would hide what the next change will cost.
"""

import numpy as np
from scipy.special import rel_entr

from truthserum.arrays import Flags, Floats, Integers

_EDGES = 100
_FEWEST_ROWS, _SMALLEST_SHARE = 20, 0.02

_CLEAR = 10.0
"""The log of the likelihood ratio, which an even rate of errors reaches about once in 500 tables."""

_MUCH_WORSE = 0.5
"""In standard deviations of one row's error: 15 points at an accuracy of 90%."""


def worst_period(wrong: Flags, times: Integers, groups: Integers | None) -> Flags | None:
    """(rows,) each. None unless some period has clearly, and much, more errors than the other rows."""
    order = np.argsort(times, kind="stable")
    ordered, total = times[order], len(times)
    edges = np.unique([*np.searchsorted(ordered, ordered[np.arange(_EDGES) * total // _EDGES]), total])
    starts, ends = (edges[side] for side in np.triu_indices(len(edges), 1))
    usable = (ends - starts >= max(_FEWEST_ROWS, _SMALLEST_SHARE * total)) & (ends - starts < total)
    starts, ends = starts[usable], ends[usable]
    errors, rows, rate = np.append(0, np.cumsum(wrong[order])), ends - starts, wrong.mean()
    inside = (errors[ends] - errors[starts]) / rows
    outside = (errors[-1] - errors[ends] + errors[starts]) / (total - rows)
    evidence = rows * _divergence(inside, rate) + (total - rows) * _divergence(outside, rate)
    evidence[inside - outside <= _MUCH_WORSE * wrong.std()] = 0
    if not evidence.any():
        return None
    if groups is not None:
        # The rows of a group may all err together, so several of them count as one (Kish).
        strongest = evidence.argmax()
        sizes = np.bincount(groups[order[starts[strongest] : ends[strongest]]])
        evidence *= sizes.sum() / np.square(sizes).sum()
    if evidence.max() <= _CLEAR:
        return None
    # The strongest evidence is for a period that takes in the slow recovery too.
    worst = np.where(evidence > _CLEAR, _at_least(inside, rows), 0).argmax()
    period: Flags = (times >= ordered[starts[worst]]) & (times <= ordered[ends[worst] - 1])
    return period


def _at_least(rates: Floats, rows: Integers) -> Floats:
    """Wilson's lower bound, at three standard errors so that chance does not pick a short period."""
    slack = 9 / rows
    bound: Floats = (rates + slack / 2 - np.sqrt(slack * (rates * (1 - rates) + slack / 4))) / (1 + slack)
    return bound


def _divergence(rates: Floats, rate: float) -> Floats:
    divergence: Floats = rel_entr(rates, rate) + rel_entr(1 - rates, 1 - rate)
    return divergence
