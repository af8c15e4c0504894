"""Whether the latest rows are harder to decide from earlier rows than they should be."""

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.measures.statistics import paired_p_value
from truthserum_training.dataset.quick_model import one_hot, residuals

_EARLIER_SHARES = (0.6, 0.5, 0.75, 0.9, 0.97)
"""A forest learns a new rule from a few rows, so a change shows only at a cut that is near it."""

_FEWEST_ROWS = 20

_CLEARLY_WORSE = 0.05
"""The squared error that is added, as a share of the label's variance: about two points of accuracy."""

_WORSE_THAN_A_CONSTANT = 0.5
"""Likewise, and well above what a forest adds by learning noise."""

_BY_CHANCE = 0.001


def later_rows_do_worse(features: Floats, labels: Integers, times: Integers, groups: Integers) -> bool:
    """The rows are in random order. No forest learns from the group of a row that it decides."""
    truth, ordered = one_hot(labels), np.sort(times)
    places = (min(int(share * len(times)), max(len(times) - _FEWEST_ROWS, 0)) for share in _EARLIER_SHARES)
    cuts = dict.fromkeys(ordered[place] for place in places)
    return any(_worse_after(cut, features, truth, times, groups) for cut in cuts)


def _worse_after(cut: int, features: Floats, truth: Floats, times: Integers, groups: Integers) -> bool:
    later = np.flatnonzero(times >= cut)
    earlier = np.flatnonzero(~np.isin(groups, groups[later]))
    if min(len(later), len(earlier)) < _FEWEST_ROWS:
        return False
    errors = np.square(residuals(features, truth, earlier, later)).sum(axis=1)

    def clearly_above(others: Floats, share: float) -> bool:
        large = (errors - others).mean() > share * truth.var(axis=0).sum()
        return bool(large and paired_p_value(errors - others, groups[later]) < _BY_CHANCE)

    # A change among the very last rows leaves too few for the second comparison to learn it from.
    of_a_constant = np.square(truth[later] - truth[earlier].mean(axis=0)).sum(axis=1)
    if clearly_above(of_a_constant, _WORSE_THAN_A_CONSTANT):
        return True
    # Each half of the later rows is decided again, from a sample of all times that is as large.
    halves, of_a_sample = np.unique(groups[later], return_inverse=True)[1] % 2, np.empty(len(later))
    for half in np.unique(halves):
        held_out = later[halves == half]
        sample = np.flatnonzero(~np.isin(groups, groups[held_out]))[: len(earlier)]
        of_a_sample[halves == half] = np.square(residuals(features, truth, sample, held_out)).sum(axis=1)
    return clearly_above(of_a_sample, _CLEARLY_WORSE)
