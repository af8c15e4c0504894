"""Drift: how far recorded decisions have moved from the training rows."""

from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np
import orjson

from truthserum.api.audit import Drift
from truthserum.arrays import Floats, Integers
from truthserum.encoding.profile import Spread, bin_disagreement, bin_rows
from truthserum_service.audit.reading import Stored
from truthserum_service.audit.sources import Training

LARGE_SHIFT = 0.25
FEWEST_ROWS = 30
"""With fewer, even a column whose values all lie beyond training's may not be named."""

_FALSE_ALARM = 0.002
"""The chance that a sample of unshifted rows names any shift. A scorecard shows dozens of samples."""

_SMALLEST_SHARE = 1e-4


class Baseline:
    """Some columns' spreads in training. Their bins lie end to end, so that all are compared at once."""

    def __init__(self, spreads: Sequence[Spread], training_rows: int) -> None:
        sizes = np.array([len(spread.shares) for spread in spreads], dtype=np.int64)
        self._training_rows = training_rows
        self._starts, self._sizes = sizes.cumsum() - sizes, sizes.repeat(sizes)
        self._expected = np.maximum([share for spread in spreads for share in spread.shares], _SMALLEST_SHARE)
        self._freedom = np.maximum([np.count_nonzero(spread.shares) - 1 for spread in spreads], 1)

    def shifts(self, bins: Integers, chance: float) -> tuple[list[float], list[bool]]:
        """From (rows, columns), each column's population stability index, and whether it has shifted.

        The index is the sum over bins of (live - training) * ln(live / training). Live shares are pulled
        towards training's by one row a bin, or a few rows would look like drift. `chance` is that of a false
        alarm in any column.
        """
        counts = np.bincount((bins + self._starts).ravel(), minlength=len(self._expected))
        live = (counts + self._sizes * self._expected) / (len(bins) + self._sizes)
        indices = np.add.reduceat((live - self._expected) * np.log(live / self._expected), self._starts)
        limits = np.maximum(self._by_chance(len(bins), chance / max(len(indices), 1)), LARGE_SHIFT)
        return indices.tolist(), (indices > limits).tolist()

    def _by_chance(self, rows: int, chance: float) -> Floats:
        """The indices that two samples from one population exceed only with this `chance`.

        Each is (1 / rows + 1 / training_rows) times a chi-squared variable (Yurdakul and Naranjo, 2020),
        whose quantile is Wilson and Hilferty's.
        """
        variance = 2 / (9 * self._freedom)
        quantile: Floats = self._freedom * (1 - variance - NormalDist().inv_cdf(chance) * variance**0.5) ** 3
        return quantile * (1 / rows + 1 / self._training_rows)


class BinnedRecords:
    """Records of one source, each kept only as its bins."""

    def __init__(self, training: Training, batches: Iterable[Sequence[Stored]]) -> None:
        self._profile = profile = training.profile
        self._baseline = Baseline([profile.disagreement, *profile.columns], profile.rows)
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
        indices, shifted = self._baseline.shifts(bins, _FALSE_ALARM)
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
