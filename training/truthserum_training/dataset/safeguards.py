"""Finding what would make held-out figures better than those of fresh rows: leaks, entities and time."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from truthserum.arrays import Flags, Floats, Integers, take_rows
from truthserum.encoding.encoder import Encoder
from truthserum.encoding.rows import Encoded
from truthserum.encoding.schema import KINDS, LeftOut
from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.parsing.dates import looks_like_date
from truthserum.parsing.words import PLACEHOLDERS
from truthserum.tables import Table
from truthserum_training.dataset import leaks, unused
from truthserum_training.dataset.drift import later_rows_do_worse
from truthserum_training.dataset.entities import KeyColumn, find_entities
from truthserum_training.dataset.identifiers import named_as_birth, named_as_time
from truthserum_training.dataset.ordering import are_periods, are_stamps, group_notices, groups_of, times_of
from truthserum_training.dataset.quick_model import MOST_ROWS, side_by_side
from truthserum_training.dataset.splitting import with_copies
from truthserum_training.dataset.values import MOSTLY, Values

_ROWS_FOR_BLANKS = 20_000
_ROWS_FOR_SPELLING = 1000
_MOST_TIME_COLUMNS = 3
_FEWEST_TIMES = 5


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What the user said of the table, which is not looked for again. The arrays are (labelled rows,)."""

    groups: Integers | None = None
    times: Integers | None = None
    timeless: bool = False  # no column is to be taken for the rows' time
    kept: Collection[str] = ()  # columns that are never left out


@dataclass
class Safeguards:
    """How the rows are to be held out, and the columns that the model must do without."""

    groups: Integers | None
    times: Integers | None
    group_column: str | None
    left_out: list[LeftOut] = field(default_factory=list)
    decisive: list[str] = field(default_factory=list)  # as in the schema
    notices: list[str] = field(default_factory=list)


def safeguards_for(
    table: Table, encoder: Encoder, encoded: Encoded, labels: Integers, declared: Declared
) -> Safeguards:
    """`table` and `encoded` hold the labelled rows."""
    found = Safeguards(declared.groups, declared.times, encoder.schema.group)
    if not len(labels):
        return found
    columns = _Columns(table, encoder, encoded)
    for name, label in columns.leaking_blanks(labels, declared.kept):
        cause = (
            f"Column {shown(name)} gives the target away: whether it is filled in shows whether a row is "
            f"{shown(encoder.schema.classes[label])}."
        )
        flag = f"--type {shlex.quote(f'{name}={columns.kinds[name]}')}"
        advice = f"If it is known when a decision is needed, pass {flag}."
        if name in encoder.schema.passed:
            raise InputError(f"{cause} Do without the voter of your own that reads it. {advice}")
        columns.leave_out(name)
        found.left_out.append(LeftOut(name=name, reason="its blanks give the target away"))
        found.notices.append(f"{cause} It is left out. {advice}")
    # Later rows bring as many new entities as fresh rows will.
    if declared.groups is None and declared.times is None:
        _hold_out_entities(found, columns, labels, declared.kept)
    if declared.times is None and not declared.timeless:
        _hold_out_later_rows(found, columns, labels)
    numeric = {feature.column for feature in encoder.features if feature.numeric}
    if leaking := leaks.giving_away(columns.features, numeric, labels, found.groups):
        incomplete = {warning.column for warnings in encoded.warnings for warning in warnings}
        found.decisive = [name for name in leaking if name not in incomplete]
        found.notices += leaks.leak_notices(leaking)
    return found


def _hold_out_entities(
    found: Safeguards, columns: "_Columns", labels: Integers, kept: Collection[str]
) -> None:
    # Copies share every value, and are held out together in any case.
    copies = with_copies(columns.encoded, None)
    rows = np.arange(len(labels)) if copies is None else np.unique(copies, return_index=True)[1]
    entities = find_entities(columns.keys(), columns.blocks, labels, rows) if len(columns.kinds) > 1 else None
    if entities is None:
        found.notices += group_notices(map(columns.values, columns.names))
        return
    name, found.groups, found.group_column = entities.name, entities.groups, entities.name
    if entities.is_identifier and name in columns.kinds and name not in kept:
        columns.leave_out(name)
        found.left_out.append(unused.group(name))
    found.notices.append(
        f"Rows with the same {shown(name)} seem to be about one person or thing, so they are held out "
        "together. If fresh rows will repeat its values, pass --group none."
    )


def _hold_out_later_rows(found: Safeguards, columns: "_Columns", labels: Integers) -> None:
    if not (candidates := columns.times()):
        return
    groups = with_copies(columns.encoded, found.groups)
    rows = np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS]
    features = side_by_side(columns.blocks.values(), rows)
    for name, times in candidates[:_MOST_TIME_COLUMNS]:
        if later_rows_do_worse(features, labels[rows], times[rows], rows if groups is None else groups[rows]):
            found.times = times
            found.notices.append(
                f"Rows that are later by {shown(name)} are clearly harder to decide from earlier ones, so "
                "the latest rows are held out. If fresh rows will not be later, pass --time none."
            )
            return


class _Columns:
    """The labelled rows, column by column."""

    def __init__(self, table: Table, encoder: Encoder, encoded: Encoded) -> None:
        schema, self._table, self.encoded = encoder.schema, table, encoded
        self.kinds = {column.name: column.kind for column in schema.columns}
        self.names = [name for name in table.names if name != schema.target]
        self.features = {name: encoded.features[:, span] for name, span in encoder.spans.items()}
        self._of_voters: dict[str, Floats] = {
            name: (votes[:, None] == np.arange(min(len(schema.classes), 16))).astype(np.float32)
            for name, votes in zip(schema.outside_voters, encoded.votes.T, strict=True)
        }
        self._unused = {column.name for column in schema.left_out}

    @property
    def blocks(self) -> dict[str, Floats]:
        """What a model may learn from, by column: (rows, features)."""
        return self.features | self._of_voters

    def values(self, name: str) -> Values:
        return Values(self._table, self._table.names.index(name))

    def leave_out(self, name: str) -> None:
        self.features.pop(name, None)
        self.names.remove(name)

    def leaking_blanks(self, labels: Integers, kept: Collection[str]) -> list[tuple[str, int]]:
        """Each column whose blanks show a class, with that class."""
        rows = np.random.default_rng(0).permutation(len(labels))[:_ROWS_FOR_BLANKS]
        table, missing = self._table.take(rows), {name: np.zeros(len(rows), bool) for name in self.kinds}
        for position, warnings in enumerate(take_rows(self.encoded.warnings, rows)):
            for warning in warnings:
                missing[warning.column][position] |= warning.code == "missing"
        found = []
        for name, kind in self.kinds.items():
            if name in kept or kind not in KINDS:
                continue
            blank: Flags = missing[name]
            amounts = kind in ("number", "date") and bool(blank.any())
            if kind == "category":
                values = Values(table, table.names.index(name))
                blank = blank | np.array([key in PLACEHOLDERS for key in values.keys])[values.codes]
            elif kind == "number" and not amounts:
                blank = leaks.placeholders(self.features[name][rows, 0])
            if (label := leaks.class_shown_by(blank, labels[rows], amounts=amounts)) is not None:
                found.append((name, label))
        return found

    def keys(self) -> Iterator[KeyColumn]:
        for name in self.names:
            if self.kinds.get(name) in ("number", "date"):
                yield KeyColumn.of_quantity(name, self.features[name][:, 0])
            elif self.kinds.get(name) in ("category", "text", "passed") or name in self._unused:
                with suppress(InputError):  # a column that is left out may hold anything
                    values = self.values(name)
                    addresses = values.share(lambda cell: "@" in str(cell)) >= MOSTLY
                    yield KeyColumn.of_names(name, groups_of(values), personal=addresses)

    def times(self) -> list[tuple[str, Integers]]:
        """Each column that may be the rows' time, with their ranks. Those in the table's order come first."""
        found, first_rows = [], self._table.take(slice(_ROWS_FOR_SPELLING))
        for name in (name for name in self.names if not named_as_birth(name)):
            kind, first = self.kinds.get(name), Values(first_rows, self._table.names.index(name))
            if kind in ("number", "date"):
                is_date = kind == "date" or are_stamps(first)
                times: Integers = np.unique(self.features[name][:, 0], return_inverse=True)[1]
            elif name in self._unused or (kind == "category" and are_periods(first)):
                is_date = first.share(looks_like_date) >= MOSTLY or are_stamps(first) or are_periods(first)
                try:
                    times = times_of(self.values(name))
                except InputError:
                    continue
            else:
                continue
            if times.max() + 1 >= _FEWEST_TIMES:
                in_order = abs(np.corrcoef(times, np.arange(len(times)))[0, 1]) > MOSTLY
                if is_date or named_as_time(name, int(times.max()) + 1, in_order=in_order):
                    found.append((not in_order, name, times))
        return [(name, times) for _, name, times in sorted(found, key=lambda one: one[0])]
