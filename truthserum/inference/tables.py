"""A table's rows, decided: the columns that `predict` writes, and a count of its warnings."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, product
from typing import Any

import numpy as np

from truthserum.decisions.calls import Asking
from truthserum.decisions.columns import output_types, reply_columns
from truthserum.decisions.explanation import Explanation, explain
from truthserum.decisions.reply import Decision, Reason, Reasons, replies_of
from truthserum.encoding.rows import REFERRING_CODES, Encoded, RowWarning
from truthserum.inference.model import Model
from truthserum.parsing import counted, shown
from truthserum.tables import Table

_MOST_WARNINGS = 20
_LONGEST_VALUE = 100

_Extra = dict[str, tuple[type, list[Any]]]
"""Further columns by name, each with the type of its values."""


@dataclass
class Warnings:
    """By column and code: how many cells were imputed, and what was said of the first."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    first: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def of(cls, by_row: Iterable[Sequence[RowWarning]], place: Callable[[int], str]) -> "Warnings":
        warnings = cls()
        for row, of_row in enumerate(by_row):
            for warning in of_row:
                kind = warning.column, warning.code
                warnings.counts[kind] += 1
                if kind not in warnings.first:
                    warnings.first[kind] = f"{place(row)}: {warning.message}"
        return warnings

    def add(self, later: "Warnings") -> None:
        self.counts += later.counts
        self.first = later.first | self.first

    def lines(self) -> list[str]:
        """Those that had rows referred come first, so that the limit on lines never hides them."""
        kinds = sorted(self.counts.most_common(), key=lambda kind: kind[0][1] not in REFERRING_CODES)
        lines = [
            f"Column {shown(column)} has {counted(count, f'{code} value')}. {self.first[column, code]}"
            for (column, code), count in kinds[:_MOST_WARNINGS]
        ]
        if more := len(kinds) - len(lines):
            lines.append(f"There are {more:,} more warnings of these kinds.")
        return lines


@dataclass(frozen=True)
class Scored:
    """`types` are those of the `columns`: the answers, the identifiers, `referred` and the reasons."""

    types: dict[str, type]
    columns: dict[str, list[Any]]
    warnings: Warnings
    notices: tuple[str, ...]


def score(
    model: Model,
    table: Table,
    *,
    transductive: bool = False,
    reasons: int = 0,
    askings: Sequence[Asking] = (),
) -> Scored:
    """`askings` has one entry for each row, if a jury was asked for the table's votes."""
    encoded = model.encoder.encode_table(table)
    decisions = model.decide_transductively(encoded) if transductive else model.decide(encoded)
    if askings:
        decisions = decisions.referring(np.array([asking.fell_short for asking in askings]))
    extra = jury_columns([one.asked for one in askings], [one.cost for one in askings]) if askings else {}
    if reasons:
        extra |= reason_columns([one.reasons[:reasons] for one in _reasons(model, table, encoded)])
    table = model.encoder.completed(table)
    found, schema = model.encoder.positions_in(table), model.manifest.table_schema
    types, columns = tabulate(
        reply_columns(replies_of(decisions, model.classes), model.classes),
        model.classes,
        unvoted=np.flatnonzero(decisions.evidence.count.cast == 0).tolist(),
        identifiers={
            name: table.columns[found[name]].tolist() for name in schema.identifiers if name in found
        },
        extra=extra,
    )
    return Scored(types, columns, Warnings.of(encoded.warnings, table.place), table.notices)


def tabulate(
    answers: Mapping[str, list[Any]],
    classes: Sequence[str],
    *,
    unvoted: Sequence[int],
    identifiers: Mapping[str, Sequence[Any]],
    extra: _Extra,
) -> tuple[dict[str, type], dict[str, list[Any]]]:
    """The types and the values of the output's columns. Rows on which nobody voted get no answer."""
    types, columns = output_types(classes), dict(answers)
    for title, row in product(types.keys() - {"overturned", "referred", "support"}, unvoted):
        columns[title][row] = None
    for title, (kind, values) in extra.items():
        types[title], columns[title] = kind, values
    # These follow the identifiers, whose positions programs may rely on.
    last = list(dropwhile(lambda title: title != "referred", types))
    for name, cells in identifiers.items():
        title = f"input_{name}" if name in types else name
        types[title], columns[title] = str, _texts(cells)
    for title in last:
        types[title], columns[title] = types.pop(title), columns.pop(title)
    return types, columns


def jury_columns(asked: Sequence[Sequence[str]], costs: list[float | None]) -> _Extra:
    return {"asked": (str, list(map(",".join, asked))), "cost": (float, costs)}


def reason_columns(strongest: Sequence[Sequence[Reason]]) -> _Extra:
    """From each row's reasons."""
    by_rank = enumerate(zip(*strongest, strict=True), 1)
    return {f"reason_{rank}": (str, list(map(_in_words, reasons))) for rank, reasons in by_rank}


def explained(model: Model, table: Table, *, reasons: int = 0) -> list[tuple[Decision, Explanation]]:
    """Each row's decision as the server would give it, and why it came out so."""
    encoded = model.encoder.encode_table(table)
    decisions, evidence = model.answer(encoded)
    if reasons:
        for decision, found in zip(decisions, _reasons(model, table, encoded), strict=True):
            decision.reasons = found.reasons[:reasons]
    return list(zip(decisions, map(explain, decisions, evidence), strict=True))


def reasons_of(model: Model, table: Table) -> list[Reasons]:
    """Each row's reasons, for all of its columns."""
    return list(_reasons(model, table, model.encoder.encode_table(table)))


def _reasons(model: Model, table: Table, encoded: Encoded) -> Iterator[Reasons]:
    table = model.encoder.completed(table)
    found = model.encoder.positions_in(table)
    columns = [table.columns[found[name]].tolist() for name in model.manifest.table_schema.names]
    rows = ([None if cell != cell else cell for cell in row] for row in zip(*columns, strict=True))
    return model.reasons(encoded, rows)


def _in_words(reason: Reason) -> str:
    """Such as `duration = 48 (+0.83)`."""
    [text] = _texts([reason.value])
    if text is not None and len(text) > _LONGEST_VALUE:
        text = f"{text[:_LONGEST_VALUE]}..."
    cell = "is blank" if text is None else f"= {text}"
    return f"{reason.column} {cell} ({reason.contribution:+z.2f})"


def _texts(cells: Sequence[Any]) -> list[str | None]:
    """Cells as a CSV file would hold them, from any format."""
    texts = ["" if cell is None or cell != cell else str(cell) for cell in cells]
    return [
        (text.removesuffix(".0") if isinstance(cell, float) else text) or None
        for cell, text in zip(cells, texts, strict=True)
    ]
