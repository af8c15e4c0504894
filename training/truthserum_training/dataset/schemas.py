"""Putting a table's columns together into its schema."""

from collections.abc import Mapping, Sequence

from truthserum.encoding.schema import Column, Form, LeftOut, PassedColumn, Schema
from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum_training.dataset.safeguards import Safeguards


def schema_of(
    target: str | None,
    classes: Sequence[str],
    entries: Sequence[Column | LeftOut],
    passed: Mapping[str, Form],
) -> Schema:
    entries = [
        PassedColumn(kind="passed", name=one.name) if isinstance(one, LeftOut) and one.name in passed else one
        for one in entries
    ]
    columns = [entry for entry in entries if not isinstance(entry, LeftOut)]
    left_out = [entry for entry in entries if isinstance(entry, LeftOut)]
    if not columns:
        reasons = "; ".join(f"{shown(entry.name)}: {entry.reason}" for entry in left_out[:5])
        more = "; ..." if left_out[5:] else ""
        cause = f"every one is left out ({reasons}{more})" if left_out else "there is only the target"
        advice = " To keep one, pass --type COLUMN=KIND." if any(one.identifier for one in left_out) else ""
        raise InputError(f"There is no column to learn from: {cause}.{advice}")
    return Schema(
        target=target, classes=list(classes), columns=columns, left_out=left_out, passed=dict(passed)
    )


def safeguarded(schema: Schema, found: Safeguards) -> Schema:
    by_name = {column.name: column for column in found.left_out}
    entries = [*(by_name.get(column.name, column) for column in schema.columns), *schema.left_out]
    smaller = schema_of(schema.target, schema.classes, entries, schema.passed)
    return schema.model_copy(
        update={
            "columns": smaller.columns,
            "left_out": smaller.left_out,
            "group": found.group_column,
            "decisive": found.decisive,
        }
    )
