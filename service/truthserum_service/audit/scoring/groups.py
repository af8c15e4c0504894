"""Recorded decisions, compared between the groups of one key of their input."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import orjson

from truthserum.measures.groups import GroupComparison, compare_groups, divide
from truthserum.measures.shares import Shares
from truthserum.parsing.words import match_names
from truthserum.tables.nested import cells_at
from truthserum_service.audit.reading import Filters
from truthserum_service.audit.scoring.biases import Biases
from truthserum_service.audit.scoring.sampling import draws_below, records_of
from truthserum_service.audit.scoring.scores import shares_of
from truthserum_service.audit.scoring.tallies import Counts
from truthserum_service.audit.scoring.weighting import Sample, positions_of
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import DRAWS, draw_limit

GROUP_ROWS = 50_000
"""Each record must be read, so a version with more decisions is measured on a sample of about this many."""

_LONGEST_NAME = 200


class GroupScores(NamedTuple):
    comparison: GroupComparison
    shares: dict[str, Shares]


def compare_by(
    database: Database, source: Source, filters: Filters, column: str, tally: Counts, biases: Biases
) -> GroupScores | None:
    """None if no decision has that key. Each group's outcomes are weighed on their own."""
    schema, limit = source.trained.table_schema, draw_limit(GROUP_ROWS, tally.cases.total())
    cells, cases, overturned, present = [], [], [], False
    for batch in records_of(database, sorted(draws_below(database, source, filters, limit))):
        for record in batch:
            row, decision = orjson.loads(record.input), orjson.loads(record.decision)
            row = cells_at(row, [column]) or row
            key = column if column in row else match_names([column], row).get(column)
            present |= key is not None
            cells.append(None if key is None else _short(row[key]))
            cases.append(tally.case_of(record, decision))
            overturned.append(decision["overturned"])
    if not present:
        return None
    banded = not match_names([column], [own.name for own in schema.columns if own.kind == "category"])
    names, membership = divide(cells, banded=banded)
    shares, weights = {}, np.zeros(len(cases))
    for position, (_, name) in enumerate(names):
        rows = np.flatnonzero(membership == position)
        own = [cases[row] for row in rows]
        sample = Sample(Counter(own).items(), schema.classes, biases)
        shares[name] = shares_of(sample, source.trained.objective, DRAWS / limit)
        if sample.reason is None:
            by_case = dict(zip(sample.cases, sample.weights, strict=True))
            weights[rows] = [by_case[case] for case in own]
    positions = positions_of(schema.classes)
    comparison = compare_groups(
        column,
        cells,
        classes=schema.classes,
        labels=np.array([positions[case.label] for case in cases]),
        outcomes=np.array([positions[case.outcome] for case in cases]),
        overturned=np.array(overturned),
        referred=np.array([case.referred for case in cases], dtype=bool),
        banded=banded,
        weights=weights,
    )
    return GroupScores(comparison, shares)


def _short(cell: Any) -> Any:
    """Every cell is held at once. Lists and objects all fall in one group, whatever they hold."""
    if isinstance(cell, list | dict):
        return []
    return cell[:_LONGEST_NAME] if isinstance(cell, str) else cell
