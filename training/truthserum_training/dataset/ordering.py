"""The columns of `--group` and `--time`, as numbers."""

import shlex
from collections.abc import Iterable

import numpy as np

from truthserum.arrays import Integers
from truthserum.parsing import CellError
from truthserum.parsing.words import PLACEHOLDERS
from truthserum_training.dataset import quantities
from truthserum_training.dataset.identifiers import named_as_case
from truthserum_training.dataset.values import Values

_FEWEST_CASES = 10


def groups_of(values: Values) -> Integers:
    """(rows,): equal for equal cells. A row whose cell is blank stands alone."""
    numbers: dict[str, int] = {}
    of_cells = [-1 if key in PLACEHOLDERS else numbers.setdefault(key, len(numbers)) for key in values.keys]
    groups = np.array(of_cells)[values.codes]
    return np.where(groups < 0, len(numbers) + np.arange(len(groups)), groups)


def times_of(values: Values) -> Integers:
    """(rows,): each row's rank in time, from numbers or dates. Raises InputError."""
    reading = quantities.read_numbers(values).reading
    if reading.errors and len((dates := quantities.read_dates(values)).slips) < len(reading.errors):
        if not dates.errors:
            dates = quantities.read_dates(values, quantities.last_year_of(values, dates))
        reading = dates
    if len(unknown := np.unique(values.codes[np.isnan(reading.numbers)])):
        blank = CellError("says nothing of the row's time")
        errors = {code: reading.errors.get(code, blank) for code in unknown.tolist()}
        values.refuse(errors, "--time needs a date or a number, such as the row's, in every row")
    return np.unique(reading.numbers, return_inverse=True)[1]


def group_notices(columns: Iterable[Values]) -> list[str]:
    """Suggest `--group` for the first column that names people or things, if many come more than once."""
    for values in columns:
        if not named_as_case(values.name):
            continue
        counts = [count for key, count in values.key_counts.items() if key not in PLACEHOLDERS]
        if len(counts) >= _FEWEST_CASES and 10 * (repeating := sum(n for n in counts if n > 1)) >= sum(
            counts
        ):
            return [
                f"{repeating:,} rows share their {values.title} with another row. If new rows will bring new "
                f"values of it, pass --group {shlex.quote(values.name)}, or the figures will be too good."
            ]
    return []
