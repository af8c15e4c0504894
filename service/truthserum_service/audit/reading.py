"""Finding records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any, TypeVar, cast

import orjson
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, Select, select

from truthserum.api.audit import Record, RecordPage
from truthserum.arrays import in_chunks
from truthserum.decisions.explanation import explain
from truthserum.decisions.record import Grounds, upgraded_grounds
from truthserum.decisions.reply import Decision
from truthserum.errors import NotFoundError
from truthserum.rules import Overturner, Rule
from truthserum_service.audit.database import Database
from truthserum_service.audit.ids import first_id_at, in_utc, is_id, time_of
from truthserum_service.audit.tables import (
    OVERTURNED,
    against_majority,
    decisions,
    idempotency_keys,
    outcomes,
    sources,
)
from truthserum_service.audit.writing import IdempotencyKey, Source
from truthserum_service.errors import KeyReusedError

Stored = Row[*tuple[Any, ...]]
Part = TypeVar("Part")
Condition = ColumnElement[bool]

_BATCH_ROWS = 1000
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
_ORIGIN = (sources.c.kind, sources.c.model, sources.c.version, sources.c.bundle_hash)
_RECORDS = select(
    *decisions.c["id", "source", "key_name", "input", "decision", "grounds"],
    *_ORIGIN,
    outcomes.c.label.label("outcome"),
    outcomes.c.time.label("outcome_time"),
).select_from(decisions.join(sources, sources.c.key == decisions.c.source).outerjoin(outcomes))


@dataclass(frozen=True, kw_only=True)
class Filters:
    """All must hold. Without `all`, `overturned_by` or `proposed_by`, something must have overturned."""

    all: bool = False
    overturned_by: Overturner | None = None
    proposed_by: Rule | None = None
    ref: str | None = None
    model: str | None = None
    version: int | None = None
    since: datetime | None = None
    until: datetime | None = None

    def on_sources(self) -> list[Condition]:
        wanted = {"model": self.model, "version": self.version}
        return [sources.c[column] == value for column, value in wanted.items() if value is not None]

    def on_decisions(self) -> list[Condition]:
        conditions: list[Condition] = []
        if self.overturned_by:
            conditions.append(against_majority(self.overturned_by))
        # A rule that overturned has proposed, and its own index is the smaller.
        if self.proposed_by and self.proposed_by != self.overturned_by:
            conditions.append(against_majority(f"{self.proposed_by}_proposed"))
        if not conditions and not self.all:
            conditions.append(OVERTURNED)
        if self.ref is not None:
            conditions.append(decisions.c.ref == self.ref)
        if self.since is not None:
            conditions.append(decisions.c.id >= first_id_at(self.since))
        return conditions

    def before(self, cursor: str | None = None) -> list[Condition]:
        """One upper bound, since SQLite seeks by only one."""
        bounds = [bound for bound in (cursor, self.until and first_id_at(self.until)) if bound]
        return [decisions.c.id < min(bound.lower() for bound in bounds)] if bounds else []


def find_record(database: Database, id: str) -> Record:
    with database.reading() as connection:
        found = _fetch(connection, [id.lower()]) if is_id(id) else []
    if not found:
        raise NotFoundError("There is no decision with that id.")
    return _record(found[0])


def list_records(database: Database, filters: Filters, *, limit: int, cursor: str | None) -> RecordPage:
    """The cursor is the last id of a page, so new records and purges shift no later page."""
    with database.reading() as connection:
        ids = _newest_ids(connection, filters, limit + 1, cursor)
        found = _fetch(connection, ids[:limit])
    return RecordPage(list(map(_record, reversed(found))), ids[limit - 1] if len(ids) > limit else None)


def list_sources(database: Database, filters: Filters) -> list[Source]:
    """By model, and then newest version first."""
    query = select(*_ORIGIN, sources.c.training).where(*filters.on_sources())
    with database.reading() as connection:
        found = connection.execute(query.order_by(sources.c.model, sources.c.version.desc(), sources.c.key))
        return [Source(*row) for row in found]


def walk_records(database: Database, source: Source, filters: Filters) -> Iterator[Sequence[Stored]]:
    """One source's records in batches, oldest first, with no transaction held open between batches."""
    conditions = [*replace(filters, since=None).on_decisions(), *filters.before()]
    start = [] if filters.since is None else [decisions.c.id >= first_id_at(filters.since)]
    while True:
        query = ids_of(source.key, [*conditions, *start]).order_by(decisions.c.source, decisions.c.id)
        with database.reading() as connection:
            if not (ids := connection.scalars(query.limit(_BATCH_ROWS)).all()):
                return
            batch = _fetch(connection, ids)
        yield batch
        start = [decisions.c.id > ids[-1]]


def first_answer(database: Database, claim: IdempotencyKey) -> tuple[Source, list[str]] | None:
    """The decisions recorded under an idempotency key. No other copy of a reply is kept."""
    with database.reading() as connection:
        query = select(idempotency_keys).where(idempotency_keys.c.key == claim.key)
        if (first := connection.execute(query).first()) is None:
            return None
        if first.request_hash != claim.request_hash:
            raise KeyReusedError("This Idempotency-Key came with another request before: use a new key.")
        ids = first.ids.split()
        found = {row.id: row for row in _fetch(connection, ids)}
    if len(found) < len(ids):
        return None
    origin = found[ids[0]]
    source = Source(origin.kind, origin.model, origin.version, origin.bundle_hash)
    return source, [found[id].decision for id in ids]


def parse(kind: type[Part], text: str) -> Part:
    """A stored JSON column, as the dataclass that it was written from."""
    return cast(Part, _adapter(kind).validate_json(text))


def ids_of(source: int | ColumnElement[Any], conditions: Sequence[Condition]) -> Select[str]:
    # Given `source = x`, PostgreSQL may walk the primary key instead, through every other source's rows.
    return select(decisions.c.id).where(decisions.c.source.in_([source, source]), *conditions)


def _newest_ids(connection: Connection, filters: Filters, count: int, cursor: str | None) -> list[str]:
    """Merge the newest of each source. Every step is a short walk of an index, however rare the matches."""
    conditions = [*filters.on_decisions(), *filters.before(cursor)]
    if filters.ref is not None:
        by_ref = select(decisions.c.id).where(*conditions).order_by(decisions.c.id.desc()).limit(count)
        of_source = select(sources).where(sources.c.key == decisions.c.source, *filters.on_sources())
        return list(connection.scalars(by_ref.where(of_source.exists())))

    def newest(source: int | ColumnElement[Any], limit: int) -> Select[str]:
        return (
            ids_of(source, conditions).order_by(decisions.c.source.desc(), decisions.c.id.desc()).limit(limit)
        )

    heads = select(newest(sources.c.key, 1).scalar_subquery(), sources.c.key).where(*filters.on_sources())
    ids: list[str] = []
    for head, key in sorted((row for row in connection.execute(heads) if row[0]), reverse=True):
        if len(ids) == count and head < ids[-1]:
            break
        ids = sorted([*ids, *connection.scalars(newest(key, count))], reverse=True)[:count]
    return ids


def _fetch(connection: Connection, ids: Sequence[str]) -> list[Stored]:
    """Oldest first, and without any that have just been purged."""
    found = [
        row
        for chunk in in_chunks(len(ids), _BATCH_ROWS)
        for row in connection.execute(_RECORDS.where(decisions.c.id.in_(ids[chunk])))
    ]
    return sorted(found, key=lambda row: row.id)


def _record(row: Stored) -> Record:
    decision = parse(Decision, row.decision)
    return Record(
        **vars(decision),
        **vars(
            explain(decision, _adapter(Grounds).validate_python(upgraded_grounds(orjson.loads(row.grounds))))
        ),
        kind=row.kind,
        time=time_of(row.id),
        model=row.model,
        version=row.version,
        bundle_hash=row.bundle_hash,
        key_name=row.key_name,
        input=orjson.loads(row.input),
        outcome=row.outcome,
        outcome_time=row.outcome_time and in_utc(row.outcome_time),
    )
