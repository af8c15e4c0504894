"""Outcomes: the true labels of decisions, reported later."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

import orjson
from sqlalchemy import select

from truthserum.api.audit import Outcome, OutcomesReply
from truthserum.arrays import in_chunks
from truthserum.cells import shown
from truthserum.errors import Detail, InputError, NotFoundError
from truthserum.features.schema import ClassFinder
from truthserum_service.audit import tables
from truthserum_service.audit.database import Database
from truthserum_service.audit.ids import is_id

_BATCH_ROWS = 1000
_CLASSES_SHOWN = 10


def record_outcomes(database: Database, outcomes: Sequence[Outcome], key_name: str | None) -> OutcomesReply:
    """All or none. A label may be in any spelling of a class; of two for one decision, the later counts."""
    ids = [outcome.id.lower() for outcome in outcomes]
    classes, earlier = _look_up(database, sorted(set(filter(is_id, ids))))
    if unknown := [row for row, id in enumerate(ids) if id not in classes]:
        details = [
            Detail(row=row, column="id", message=f"There is no decision {shown(ids[row])}.")
            for row in unknown
        ]
        raise NotFoundError(
            f"{len(unknown)} of the ids name no decision, so no outcome was recorded.", details
        )

    finder, labels, details = cache(ClassFinder), {}, []
    for row, (id, outcome) in enumerate(zip(ids, outcomes, strict=True)):
        if (position := finder(classes[id]).position(outcome.label)) is None:
            known = ", ".join(classes[id][:_CLASSES_SHOWN]) + ", ..." * (len(classes[id]) > _CLASSES_SHOWN)
            message = f"Outcome {row} is {shown(outcome.label)}, and its decision's labels are {known}."
            details.append(Detail(row=row, column="label", message=message))
        else:
            labels[id] = classes[id][position]
    if details:
        raise InputError(details[0].message, details)

    now = datetime.now(UTC)
    insert = database.insert(tables.outcomes)
    upsert = insert.on_conflict_do_update(
        index_elements=["id"],
        set_={column: insert.excluded[column] for column in ("label", "time", "key_name")},
        where=tables.outcomes.c.label != insert.excluded.label,
    )
    with database.writing() as connection:
        # Writers that take their locks in one order cannot deadlock.
        rows = [{"id": id, "label": labels[id], "time": now, "key_name": key_name} for id in sorted(labels)]
        connection.execute(upsert, rows)
    return OutcomesReply(len(labels), sum(label != labels[id] for id, label in earlier.items()))


def _look_up(database: Database, ids: Sequence[str]) -> tuple[dict[str, tuple[str, ...]], dict[str, str]]:
    """By id: the classes that the decision chose from, and its outcome so far."""
    decisions, outcomes = tables.decisions, tables.outcomes
    query = select(decisions.c.id, decisions.c.decision, outcomes.c.label).outerjoin_from(decisions, outcomes)
    classes, earlier = {}, {}
    with database.reading() as connection:
        for chunk in in_chunks(len(ids), _BATCH_ROWS):
            for id, decision, label in connection.execute(query.where(decisions.c.id.in_(ids[chunk]))):
                classes[id] = tuple(orjson.loads(decision)["surprisingly_popular"]["posterior"])
                if label is not None:
                    earlier[id] = label
    return classes, earlier
