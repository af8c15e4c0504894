"""Outcomes: the true labels of decisions, reported later. A correction is added, and replaces nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial

import orjson
from sqlalchemy import Connection, func, select

from truthserum.api.audit import Outcome, OutcomesReply
from truthserum.arrays import in_chunks
from truthserum.decisions.ids import new_ids
from truthserum.encoding.schema import ClassFinder
from truthserum.errors import Detail, InputError, NotFoundError
from truthserum.parsing import shown
from truthserum_service.audit.hash_log.log import append_logged
from truthserum_service.audit.ids import is_id
from truthserum_service.audit.reading import fetch, source_by_key
from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions
from truthserum_service.audit.writing import salts

BATCH_ROWS = 1000
_CLASSES_SHOWN = 10

_Name = tuple[str | None, str | None]
"""A model and a ref, or else None and an id."""

_Found = dict[_Name, list[tuple[str, tuple[str, ...]]]]
"""The id of each decision that has the name, and the classes that it chose from."""


@dataclass(frozen=True)
class Matched:
    """`labels` are by decision. The others are the outcomes with no decision, and with no such class."""

    labels: dict[str, str]
    unknown: list[Detail]
    unreadable: list[Detail]


def record_outcomes(database: Database, outcomes: Sequence[Outcome], key_name: str | None) -> OutcomesReply:
    """All or none."""
    matched = match_outcomes(database, outcomes)
    if matched.unknown:
        message = f"{len(matched.unknown)} of the outcomes name no decision, so none was recorded."
        raise NotFoundError(message, matched.unknown)
    if matched.unreadable:
        raise InputError(matched.unreadable[0].message, matched.unreadable)
    return write_outcomes(database, matched.labels, key_name)


def match_outcomes(database: Database, outcomes: Sequence[Outcome]) -> Matched:
    """A label may be in any spelling of a class. Of two for one decision, the later counts."""
    names: list[_Name] = [(one.model, one.ref if one.id is None else one.id.lower()) for one in outcomes]
    distinct = list(set(names))
    found: _Found = {}
    with database.reading() as connection:
        for chunk in in_chunks(len(distinct), BATCH_ROWS):
            found |= _look_up(connection, distinct[chunk])
    finder, matched = cache(ClassFinder), Matched({}, [], [])
    for row, ((model, name), outcome) in enumerate(zip(names, outcomes, strict=True)):
        if (model, name) not in found:
            column, whose = ("id", "") if model is None else ("ref", f"of {model} with the ref ")
            message = f"There is no decision {whose}{shown(name)}."
            matched.unknown.append(Detail(row=row, column=column, message=message))
        for id, classes in found.get((model, name), ()):
            if (position := finder(classes).position(outcome.label)) is None:
                known = ", ".join(classes[:_CLASSES_SHOWN]) + ", ..." * (len(classes) > _CLASSES_SHOWN)
                message = (
                    f"The outcome of {shown(name)} is {shown(outcome.label)}, and its labels are {known}."
                )
                matched.unreadable.append(Detail(row=row, column="label", message=message))
                break
            matched.labels[id] = classes[position]
    return matched


def write_outcomes(database: Database, labels: Mapping[str, str], key_name: str | None) -> OutcomesReply:
    """In one transaction. An outcome that repeats the last one adds nothing to the history."""
    ids, now = sorted(labels), datetime.now(UTC).isoformat()
    reported, recorded, corrected = tables.outcomes, 0, 0
    with database.writing() as connection:
        for chunk in in_chunks(len(ids), BATCH_ROWS):
            # Writers that take their locks in one order cannot deadlock.
            query = select(decisions.c.id, decisions.c.outcome).where(decisions.c.id.in_(ids[chunk]))
            earlier = connection.execute(query.order_by(decisions.c.id).with_for_update()).all()
            changed = [id for id, outcome in earlier if outcome != labels[id]]
            last = select(reported.c.decision, func.max(reported.c.number)).group_by(reported.c.decision)
            numbers = dict(connection.execute(last.where(reported.c.decision.in_(changed))).all())
            rows = [
                (own, id, numbers.get(id, 0) + 1, labels[id], now, key_name, salt)
                for id, own, salt in zip(changed, new_ids(len(changed)), salts(len(changed)), strict=True)
            ]
            append_logged(database, connection, reported, rows)
            for label in {labels[id] for id in changed}:
                alike = decisions.c.id.in_([id for id in changed if labels[id] == label])
                connection.execute(decisions.update().where(alike).values(outcome=label))
            recorded, corrected = recorded + len(earlier), corrected + len(numbers)
    return OutcomesReply(recorded, corrected)


def _look_up(connection: Connection, names: Sequence[_Name]) -> _Found:
    ids = [name for model, name in names if model is None and is_id(name or "")]
    refs = [name for model, name in names if model is not None]
    source_of, found = cache(partial(source_by_key, connection)), defaultdict(list)
    for column, wanted in ((decisions.c.id, ids), (decisions.c.ref, refs)):
        query = select(column, decisions.c.id.label("own"), decisions.c.source).where(column.in_(wanted))
        for name, id, key in connection.execute(query).all() if wanted else ():
            source = source_of(key)
            if source.training is not None:
                model = source.model if column is decisions.c.ref else None
                found[model, name].append((id, tuple(source.trained.table_schema.classes)))
            elif column is decisions.c.id:
                # With no model, each request has its own labels.
                for row in next(fetch(connection, [id]), []):
                    classes = orjson.loads(row.decision)["surprisingly_popular"]["posterior"]
                    found[None, id].append((id, tuple(classes)))
    return dict(found)
