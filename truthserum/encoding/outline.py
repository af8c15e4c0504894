"""A model's columns for callers who may use the model, but may not see what it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from truthserum.encoding.schema import Column, Schema
from truthserum.parsing.dates import date_text
from truthserum.tables import Table


@dataclass(frozen=True)
class ColumnOutline:
    name: str
    kind: str


@dataclass(frozen=True)
class SchemaOutline:
    """A schema with no category values, medians or other cells of the training table."""

    target: str | None
    classes: list[str]
    columns: list[ColumnOutline]
    left_out: list[str]
    identifiers: list[str]

    @classmethod
    def of(cls, schema: Schema) -> "SchemaOutline":
        columns = [ColumnOutline(one.name, one.kind) for one in schema.columns]
        return cls(
            schema.target, schema.classes, columns, [one.name for one in schema.left_out], schema.identifiers
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def positions_in(self, table: Table, needed: Sequence[str] = ()) -> dict[str, int]:
        """Where each column of the training table is. Raises InputError if a `needed` one is absent."""
        trained = [*self.names, *self.left_out, *filter(None, [self.target])]
        return table.positions(trained, optional=self.target, needed=needed)


def made_up_row(schema: Schema) -> dict[str, Any]:
    """A row that the model takes, in which no cell comes from training."""
    return {column.name: _made_up_cell(column) for column in schema.columns}


def _made_up_cell(column: Column) -> Any:
    match column.kind:
        case "number":
            return column.spelt(0.0)
        case "category":
            return "example"
        case "boolean":
            return False
        case "date":
            return date_text(0)
        case _:
            return column.example()
