"""Recorded decisions, compared between the groups of one key of their input."""

from typing import Any

import numpy as np
import orjson

from truthserum.measures.groups import NO_OUTCOME, GroupComparison, compare_groups
from truthserum.parsing.words import match_names
from truthserum_service.audit.reading import Filters
from truthserum_service.audit.scoring.sampling import draw_limit, draws_below, records_of
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database

GROUP_ROWS = 50_000
"""Each record must be read, so a version with more decisions is measured on a sample of about this many."""

_LONGEST_NAME = 200


def compare_by(
    database: Database, source: Source, filters: Filters, column: str, among: int
) -> GroupComparison | None:
    """None if no decision has that key."""
    schema = source.trained.table_schema
    positions = {label: position for position, label in enumerate(schema.classes)}
    cells, facts, present = [], [], False
    ids = sorted(draws_below(database, source, filters, draw_limit(GROUP_ROWS, among)))
    for batch in records_of(database, ids):
        for record in batch:
            row, decision = orjson.loads(record.input), orjson.loads(record.decision)
            key = column if column in row else match_names([column], row).get(column)
            present |= key is not None
            cells.append(_short(row.get(key)))
            outcome = NO_OUTCOME if record.outcome is None else positions[record.outcome]
            facts.append(
                (
                    positions[decision["label"]],
                    outcome,
                    decision["overturned"],
                    decision.get("referred", False),
                )
            )
    if not present:
        return None
    labels, outcomes, overturned, referred = np.array(facts).T
    coded = match_names([column], [own.name for own in schema.columns if own.kind == "category"])
    return compare_groups(
        column,
        cells,
        classes=schema.classes,
        labels=labels,
        outcomes=outcomes,
        overturned=overturned.astype(bool),
        referred=referred.astype(bool),
        banded=not coded,
    )


def _short(cell: Any) -> Any:
    """Every cell is held at once. Lists and objects all fall in one group, whatever they hold."""
    if isinstance(cell, list | dict):
        return []
    return cell[:_LONGEST_NAME] if isinstance(cell, str) else cell
