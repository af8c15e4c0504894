"""Drift: how far recorded decisions have moved from the training rows."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np
import orjson

from truthserum.api.audit import Drift
from truthserum.arrays import Integers
from truthserum.encoding.profile import Spread, bin_disagreement, bin_rows
from truthserum_service.audit.reading import Stored
from truthserum_service.audit.sources import Training

LARGE_SHIFT = 0.25
FEWEST_ROWS = 30
"""With fewer, even a column whose values all lie beyond training's may not be named."""

_FALSE_ALARM = 0.002
"""The chance that a sample of unshifted rows names any shift. A scorecard shows dozens of samples."""

_SMALLEST_SHARE = 1e-4


def stability_index(counts: Integers, training: Sequence[float]) -> float:
    """The population stability index: the sum over bins of (live - training) * ln(live / training).

    Live shares are pulled towards training's by one row a bin, or a few rows would look like drift.
    """
    expected = np.maximum(training, _SMALLEST_SHARE)
    live = (counts + len(counts) * expected) / (counts.sum() + len(counts))
    return float(((live - expected) * np.log(live / expected)).sum())


def by_chance(bins: int, rows: int, training_rows: int, chance: float) -> float:
    """The index that two samples from one population exceed only with this `chance`.

    It is (1 / rows + 1 / training_rows) times a chi-squared variable (Yurdakul and Naranjo, 2020), whose
    quantile is Wilson and Hilferty's.
    """
    freedom = max(bins - 1, 1)
    variance = 2 / (9 * freedom)
    quantile = freedom * (1 - variance - NormalDist().inv_cdf(chance) * sqrt(variance)) ** 3
    return quantile * (1 / rows + 1 / training_rows)


def shift_of(bins: Integers, spread: Spread, training_rows: int, chance: float) -> tuple[float, bool]:
    """The index of rows that fell into these bins, and whether it is both large and beyond `chance`."""
    index = stability_index(np.bincount(bins, minlength=len(spread.bins)), spread.shares)
    used = int(np.count_nonzero(spread.shares))
    return index, index > LARGE_SHIFT and index > by_chance(used, len(bins), training_rows, chance)


class BinnedRecords:
    """Records of one source, each kept only as its bins."""

    def __init__(self, training: Training, batches: Iterable[Sequence[Stored]]) -> None:
        self._profile = profile = training.profile
        self._spreads: list[Spread] = [profile.disagreement, *profile.columns]
        self._bins: dict[str, Integers] = {}
        for batch in batches:
            posteriors = (orjson.loads(row.decision)["surprisingly_popular"]["posterior"] for row in batch)
            disagreement = bin_disagreement(profile, [1 - max(shares.values()) for shares in posteriors])
            inputs = bin_rows(profile, training.table_schema, [orjson.loads(row.input) for row in batch])
            bins = np.column_stack([disagreement, *inputs.values()])
            self._bins.update(zip((row.id for row in batch), bins, strict=True))

    def drift(self, ids: Iterable[str]) -> Drift | None:
        profile, bins = self._profile, np.array([self._bins[id] for id in ids if id in self._bins])
        if not len(bins):
            return None
        indices, shifted = [], []
        for spread, own in zip(self._spreads, bins.T, strict=True):
            index, is_large = shift_of(own, spread, profile.rows, _FALSE_ALARM / len(self._spreads))
            indices.append(index)
            shifted.append(is_large)
        inputs = {column.name: index for column, index in zip(profile.columns, indices[1:], strict=True)}
        moved = [name for name, large in zip(inputs, shifted[1:], strict=True) if large]
        return Drift(
            rows=len(bins),
            disagreement=indices[0],
            inputs=inputs,
            unanimous_share=float((bins[:, 0] == 0).mean()),
            training_unanimous_share=profile.disagreement.shares[0],
            shifted_inputs=sorted(moved, key=lambda name: -inputs[name]),
            disagreement_shifted=shifted[0],
            too_few=len(bins) < FEWEST_ROWS,
        )
