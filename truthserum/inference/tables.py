"""A table's rows, decided: the columns that `predict` writes, and a count of its warnings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

import numpy as np

from truthserum.decisions.calls import Asking
from truthserum.decisions.columns import output_types, reply_columns
from truthserum.decisions.explanation import Explanation, explain
from truthserum.decisions.reply import Decision, Reason, Reasons, replies_of
from truthserum.encoding.rows import REFERRING_CODES, Encoded
from truthserum.inference.model import Model
from truthserum.parsing import counted, shown
from truthserum.tables import Table

_MOST_WARNINGS = 20
_LONGEST_VALUE = 100


@dataclass
class Warnings:
    """By column and code: how many cells were imputed, and what was said of the first."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    first: dict[tuple[str, str], str] = field(default_factory=dict)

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
    types = output_types(model.classes)
    columns = reply_columns(replies_of(decisions, model.classes), model.classes)
    for unvoted in np.flatnonzero(decisions.evidence.count.cast == 0).tolist():
        for title in types.keys() - {"overturned", "referred", "support"}:
            columns[title][unvoted] = None
    if askings:
        types |= {"asked": str, "cost": float}
        columns["asked"] = [",".join(asking.asked) for asking in askings]
        columns["cost"] = [asking.cost for asking in askings]
    if reasons:
        strongest = [one.reasons[:reasons] for one in _reasons(model, table, encoded)]
        for rank in range(min(reasons, len(model.manifest.table_schema.columns))):
            title = f"reason_{rank + 1}"
            types[title], columns[title] = str, [_in_words(own[rank]) for own in strongest]
    # These follow the identifiers, whose positions programs may rely on.
    last = list(dropwhile(lambda title: title != "referred", types))
    table = model.encoder.completed(table)
    found = model.encoder.positions_in(table)
    for name in model.manifest.table_schema.identifiers:
        if name in found:
            title = f"input_{name}" if name in types else name
            types[title], columns[title] = str, _texts(table.columns[found[name]].tolist())
    for title in last:
        types[title], columns[title] = types.pop(title), columns.pop(title)
    warnings = Warnings()
    for row, of_row in enumerate(encoded.warnings):
        for warning in of_row:
            kind = warning.column, warning.code
            warnings.counts[kind] += 1
            if kind not in warnings.first:
                warnings.first[kind] = f"{table.place(row)}: {warning.message}"
    return Scored(types, columns, warnings, table.notices)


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
