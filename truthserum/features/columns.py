"""One coder for each kind of column but numbers, which the encoder takes all together.

To add a kind, add its column to `schema.Column` and its coder to `coder_for`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthserum.arrays import Floats, Integers
from truthserum.cells import Notation, shown
from truthserum.cells.dates import date_parts, read_date
from truthserum.cells.images import read_image
from truthserum.cells.text import terms_of
from truthserum.cells.tokens import read_tokenizer, tokens_of
from truthserum.cells.words import BLANKS, PLACEHOLDERS, Lookup, key_of, text_of
from truthserum.features.rows import RowWarning
from truthserum.features.schema import (
    BooleanColumn,
    CategoryColumn,
    ClassFinder,
    Column,
    DateColumn,
    NumberColumn,
)
from truthserum.rules.majority import ABSTAIN

BOUND = 1e6
"""No feature goes beyond this many standard deviations, so that no graph overflows."""

OWN_FEATURES = 96
SHARED_FEATURES = 32
"""A category's most common levels have a feature each, and the next take turns at the shared ones."""

NO_FEATURE = -1


class Coder(ABC):
    """Reads the cells of one column."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def read(self, cell: object, notation: Notation) -> tuple[Any, RowWarning | None]:
        """What the cell stands for. Raises CellError."""


class FeatureCoder(Coder):
    """A column that becomes `width` of the encoder's features."""

    width: int
    numeric: bool

    @abstractmethod
    def fill(self, features: Floats, values: Sequence[Any]) -> None:
        """Write what `read` gave into `features`, (rows, width), which starts as zeros."""


class CellCoder(Coder):
    """A column with a graph of its own: `read` gives that graph's `cell`."""


class LevelCoder(FeatureCoder):
    """Categories and booleans, one-hot. Of two levels only the less common has a feature."""

    numeric = False

    def __init__(self, column: CategoryColumn | BooleanColumn) -> None:
        super().__init__(column.name)
        if isinstance(column, BooleanColumn):
            self.levels, common = [str(column.mode).lower(), str(not column.mode).lower()], 2
        else:
            self.levels, common = column.levels, column.common
        has_rare = common < len(self.levels)
        if len(self.levels) + column.blank_is_level == 2 and not has_rare:
            self.width = 1
            self.level_features, blank = [NO_FEATURE, 0][: len(self.levels)], 0
        else:
            blank = min(common, OWN_FEATURES + SHARED_FEATURES)
            self.width = blank + column.blank_is_level
            self.level_features = [_feature_of(position, common) for position in range(len(self.levels))]
        self._lookup = Lookup(self.levels)
        self._blank = blank if column.blank_is_level else self.level_features[0]
        self._unseen = NO_FEATURE if has_rare else self._blank
        imputed = "blank, as in some training rows" if column.blank_is_level else shown(self.levels[0])
        self._taken_as = "a rare value" if has_rare else imputed
        self._missing = RowWarning(self.name, "missing", f"No value: taken as {imputed}.")

    def read(self, cell: object, notation: Notation) -> tuple[int, RowWarning | None]:
        if (position := self._lookup.position(cell)) is not None:
            return self.level_features[position], None
        if key_of(cell) in PLACEHOLDERS:
            return self._blank, self._missing
        message = f"{shown(cell)} was not seen in training: taken as {self._taken_as}."
        return self._unseen, RowWarning(self.name, "unseen", message)

    def fill(self, features: Floats, values: Sequence[int]) -> None:
        np.equal(np.array(values)[:, None], np.arange(self.width), out=features)

    def features_in(self, features: Floats) -> Integers:
        """The inverse of `fill`."""
        return np.where(features.any(axis=1), features.argmax(axis=1), NO_FEATURE)


def _feature_of(position: int, common: int) -> int:
    if position >= common:
        return NO_FEATURE
    return position if position < OWN_FEATURES else OWN_FEATURES + (position - OWN_FEATURES) % SHARED_FEATURES


class DateCoder(FeatureCoder):
    numeric = True

    def __init__(self, column: DateColumn) -> None:
        super().__init__(column.name)
        self.width = len(column.parts)
        self._column = column
        self._positions = [part.position for part in column.parts]
        self._centres = np.array([part.centre for part in column.parts])
        self._scales = np.array([part.scale for part in column.parts])
        self._missing = RowWarning(
            self.name, "missing", f"No value: taken as the median, {column.example()}."
        )

    def read(self, cell: object, notation: Notation) -> tuple[float, RowWarning | None]:
        seconds = read_date(cell, notation.date_order or self._column.order)
        return (self._column.median, self._missing) if math.isnan(seconds) else (seconds, None)

    def fill(self, features: Floats, values: Sequence[float]) -> None:
        parts = date_parts(np.array(values, dtype=np.float64))[:, self._positions]
        features[:] = np.clip((parts - self._centres) / self._scales, -BOUND, BOUND)


class TextCoder(CellCoder):
    def __init__(self, name: str, tokenizer: bytes | None) -> None:
        super().__init__(name)
        self._cut: Callable[[str], NDArray[np.int64]] = (
            terms_of if tokenizer is None else partial(tokens_of, tokenizer=read_tokenizer(tokenizer))
        )

    def read(self, cell: object, notation: Notation) -> tuple[NDArray[np.int64], RowWarning | None]:
        if text := filled_text(cell):
            return self._cut(text), None
        return self._cut(""), RowWarning(self.name, "missing", "No value: taken as an empty text.")


def filled_text(cell: object) -> str:
    """Empty for a blank in any spelling."""
    text = text_of(cell)
    return "" if len(text) < 10 and text.lower() in BLANKS else text


class ImageCoder(CellCoder):
    def __init__(self, name: str, side: int) -> None:
        super().__init__(name)
        self._side = side

    def read(self, cell: object, notation: Notation) -> tuple[NDArray[np.uint8], RowWarning | None]:
        # Base64 may be longer than any text is allowed to be.
        if (isinstance(cell, str) and len(cell) > 100) or filled_text(cell):
            return read_image(cell, self._side), None
        grey = np.full((self._side, self._side, 3), 128, dtype=np.uint8)
        return grey, RowWarning(self.name, "missing", "No value: taken as a grey image.")


class VoteCoder(Coder):
    def __init__(self, name: str, classes: Sequence[str]) -> None:
        super().__init__(name)
        self._classes = ClassFinder(classes)

    def read(self, cell: object, notation: Notation) -> tuple[int, RowWarning | None]:
        if (position := self._classes.position(cell)) is not None:
            return position, None
        if self._classes.is_blank(cell):
            return ABSTAIN, None
        return ABSTAIN, RowWarning(self.name, "unseen", f"{shown(cell)} is no class: taken as an abstention.")


def coder_for(column: Column, classes: Sequence[str], files: Mapping[str, bytes]) -> Coder:
    """`files` are the bundle's, for a kind that keeps more there than the schema holds."""
    assert not isinstance(column, NumberColumn)
    match column.kind:
        case "category" | "boolean":
            return LevelCoder(column)
        case "date":
            return DateCoder(column)
        case "text":
            return TextCoder(column.name, None if column.tokenizer is None else files[column.tokenizer])
        case "image":
            return ImageCoder(column.name, column.side)
        case "vote":
            return VoteCoder(column.name, classes)
