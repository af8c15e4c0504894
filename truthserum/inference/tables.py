"""A table's rows, decided: the columns that `predict` writes, and a count of its warnings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from truthserum.cells import shown
from truthserum.decisions.columns import output_columns, output_types
from truthserum.decisions.reply import spell_out
from truthserum.inference.model import Model
from truthserum.tables import Table

_MOST_WARNINGS = 20


@dataclass
class Warnings:
    """By column and code: how many cells were imputed, and what was said of the first."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    first: dict[tuple[str, str], str] = field(default_factory=dict)

    def add(self, later: "Warnings") -> None:
        self.counts += later.counts
        self.first = later.first | self.first

    def lines(self) -> list[str]:
        lines = [
            f"Column {shown(column)} has {count:,} {code} value{'s' * (count > 1)}. "
            f"{self.first[column, code]}"
            for (column, code), count in self.counts.most_common(_MOST_WARNINGS)
        ]
        more = len(self.counts) - len(lines)
        return lines + [f"There are {more:,} more warnings of these kinds."] * (more > 0)


@dataclass(frozen=True)
class Scored:
    """`types` are those of the `columns`: the answers, and then the input's identifiers."""

    types: dict[str, type]
    columns: dict[str, list[Any]]
    warnings: Warnings
    notices: tuple[str, ...]


def score(model: Model, table: Table, *, transductive: bool = False) -> Scored:
    encoded = model.encoder.encode_table(table)
    decisions = model.decide_transductively(encoded) if transductive else model.decide(encoded)
    refers = model.manifest.referral is not None
    types = output_types(model.classes, refers=refers)
    columns = output_columns(spell_out(decisions, model.classes), model.classes, refers=refers)
    found = model.encoder.positions_in(table)
    for name in model.manifest.table_schema.identifiers:
        if name in found:
            title = f"input_{name}" if name in types else name
            types[title], columns[title] = str, _texts(table.columns[found[name]].tolist())
    warnings = Warnings()
    for row, of_row in enumerate(encoded.warnings):
        for warning in of_row:
            kind = warning.column, warning.code
            warnings.counts[kind] += 1
            if kind not in warnings.first:
                warnings.first[kind] = f"{table.place(row)}: {warning.message}"
    return Scored(types, columns, warnings, table.notices)


def _texts(cells: Sequence[Any]) -> list[str | None]:
    """Identifiers as a CSV file would hold them, from any format."""
    texts = ["" if cell is None or cell != cell else str(cell) for cell in cells]
    return [
        (text.removesuffix(".0") if isinstance(cell, float) else text) or None
        for cell, text in zip(cells, texts, strict=True)
    ]
