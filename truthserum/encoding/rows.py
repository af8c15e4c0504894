"""Rows as the graphs take them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Floats, Integers


@dataclass(frozen=True)
class RowWarning:
    """A cell that was imputed or is in doubt. `code` is a stable word: `missing` or `unseen`."""

    column: str
    code: str
    message: str


@dataclass(frozen=True)
class Encoded:
    """What the encoder makes of some rows."""

    features: Floats  # (rows, features), float32, from numbers, categories, booleans and dates
    votes: Integers  # (rows, outside voters), int64: a class or ABSTAIN
    cells: dict[str, list[NDArray[Any]]]  # by column, one array a row, for columns with a graph of their own
    numbers: Floats  # (rows, columns passed as numbers), float64: NaN where missing
    words: NDArray[np.object_]  # (rows, columns passed as words): empty where missing
    warnings: list[tuple[RowWarning, ...]]  # one entry a row

    def __len__(self) -> int:
        return len(self.features)
