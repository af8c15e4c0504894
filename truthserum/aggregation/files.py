"""A table with one row for each vote, as statements."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np

from truthserum.aggregation.statements import Statements
from truthserum.arrays import Integers
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import InputError, LimitError
from truthserum.limits import MAX_CLASSES
from truthserum.parsing import CellError, listed
from truthserum.parsing.bad_cells import BadCells
from truthserum.parsing.labels import by_class, most_common
from truthserum.parsing.numbers import read_number
from truthserum.parsing.words import Lookup, key_of, spelling_of, text_of
from truthserum.rules.majority import ABSTAIN
from truthserum.tables import Table

_MOST_SHARES = 25_000_000
_EXPECTED = re.compile(r"expected[ _](.+)", re.IGNORECASE)
_Value = TypeVar("_Value")


@dataclass(frozen=True, kw_only=True)
class VoteColumns:
    """Where things are in a table of votes. With neither kind of belief named, the usual names are sought."""

    item: str = "item"
    voter: str = "voter"
    vote: str = "vote"
    agreement: str | None = None
    expected: Mapping[str, str] = field(default_factory=dict)  # from a label to its column
    truth: str | None = None


@dataclass(frozen=True)
class VoteFile:
    """Items are in the order in which they first come."""

    statements: Statements
    items: list[str]
    truth: Integers  # (items,): a label's position, or ABSTAIN where it is not known
    has_beliefs: bool


def read_votes(table: Table, columns: VoteColumns, labels: Sequence[str] = ()) -> VoteFile:
    """The `labels` come first, then the others that have a vote or an expected share."""
    item, voter, vote = (_resolve(table, getattr(columns, role), role) for role in ("item", "voter", "vote"))
    agreement, expected = _belief_columns(table, columns)
    labels = _labels(_read(table, vote, spelling_of), labels, list(expected), table.source)
    if len(table) * len(labels) > _MOST_SHARES:
        raise LimitError(
            f"Votes times labels are over the limit of {_MOST_SHARES:,}: split the file by item."
        )
    finder, positions = ClassFinder(labels), dict[str, int]()
    items = np.array([positions.setdefault(name, len(positions)) for name in _read(table, item, _name)])
    shares = np.broadcast_to(np.nan, (len(table), len(labels)))
    shares = shares.copy() if expected else shares
    if len(set(map(finder.position, expected))) < len(expected):
        raise InputError(
            f"One label has two columns of expected shares among {listed([*expected.values()])}."
        )
    for label, column in expected.items():
        shares[:, finder.position(label)] = _read(table, column, _share)
    statements = Statements(
        labels=labels,
        items=items,
        voters=_read(table, voter, _name),
        votes=np.array(_read(table, vote, partial(_label, finder))),
        agreement=np.array(_read(table, agreement, _share)) if agreement else np.full(len(table), np.nan),
        expected=shares,
        locate=lambda row: (row, table.place(row)),
    )
    truth = table.resolve(columns.truth) if columns.truth else table.find("truth")
    return VoteFile(
        statements, list(positions), _truth(table, truth, items, finder), bool(agreement or expected)
    )


def _resolve(table: Table, name: str, role: str) -> str:
    try:
        return table.resolve(name)
    except InputError as error:
        raise InputError(f"{error.message} --{role} names the column.") from error


def _belief_columns(table: Table, columns: VoteColumns) -> tuple[str | None, dict[str, str]]:
    agreement = columns.agreement and table.resolve(columns.agreement)
    expected = {spelling_of(label): table.resolve(name) for label, name in columns.expected.items()}
    if not (agreement or expected):
        agreement = table.find("agreement")
        expected = {
            spelling_of(found[1]): name for name in table.names if (found := _EXPECTED.fullmatch(name))
        }
    return agreement, expected


def _labels(votes: Sequence[str], given: Sequence[str], expected: Sequence[str], source: str) -> list[str]:
    # A label is spelt as the voters spell it, and only failing that as a column's name does.
    counts = Counter(dict.fromkeys([*given, *expected], 0))
    counts.update(votes)
    spellings: dict[str, Counter[str]] = {}
    for spelling, count in counts.items():
        spellings.setdefault(key_of(spelling), Counter())[spelling] = count + 1
    found = list(map(most_common, by_class(spellings)))
    among = Lookup(found).position
    first = {label if among(label) is None else among(label): label for label in given}
    labels = [*first.values(), *(label for position, label in enumerate(found) if position not in first)]
    labels += [label for label in expected if Lookup(labels).position(label) is None]
    if len(labels) < 2:
        raise InputError(f"There are fewer than two labels in {source}: name them all with --labels.")
    if len(labels) > MAX_CLASSES:
        raise LimitError(f"There are {len(labels):,} labels in {source}; the limit is {MAX_CLASSES}.")
    return labels


def _truth(table: Table, column: str | None, items: Integers, finder: ClassFinder) -> Integers:
    """An item's true label may stand on any of its rows."""
    truth, faults = np.full(items.max() + 1, ABSTAIN), BadCells(table.place)
    for row, label in enumerate(_read(table, column, partial(_label, finder)) if column else ()):
        if truth[items[row]] == ABSTAIN:
            truth[items[row]] = label
        elif label not in (ABSTAIN, truth[items[row]]):
            faults.add(row, column, f"{table.place(row)}: an earlier row gives this item another true label.")
    faults.check()
    return truth


def _read(table: Table, column: str, read: Callable[[object], _Value]) -> list[_Value]:
    faults, values, known = BadCells(table.place), [], lru_cache(10_000)(read)
    for row, cell in enumerate(table.column(column).tolist()):
        try:
            values.append(known(cell) if isinstance(cell, str) else read(cell))
        except CellError as error:
            faults.bad_cell(row, column, cell, error)
    faults.check()
    return values


def _name(cell: object) -> str:
    if not (name := text_of(cell)):
        raise CellError("is blank, and each vote needs its item and its voter")
    return name


def _label(finder: ClassFinder, cell: object) -> int:
    if (position := finder.position(cell)) is not None:
        return position
    if not finder.is_blank(cell):
        raise CellError("is a label that nobody voted for; mend it, or add it with --labels")
    return ABSTAIN


def _share(cell: object) -> float:
    """A share has no thousands, so a comma is always the decimal mark."""
    share = read_number(cell, decimal=",", unit="%")
    return share / 100 if "%" in str(cell) else share
