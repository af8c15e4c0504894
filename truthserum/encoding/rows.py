"""Rows as the graphs take them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class RowWarning:
    """A cell that was imputed or is suspect. `code` is `missing`, `unseen`, `extreme` or `rounded`."""

    column: str
    code: str
    message: str

    def without_training_values(self) -> "RowWarning":
        """A message may give a median or a level only in a last clause, of what the cell was taken as."""
        finding, clause, _ = self.message.partition(": taken as ")
        return RowWarning(self.column, self.code, f"{finding}.") if clause else self


WARNING_CODES = ("missing", "unseen", "extreme", "rounded")
REFERRING_CODES = ("extreme", "rounded")
"""A row with a warning of one of these codes is referred."""

WarningsByRow = defaultdict[int, list[RowWarning]]


def extreme_value(column: str) -> RowWarning:
    return RowWarning(column, "extreme", "It lies far beyond the values of training, so the row is referred.")


@dataclass(frozen=True)
class Encoded:
    """What the encoder makes of some rows."""

    features: Floats  # (rows, features), float32, from numbers, categories, booleans and dates
    votes: Integers  # (rows, outside voters), int64: a class or ABSTAIN
    vote_probability: Floats  # like `votes`: what each voter stated for its vote, or NaN
    vote_agreement: Floats  # like `votes`: the share that each expects to agree with it, or NaN
    cells: dict[str, list[NDArray[Any]]]  # by column, one array a row, for columns with a graph of their own
    numbers: Floats  # (rows, columns passed as numbers), float64: NaN where missing
    words: NDArray[np.object_]  # (rows, columns passed as words): empty where missing
    warnings: list[tuple[RowWarning, ...]]  # one entry a row
    unfamiliar: Flags  # (rows,): the model has no basis for these, whatever confidence it gives them

    def __len__(self) -> int:
        return len(self.features)
