"""The columns of `--group` and `--time`, as numbers."""

import re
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

_STAMP = re.compile(r"((19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?|1\d{9}(\d{3}){0,3})(\.\d+)?")
_PERIOD = re.compile(r"(?=.*(?P<year>(19|20)\d\d))(?=.*[hqw](?P<part>\d\d?)\b)[-/ \dfyhqw]+", re.IGNORECASE)


def groups_of(values: Values) -> Integers:
    """(rows,): equal for equal cells. A row whose cell is blank stands alone."""
    numbers: dict[str, int] = {}
    of_cells = [-1 if key in PLACEHOLDERS else numbers.setdefault(key, len(numbers)) for key in values.keys]
    groups = np.array(of_cells)[values.codes]
    return np.where(groups < 0, len(numbers) + np.arange(len(groups)), groups)


def are_stamps(values: Values) -> bool:
    """Numbers that spell a time: 202401, 20240131 with or without its time of day, or a Unix time."""
    return values.share(lambda cell: bool(_STAMP.fullmatch(str(cell).strip()))) == 1


def are_periods(values: Values) -> bool:
    """Halves, quarters or weeks of a year, such as 2024-Q1 or W05 2024."""
    return all(_PERIOD.fullmatch(str(cell).strip()) for cell in values.distinct)


def times_of(values: Values) -> Integers:
    """(rows,): each row's rank in time, from numbers, dates or periods. Raises InputError."""
    if are_periods(values):
        found = filter(None, (_PERIOD.fullmatch(str(cell).strip()) for cell in values.distinct))
        numbers = [100 * int(period["year"]) + int(period["part"]) for period in found]
        return np.unique(numbers, return_inverse=True)[1][values.codes]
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
