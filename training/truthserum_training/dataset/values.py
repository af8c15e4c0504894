"""A column's distinct cells, so that each is read once however often it comes."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from truthserum.arrays import Floats, Integers
from truthserum.parsing import AmbiguousCellError, CellError, shown
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.numbers import LARGEST, plain_numbers
from truthserum.parsing.words import BLANKS, PLACEHOLDERS, TRUTH, is_numeral, key_of, spelling_of
from truthserum.tables import Table
from truthserum.tables.distinct import distinct_cells

MOSTLY = 0.8

_SAMPLE = 200
_NEEDLESS_ZEROS = re.compile(r"^0+(?=\d)|([.,]\d*[1-9])0+$")


@dataclass(frozen=True)
class Reading:
    """Each row as a number: NaN where it is missing, or where its distinct cell has an error."""

    numbers: Floats
    errors: dict[int, CellError]
    bad_rows: int = 0

    @cached_property
    def present(self) -> Floats:
        return self.numbers[~np.isnan(self.numbers)]

    @property
    def filled_rows(self) -> int:
        return len(self.present) + self.bad_rows

    @cached_property
    def slips(self) -> list[int]:
        """The distinct cells that no flag would make readable."""
        return [code for code, error in self.errors.items() if not isinstance(error, AmbiguousCellError)]


class Values:
    """One column of a training table. `notices` gathers what was assumed in reading it."""

    def __init__(self, table: Table, position: int, *, keep_case: bool = False) -> None:
        self.table, self.keep_case = table, keep_case
        self.name, self.cells = table.names[position], table.columns[position]
        self.title, self.notation = shown(self.name), table.notation_at(position)
        self.notices: list[str] = []

    @cached_property
    def _factors(self) -> tuple[list[Any], Integers]:
        return distinct_cells(self.cells)

    @property
    def distinct(self) -> list[Any]:
        return self._factors[0]

    @property
    def codes(self) -> Integers:
        """(rows,): each row's place in `distinct`."""
        return self._factors[1]

    @cached_property
    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.distinct)).tolist()
        return counts

    @cached_property
    def keys(self) -> list[str]:
        """The key of each distinct cell; where letter case counts, a word's spelling."""
        keys = []
        for code, cell in enumerate(self.distinct):
            try:
                keys.append(key_of(cell))
            except CellError as error:
                self.refuse({code: error}, "correct it, or leave the column out with --ignore")
        if not (self.keep_case or _case_has_meaning(self._spellings(keys, repeated=True))):
            return keys
        cells = zip(keys, self.distinct, strict=True)
        return [key if key in BLANKS or is_numeral(key) else spelling_of(cell) for key, cell in cells]

    @cached_property
    def key_counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for key, count in zip(self.keys, self.counts, strict=True):
            counts[key] += count
        return counts

    @cached_property
    def filled(self) -> Counter[str]:
        return Counter({key: count for key, count in self.key_counts.items() if key not in BLANKS})

    @cached_property
    def sample(self) -> list[Any]:
        """Some of the distinct cells that hold something."""
        cells = self.distinct[:: max(1, len(self.distinct) // _SAMPLE)]
        return [cell for cell in cells if cell is not None and str(cell).strip().lower() not in PLACEHOLDERS]

    def share(self, test: Callable[[object], bool]) -> float:
        return sum(map(test, self.sample)) / max(len(self.sample), 1)

    @property
    def has_padded_numbers(self) -> bool:
        """Whether two texts differ only in zeros that a number does not need. Quicker than the `keys`."""
        if self.cells.dtype.kind not in "OTU":
            return False
        texts = {cell for cell in self.cells.tolist() if isinstance(cell, str)}
        return len({_NEEDLESS_ZEROS.sub(r"\1", text) for text in texts}) < len(texts)

    def spellings(self) -> dict[str, Counter[str]]:
        """For each key, how often each of its spellings comes."""
        return self._spellings(self.keys)

    def _spellings(self, keys: list[str], *, repeated: bool = False) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = {}
        for key, cell, count in zip(keys, self.distinct, self.counts, strict=True):
            if count > 1 or not repeated:
                found.setdefault(key, Counter())[spelling_of(cell)] += count
        return found

    def case_notices(self) -> list[str]:
        """Say so where letter case is all that parts two common spellings, since it may have a meaning."""
        for key, spellings in self._spellings(self.keys, repeated=True).items():
            if len(spellings) > 1 and key not in BLANKS and key not in TRUTH and not is_numeral(key):
                first, second = (shown(spelling) for spelling, _ in spellings.most_common(2))
                return [
                    f"In column {self.title}, spellings such as {first} and {second} are taken as one; "
                    f"--keep-case {shlex.quote(self.name)} keeps them apart."
                ]
        return []

    def plain_numbers(self, *, from_text: bool) -> Reading | None:
        """All rows at once, where no cell needs a closer look."""
        if self.cells.dtype.kind in "fiu":
            numbers = self.cells.astype(np.float64)
            return None if (np.abs(numbers) > LARGEST).any() else Reading(numbers, {})
        plain = plain_numbers(self.cells.tolist()) if from_text else None
        return None if plain is None else Reading(plain, {})

    def read(self, read: Callable[[Any], float]) -> Reading:
        numbers, errors = np.full(len(self.distinct), np.nan), {}
        for code, cell in enumerate(self.distinct):
            try:
                numbers[code] = read(cell)
            except CellError as error:
                errors[code] = error.with_traceback(None)
        return Reading(numbers[self.codes], errors, sum(self.counts[code] for code in errors))

    def refuse(self, errors: dict[int, CellError], fix: str) -> NoReturn:
        """Name the first row of the first few bad cells."""
        faults = BadCells(self.table.place)
        for position, (code, error) in enumerate(list(errors.items())[:3]):
            row = int(np.argmax(self.codes == code))
            faults.bad_cell(row, self.name, self.distinct[code], error, "" if position else fix)
        faults.check()
        raise AssertionError("There was no error to report.")


def _case_has_meaning(spellings: dict[str, Counter[str]]) -> bool:
    """Several pairs such as hid and hId, each about as common, which no slip of typing gives."""
    pairs = [
        found for found in spellings.values() if len(found) == 2 and 3 * min(found.values()) > found.total()
    ]
    return (
        sum(
            len({spelling[0] for spelling in found}) == 1 and all(map(_is_unshouted_word, found))
            for found in pairs
        )
        > 1
    )


def _is_unshouted_word(spelling: str) -> bool:
    return spelling.isalpha() and not spelling.isupper()
