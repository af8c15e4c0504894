"""Recorded inputs and their outcomes, as a table that `truthserum train` takes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from truthserum.encoding.readers import Reader, reader_for
from truthserum.encoding.schema import KEPT_PREFIX, Column, Schema, TextColumn, VoteColumn
from truthserum.parsing import CellError
from truthserum.parsing.numbers import read_number
from truthserum.parsing.words import match_names, text_of
from truthserum.tables import open_writer
from truthserum.tables.nested import cells_at
from truthserum_service.audit.columns import decision_columns, decision_types
from truthserum_service.audit.ids import time_of
from truthserum_service.audit.new_voters import further_vote_columns
from truthserum_service.audit.reading import Filters, Stored, walk_records
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database

_ABOUT = {"time": str, "ref": str, "version": int}


def export_records(
    database: Database,
    sources: Sequence[Source],
    filters: Filters,
    output: Path | None,
    *,
    labelled: bool | None,
    with_decisions: bool,
    keep: Sequence[str] = (),
) -> tuple[int, int]:
    """Write the columns that any of `sources` uses, any new voters', and the outcome as the newest target.

    `sources` are newest first. Returns how many rows were written, and how many of them have an outcome.
    """
    schemas = [source.trained.table_schema for source in sources]
    target = next((schema.target for schema in schemas if schema.target), "outcome")
    columns = _columns(schemas, target)
    if any(schema.outside_voters for schema in schemas):
        batches = (batch for source in sources for batch in walk_records(database, source, filters))
        further = further_vote_columns(
            (orjson.loads(row.input) for batch in batches for row in batch), schemas
        )
        # Like a vote, each is written as it was sent.
        columns += [VoteColumn(name=name) for name in further]
    classes = list(dict.fromkeys(label for schema in schemas for label in schema.classes))
    types: dict[str, type] = {column.name: reader_for(column).plain_type for column in columns}
    types[target] = str
    types |= {KEPT_PREFIX + key: str for key in keep}
    if with_decisions:
        types |= {f"decision_{name}": kind for name, kind in (decision_types(classes) | _ABOUT).items()}

    rows = with_outcome = 0
    with open_writer(output, types, private=True) as write:
        for source, schema in zip(reversed(sources), reversed(schemas), strict=True):
            # A cell means what the version that took it understood.
            readers = {
                column.name: reader_for(column, schema.missing) for column in (*columns, *schema.columns)
            }
            for batch in walk_records(database, source, filters):
                kept = [row for row in batch if labelled in (None, row.outcome is not None)]
                sent = [orjson.loads(row.input) for row in kept]
                inputs = [_respelt(row, list(readers)) for row in sent]
                table = {
                    column.name: [
                        _cell(row.get(column.name), readers[column.name], types[column.name])
                        for row in inputs
                    ]
                    for column in columns
                }
                table[target] = [row.outcome for row in kept]
                for key in keep:
                    table[KEPT_PREFIX + key] = [_as_text(_respelt(row, [key]).get(key)) for row in sent]
                write(table | _decisions(kept, classes) if with_decisions else table)
                rows += len(kept)
                with_outcome += sum(row.outcome is not None for row in kept)
    return rows, with_outcome


def _columns(schemas: Sequence[Schema], target: str) -> list[Column]:
    columns: dict[str, Column] = {}
    for schema in schemas:
        for column in schema.columns:
            if column.name != target:
                columns.setdefault(column.name, column)
    # The next version must hold out each entity's rows together, as these did.
    for group in (schema.group for schema in schemas if schema.group):
        columns.setdefault(group, TextColumn(name=group))
    return list(columns.values())


def _respelt(row: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: row[key] for name, key in match_names(names, row).items()} | cells_at(row, names)


def _cell(cell: object, reader: Reader, written_as: type) -> float | str | None:
    """In a spelling that needs no flag. A version that did not use a column took anything in it."""
    try:
        value = reader.plain(cell)
        return value if value is None else read_number(value) if written_as is float else text_of(value)
    except CellError:
        return None


def _as_text(cell: object) -> str | None:
    return cell if cell is None or isinstance(cell, str) else orjson.dumps(cell).decode()


def _decisions(rows: Sequence[Stored], classes: Sequence[str]) -> dict[str, list[Any]]:
    decisions = [orjson.loads(row.decision) for row in rows]
    columns = decision_columns(decisions, classes) | {
        "time": [time_of(row.id).isoformat(timespec="milliseconds") for row in rows],
        "ref": [decision["ref"] for decision in decisions],
        "version": [row.source.version for row in rows],
    }
    return {f"decision_{name}": values for name, values in columns.items()}
