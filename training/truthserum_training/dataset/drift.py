"""Whether the latest rows are harder to decide from earlier rows than from a random sample."""

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.measures.statistics import paired_p_value
from truthserum_training.dataset.quick_model import one_hot, residuals

_EARLIER_SHARE = 0.6
_FEWEST_ROWS = 20

_CLEARLY_WORSE = 0.05
"""The squared error that is added, as a share of the label's variance: about two points of accuracy."""

_BY_CHANCE = 0.002


def later_rows_do_worse(features: Floats, labels: Integers, times: Integers, groups: Integers) -> bool:
    """The rows are in random order. Both ways learn from as many rows, and never from a row's own group."""
    is_later = times >= np.quantile(times, _EARLIER_SHARE, method="higher")
    later, earlier = np.flatnonzero(is_later), np.flatnonzero(~np.isin(groups, groups[is_later]))
    if min(len(later), len(earlier)) < _FEWEST_ROWS:
        return False
    truth = one_hot(labels)
    added = np.square(residuals(features, truth, earlier, later)).sum(axis=1)
    halves = np.unique(groups[later], return_inverse=True)[1] % 2
    for half in np.unique(halves):
        held_out = later[halves == half]
        sample = np.flatnonzero(~np.isin(groups, groups[held_out]))[: len(earlier)]
        added[halves == half] -= np.square(residuals(features, truth, sample, held_out)).sum(axis=1)
    large = added.mean() > _CLEARLY_WORSE * truth.var(axis=0).sum()
    return bool(large and paired_p_value(added, groups[later]) < _BY_CHANCE)
