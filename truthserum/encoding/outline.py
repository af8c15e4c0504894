"""A model's columns for callers who may use the model, but may not see what it was trained on."""

from dataclasses import dataclass
from typing import Any

from truthserum.encoding.schema import Column, Schema
from truthserum.parsing.dates import date_text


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

    @classmethod
    def of(cls, schema: Schema) -> "SchemaOutline":
        return cls(
            schema.target, schema.classes, [ColumnOutline(one.name, one.kind) for one in schema.columns]
        )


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
