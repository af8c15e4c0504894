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
from truthserum.encoding.readers import DateReader, LevelReader, NumberReader, Reader, as_numbers
from truthserum.encoding.rows import RowWarning, extreme_value
from truthserum.encoding.schema import (
    BooleanColumn,
    CategoryColumn,
    Column,
    DateColumn,
    ImageColumn,
    NumberColumn,
    PassedColumn,
    Schema,
)
from truthserum.parsing import CellError, Notation, shown
from truthserum.parsing.answers import AnswerReader, unreadable_message
from truthserum.parsing.companions import Stated, companion_name, read_share
from truthserum.parsing.dates import date_parts
from truthserum.parsing.images import read_image
from truthserum.parsing.text import terms_of
from truthserum.parsing.tokens import read_tokenizer, tokens_of
from truthserum.parsing.words import spelling_of
from truthserum.rules.majority import ABSTAIN

LARGEST_FEATURE = 1e6
"""No feature goes beyond this many standard deviations, so that no graph overflows."""

OWN_FEATURES = 96
SHARED_FEATURES = 32
"""A category's most common levels have a feature each, and the next take turns at the shared ones."""

RANKED_FEATURES = 10
"""Of a category with very many levels, only these have one. The rank tells the others apart."""

NO_FEATURE = -1

_ROUNDED = 1e-6
_MOST_QUOTED_LEVELS = 12
"""A warning quotes no level of a column with more, since those may be names or addresses."""


class Coder(ABC):
    """Reads the cells of one column."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def read(self, cell: object, notation: Notation) -> tuple[Any, RowWarning | None]:
        """What the cell stands for. Raises CellError."""

    def is_empty(self, value: Any, warnings: Sequence[RowWarning]) -> bool:
        """Whether the cell that gave this value, in a row with these warnings, was blank or unseen."""
        return any(warning.column == self.name for warning in warnings)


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
    """Categories and booleans, one-hot. Of two levels only the less common has a feature.

    `read` gives a level's position. The two positions after the last stand for a blank and an unseen value.
    """

    numeric = False

    def __init__(self, column: CategoryColumn | BooleanColumn, missing: Sequence[str] = ()) -> None:
        super().__init__(column.name)
        self._reader = LevelReader(column, missing)
        self.levels, self.ranked = self._reader.levels, isinstance(column, CategoryColumn) and column.ranked
        count = len(self.levels)
        common = 2 if isinstance(column, BooleanColumn) else RANKED_FEATURES if self.ranked else column.common
        has_rare = common < count
        if count + column.blank_is_level == 2 and not has_rare:
            self._indicators, self.level_features, blank = 1, [NO_FEATURE, 0][:count], 0
        else:
            blank = min(common, OWN_FEATURES + SHARED_FEATURES)
            self._indicators = blank + column.blank_is_level
            self.level_features = [_feature_of(position, common) for position in range(count)]
        self.width = self._indicators + self.ranked
        self._features = np.array([*self.level_features, blank, NO_FEATURE])
        self._blank = count if column.blank_is_level else 0
        self._unseen = count + 1 if has_rare else self._blank
        commonest = shown(self.levels[0]) if count <= _MOST_QUOTED_LEVELS else "the commonest value"
        imputed = "blank, as in some training rows" if column.blank_is_level else commonest
        self._taken_as = "a rare value" if has_rare else imputed
        self._missing: RowWarning | None = RowWarning(self.name, "missing", f"No value: taken as {imputed}.")
        if self._reader.tick:
            self._unseen, self._taken_as, self._missing = 0, shown(self.levels[0]), None

    def read(self, cell: object, notation: Notation) -> tuple[int, RowWarning | None]:
        if (position := self._reader.position(cell)) is not None:
            if not self._reader.has_other_zeros(cell, position):
                return position, None
            taken_as = shown(self.levels[position])
        elif self._reader.is_blank(cell):
            return self._blank, self._missing
        else:
            position, taken_as = self._unseen, self._taken_as
        message = f"{shown(cell)} was not seen in training: taken as {taken_as}."
        return position, RowWarning(self.name, "unseen", message)

    def is_empty(self, value: int, warnings: Sequence[RowWarning]) -> bool:
        return value == self._blank if self._reader.tick else super().is_empty(value, warnings)

    def fill(self, features: Floats, values: Sequence[int]) -> None:
        np.equal(
            self._features[values, None], np.arange(self._indicators), out=features[:, : self._indicators]
        )
        if self.ranked:
            features[:, -1] = np.divide(values, len(self.levels))

    def features_in(self, features: Floats) -> Integers:
        """The indicator that `fill` set in each row."""
        indicators = features[:, : self._indicators]
        return np.where(indicators.any(axis=1), indicators.argmax(axis=1), NO_FEATURE)


def _feature_of(position: int, common: int) -> int:
    if position >= common:
        return NO_FEATURE
    return position if position < OWN_FEATURES else OWN_FEATURES + (position - OWN_FEATURES) % SHARED_FEATURES


class DateCoder(FeatureCoder):
    numeric = True

    def __init__(self, column: DateColumn, missing: Sequence[str] = ()) -> None:
        super().__init__(column.name)
        self._reader = DateReader(column, missing)
        self.width = len(column.parts)
        self._column = column
        self._first, self._last = column.bounds or (-math.inf, math.inf)
        self._positions = [part.position for part in column.parts]
        self._centres = np.array([part.centre for part in column.parts])
        self._scales = np.array([part.scale for part in column.parts])
        self._missing = RowWarning(
            self.name, "missing", f"No value: taken as the median, {column.example()}."
        )

    def read(self, cell: object, notation: Notation) -> tuple[float, RowWarning | None]:
        seconds = self._reader.read(cell, notation)
        if math.isnan(seconds):
            return self._column.median, self._missing
        return seconds, None if self._first <= seconds <= self._last else extreme_value(self.name)

    def fill(self, features: Floats, values: Sequence[float]) -> None:
        parts = date_parts(np.array(values, dtype=np.float64))[:, self._positions]
        features[:] = np.clip((parts - self._centres) / self._scales, -LARGEST_FEATURE, LARGEST_FEATURE)


class TextCoder(CellCoder):
    def __init__(self, name: str, tokenizer: bytes | None, missing: Sequence[str] = ()) -> None:
        super().__init__(name)
        self._reader = Reader(missing)
        self._cut: Callable[[str], NDArray[np.int64]] = (
            terms_of if tokenizer is None else partial(tokens_of, tokenizer=read_tokenizer(tokenizer))
        )

    def read(self, cell: object, notation: Notation) -> tuple[NDArray[np.int64], RowWarning | None]:
        if text := self._reader.text(cell):
            return self._cut(text), None
        return self._cut(""), RowWarning(self.name, "missing", "No value: taken as an empty text.")


class ImageCoder(CellCoder):
    def __init__(self, column: ImageColumn, missing: Sequence[str] = ()) -> None:
        super().__init__(column.name)
        self._reader = Reader(missing)
        self._side, self._bicubic = column.side, column.bicubic

    def read(self, cell: object, notation: Notation) -> tuple[NDArray[np.uint8], RowWarning | None]:
        # Base64 may be longer than any text is allowed to be.
        if (isinstance(cell, str) and len(cell) > 100) or self._reader.text(cell):
            return read_image(cell, self._side, bicubic=self._bicubic), None
        grey = np.full((self._side, self._side, 3), 128, dtype=np.uint8)
        return grey, RowWarning(self.name, "missing", "No value: taken as a grey image.")


class VoteCoder(Coder):
    def __init__(self, name: str, classes: Sequence[str], missing: Sequence[str] = ()) -> None:
        super().__init__(name)
        self._classes = AnswerReader(classes, missing)

    def read(self, cell: object, notation: Notation) -> tuple[int, RowWarning | None]:
        if (position := self._classes.position(cell)) is not None:
            return position, None
        if self._classes.is_blank(cell):
            return ABSTAIN, None
        return ABSTAIN, RowWarning(self.name, "unseen", unreadable_message(cell))

    def is_empty(self, value: int, warnings: Sequence[RowWarning]) -> bool:
        return value == ABSTAIN


class StatedCoder(Coder):
    """What a voter states of its own vote, in a companion column."""

    def __init__(self, voter: str, part: Stated) -> None:
        super().__init__(companion_name(voter, part))
        self.voter, self.part = voter, part

    def read(self, cell: object, notation: Notation) -> tuple[float, None]:
        return read_share(cell), None

    def is_empty(self, value: float, warnings: Sequence[RowWarning]) -> bool:
        return True


def coder_for(column: Column, schema: Schema, files: Mapping[str, bytes]) -> Coder:
    """`files` are the bundle's, for a kind that keeps more there than the schema holds."""
    assert not isinstance(column, NumberColumn | PassedColumn)
    match column.kind:
        case "category" | "boolean":
            return LevelCoder(column, schema.missing)
        case "date":
            return DateCoder(column, schema.missing)
        case "text":
            tokenizer = None if column.tokenizer is None else files[column.tokenizer]
            return TextCoder(column.name, tokenizer, schema.missing)
        case "image":
            return ImageCoder(column, schema.missing)
        case "vote":
            return VoteCoder(column.name, schema.classes, schema.missing)


class PassedCoder(Coder):
    """A cell as the user's own voters take it. The column may have another coder too, for the panel."""

    def __init__(self, column: Column, schema: Schema) -> None:
        super().__init__(column.name)
        self._kind, self.form = column.kind, schema.passed[column.name]
        self._reader = NumberReader(as_numbers(column), schema.missing)

    def read(self, cell: object, notation: Notation) -> tuple[float | str, None]:
        if self.form == "word":
            return "" if cell in self._reader.markers else spelling_of(cell), None
        try:
            number = self._reader.read(cell, notation)
        except CellError:
            if self._kind in ("passed", "score"):
                raise
            # The column's other coder says what is wrong with the cell.
            return math.nan, None
        if self._kind == "score" and (number < 0 or number > 1 + _ROUNDED):
            raise CellError("is not a probability from 0 to 1")
        return number, None

    def is_empty(self, value: float | str, warnings: Sequence[RowWarning]) -> bool:
        return not value if isinstance(value, str) else math.isnan(value)
