"""Number columns whose exact values the panel looks up, for its target encodings.

A lookup needs the very value, so one that floating point has moved is put back. Training looks up only whole
numbers. A bundle of format 2 may also look up decimals, and then goes wrong on rows that were rounded.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from truthserum.arrays import Flags, Floats, Integers
from truthserum.encoding.rows import RowWarning, WarningsByRow
from truthserum.encoding.schema import NumberColumn

_FLOAT32_ERROR = 2.0**-23
_NEARLY_WHOLE = 1e-3
_CROWDED = 0.05
_STEPS = 10.0 ** -np.arange(10)
_SHORT_BY_CHANCE = 0.15
"""One value in ten ends in a zero."""

_RETRAIN = "This model looks up exact decimal values, so rounding misleads it: train it again."


def are_whole(column: NumberColumn, features: Floats) -> bool:
    """Whether these float32 features stand for whole numbers. That of a blank, 0, may stand for a half."""
    offsets = features[features != 0].astype(np.float64) * column.scale
    values = offsets + column.median
    return bool((np.abs(values - values.round()) <= np.abs(offsets) * _FLOAT32_ERROR).all())


class NumberLevels:
    """`features` has the known features of each such column, the most telling first, by its position."""

    def __init__(self, columns: Sequence[NumberColumn], features: Mapping[int, Floats]) -> None:
        known = {at: _KnownValues(columns[at], own) for at, own in features.items() if at < len(columns)}
        self._codes = {at: values for at, values in known.items() if values.whole}
        self._decimals = {at: values for at, values in known.items() if not values.whole}

    def restore(self, numbers: Floats, warned: WarningsByRow) -> None:
        """In place, in (rows, number columns)."""
        for at, values in self._codes.items():
            values.restore(numbers[:, at])
        if self._decimals:
            self._restore_decimals(numbers, warned)

    def _restore_decimals(self, numbers: Floats, warned: WarningsByRow) -> None:
        """Fresh rows miss too, and such a model expects that. It does not expect other decimals."""
        missed = np.array([values.restore(numbers[:, at]) for at, values in self._decimals.items()])
        off = np.array([values.decimals_off(numbers[:, at]) for at, values in self._decimals.items()])
        given = (~np.isnan(numbers[:, list(self._decimals)])).sum(axis=1)
        # Any one value may end in a zero by chance. But the first column alone can decide the label.
        rounded = (2 * (off > 0).sum(axis=0) >= given) | (off[0] + missed[0] >= 2)
        names = [values.column.name for values in self._decimals.values()]
        for row in np.flatnonzero(missed.any(axis=0)).tolist():
            if rounded[row]:
                message = f"It is not written with the decimals that it had in training. {_RETRAIN}"
                warned[row].append(RowWarning(names[(off[:, row] > 0).argmax()], "rounded", message))
            else:
                message = f"It was not seen in training. {_RETRAIN}"
                warned[row].append(RowWarning(names[missed[:, row].argmax()], "unseen", message))


class _KnownValues:
    def __init__(self, column: NumberColumn, features: Floats) -> None:
        self.column, self.whole = column, are_whole(column, features)
        self._values = np.sort(features).astype(np.float64) * column.scale + column.median
        self._midpoints = (self._values[1:] + self._values[:-1]) / 2
        # A value has been through float32 on its way here, and so has the feature of the known one.
        error = (np.abs(self._values) + np.abs(self._values - column.median) / 2) * _FLOAT32_ERROR
        # Among long codes that follow one another, a new one must not pass for its neighbour.
        if self.whole and (np.diff(self._values) < 2 * error[1:]).sum() > _CROWDED * len(error):
            error[:] = 0
        self._tolerances = error.clip(min=_NEARLY_WHOLE if self.whole else 0)
        self._usual_decimals = np.quantile(
            self._decimals_of(self._values), [_SHORT_BY_CHANCE, 1], method="lower"
        )

    def restore(self, numbers: Floats) -> Flags:
        """In place. Returns which are neither known nor missing."""
        nearest = np.searchsorted(self._midpoints, numbers)
        values = self._values[nearest]
        distances, tolerances = np.abs(numbers - values), self._tolerances[nearest]
        np.copyto(numbers, values, where=distances <= tolerances)
        return distances > tolerances

    def decimals_off(self, numbers: Floats) -> Floats:
        """How many decimals each has fewer than most known values, or more than any."""
        decimals = self._decimals_of(numbers)
        return np.where(np.isnan(numbers), 0, np.abs(decimals - decimals.clip(*self._usual_decimals)))

    def _decimals_of(self, numbers: Floats) -> Integers:
        """As far as float32 shows them."""
        error = (np.abs(numbers) + np.abs(numbers - self.column.median)) * _FLOAT32_ERROR
        in_steps = numbers[:, None] / _STEPS
        decimals: Integers = (np.abs(in_steps - in_steps.round()) * _STEPS > error[:, None]).sum(axis=1)
        return decimals
