"""A table in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truthserum.arrays import Integers
from truthserum.errors import Detail, InputError
from truthserum.parsing import Cells, Notation, listed, shown
from truthserum.parsing.words import match_names, nearest_name


@dataclass(frozen=True)
class Table:
    """Columns of equal length under distinct names. `column(name).tolist()` gives plain Python cells."""

    names: list[str]
    columns: list[Cells]
    lines: Integers | None = None  # where each row starts in its file, counted from 1
    source: str = "the table"
    line_word: str = "line"  # what `lines` counts
    origins: Cells | None = None  # where rows come from several files, each one's `line_word` and `source`
    notation: Notation = field(default_factory=Notation)
    categorical: frozenset[str] = frozenset()  # the columns that the file itself declares to be categories
    date_patterns: Mapping[str, str] = field(default_factory=dict)  # those that it declares to be dates
    missing: tuple[str, ...] = ()  # the further cells that the reader was told to blank
    notices: tuple[str, ...] = ()  # what the reader skipped or assumed
    folder: Path = Path()  # what a relative path in a cell starts from

    @classmethod
    def from_columns(cls, columns: Mapping[str, ArrayLike | Sequence[Any]]) -> "Table":
        cells = [as_cells(column) for column in columns.values()]
        if len({len(column) for column in cells}) > 1:
            raise InputError("The columns differ in length.")
        return cls(list(columns), cells)

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]]) -> "Table":
        """A key that a row lacks is blank there."""
        names = dict.fromkeys(name for row in rows for name in row)
        return cls.from_columns({name: [row.get(name) for row in rows] for name in names})

    @classmethod
    def from_matrix(cls, matrix: NDArray[Any], names: Sequence[str] | None = None) -> "Table":
        """From a (rows, columns) array of numbers or objects."""
        names = [numbered(position) for position in range(matrix.shape[1])] if names is None else names
        return cls(list(names), [as_cells(column) for column in matrix.T])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: Integers | slice) -> "Table":
        lines, origins = (None if each is None else each[rows] for each in (self.lines, self.origins))
        return replace(self, columns=[column[rows] for column in self.columns], lines=lines, origins=origins)

    def notation_at(self, position: int) -> Notation:
        """How the file writes one of its columns."""
        pattern = self.date_patterns.get(self.names[position])
        return self.notation if pattern is None else replace(self.notation, date_pattern=pattern)

    def place(self, row: int) -> str:
        """How a sentence starts that speaks of a row."""
        if self.lines is None:
            return f"Row {row}"
        word, source = (self.line_word, self.source) if self.origins is None else self.origins[row]
        return f"{word.capitalize()} {self.lines[row]} of {source}"

    def find(self, name: str) -> str | None:
        """The table's own spelling of a name, if it has that column."""
        return match_names([name], self.names).get(name)

    def resolve(self, name: str) -> str:
        """The column that a user means by a name, or by a number counted from 1."""
        if (found := self.find(name)) is not None:
            return found
        if name.isascii() and name.isdigit() and len(name) < 9 and 1 <= int(name) <= len(self.names):
            return self.names[int(name) - 1]
        if not self.has_header:
            hint = f"it has no header, so give a number from 1 to {len(self.names)}, or pass --header-line"
        elif len(self.names) == 1:
            hint = f"its only column is {shown(self.names[0])}; pass --delimiter if it has more"
        else:
            hint = f"the nearest name is {shown(nearest_name(name, self.names, cutoff=0))}"
        raise InputError(f"There is no column {shown(name)} in {self.source}: {hint}.")

    def column(self, name: str) -> Cells:
        return self.columns[self.names.index(self.resolve(name))]

    @cached_property
    def has_header(self) -> bool:
        return not _are_numbered(self.names)

    def positions(
        self, trained: Sequence[str], *, optional: str | None, needed: Sequence[str] = ()
    ) -> dict[str, int]:
        """Where the columns of a training table are, of those that are here. The `needed` ones must be."""
        own = self.names
        in_order = [numbered(position) for position in range(len(trained))]
        if not self.has_header and set(trained) == set(in_order) and len(own) != len(trained):
            # With no names to go by, one absent column would shift the rest unnoticed.
            own = [name for name in in_order if name != optional]
            if len(own) != len(self.names):
                raise InputError(
                    f"There are {len(self.names)} columns and no header in {self.source}, "
                    f"but the model was trained on {len(trained)}: keep the training file's columns."
                )
        places = {name: position for position, name in enumerate(own)}
        found = match_names(trained, places)
        if absent := [name for name in needed if name not in found]:
            raise self._lacking(absent, sorted(places.keys() - found.values()))
        return {name: places[spelt] for name, spelt in found.items()}

    def _lacking(self, absent: Sequence[str], spare: Sequence[str]) -> InputError:
        if not self.has_header:
            hint = "it has no header; add one, or pass --header-line"
        elif absent[0] == numbered(0):
            hint = "the training file had no header, so pass --no-header"
        elif near := nearest_name(absent[0], spare):
            hint = f"is {shown(near)} misspelt?"
        else:
            hint = "add it, with blank cells if the values are not known"
        columns = f"column{'s' * (len(absent) > 1)} {listed(absent, 5)}"
        message = f"The model needs the {columns}, absent from {self.source}: {hint}"
        message += "" if message.endswith("?") else "."
        return InputError(message, [Detail(column=name, message=message) for name in absent[:20]])


def numbered(position: int) -> str:
    """The name of a column that has none."""
    return f"column_{position + 1}"


def _are_numbered(names: Sequence[str]) -> bool:
    return all(name == numbered(position) for position, name in enumerate(names))


def as_cells(column: ArrayLike | Sequence[Any]) -> Cells:
    if isinstance(column, Sequence):
        return np.fromiter(column, dtype=object, count=len(column))
    cells = np.asarray(column)
    # In nanoseconds, dates and durations would turn into integers.
    return cells.astype(f"{cells.dtype.kind}8[us]").astype(object) if cells.dtype.kind in "Mm" else cells
