"""Finding records. Each read is bounded in rows and in bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import Any, TypeVar

import orjson
from sqlalchemy import ColumnElement, Connection, Select, select

from truthserum.api.audit import Record, RecordPage, ReportedOutcome
from truthserum.arrays import in_chunks
from truthserum.decisions.calls import Asking, read_asking
from truthserum.decisions.explanation import explain
from truthserum.decisions.record import RecordedEvidence, read_evidence
from truthserum.decisions.reply import read_reply
from truthserum.errors import NotFoundError
from truthserum.rules import Overturner, Rule
from truthserum_service.audit import format_2
from truthserum_service.audit.entries import IdempotencyKey, listed
from truthserum_service.audit.ids import first_id_at, is_id, time_of
from truthserum_service.audit.packing import Packer, split_record
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import (
    HAS_OUTCOME,
    OVERTURNED,
    PROPOSED,
    REFERRED,
    WITHDRAWN,
    decisions,
    idempotency_keys,
    outcomes,
    sources,
    templates,
)
from truthserum_service.errors import KeyReusedError

Part = TypeVar("Part")
Condition = ColumnElement[bool]

BATCH_BYTES = 8 * 2**20
"""The most text of records that is read at once, unless a single record has more."""

_BATCH_ROWS = 1000
_SOURCE = sources.c["kind", "model", "version", "bundle_hash", "training"]


@dataclass(slots=True)
class Stored:
    """A record as it was written. `input` and `decision` are JSON, and so is `extras` unless it is empty."""

    id: str
    source: Source
    key_name: str | None
    outcome: str | None
    input: bytes
    decision: bytes
    extras: bytes
    _evidence: bytes
    in_format_2: bool = False

    def asking(self) -> Asking | None:
        return read_asking(self.extras) if self.extras else None

    def evidence(self) -> RecordedEvidence:
        if self.in_format_2:
            return format_2.read_evidence(self.decision, self._evidence)
        return read_evidence(self._evidence)


@dataclass(frozen=True, kw_only=True)
class Filters:
    """All must hold. Without `all`, `overturned_by`, `proposed_by` or `referred`, something must overturn."""

    all: bool = False
    overturned: bool = False  # the label that was served is not the majority's
    overturned_by: Overturner | None = None
    proposed_by: Rule | None = None
    referred: bool | None = None
    label: str | None = None
    max_confidence: float | None = None
    has_outcome: bool | None = None
    ref: str | None = None
    model: str | None = None
    version: int | None = None
    trial: bool | None = None
    since: datetime | None = None
    until: datetime | None = None

    def on_sources(self) -> list[Condition]:
        wanted = {"model": self.model, "version": self.version}
        conditions = [sources.c[column] == value for column, value in wanted.items() if value is not None]
        return conditions if self.trial is None else [*conditions, (sources.c.kind == "trial") == self.trial]

    def on_decisions(self) -> list[Condition]:
        columns, conditions = decisions.c, list[Condition]()
        if self.overturned:
            conditions += [OVERTURNED, columns.dissent.contains('"majority":')]
        if self.overturned_by:
            conditions += [OVERTURNED, columns.overturned_by.contains(listed([self.overturned_by]))]
        if self.proposed_by:
            conditions += [PROPOSED, columns.proposed_by.contains(listed([self.proposed_by]))]
        if not conditions and not self.all and not self.referred:
            conditions.append(OVERTURNED)
        for wanted, condition in ((self.referred, REFERRED), (self.has_outcome, HAS_OUTCOME)):
            if wanted is not None:
                conditions.append(condition if wanted else ~condition)
        if self.label is not None:
            conditions.append(columns.label == self.label)
        if self.max_confidence is not None:
            conditions.append(columns.confidence <= self.max_confidence)
        if self.ref is not None:
            conditions.append(columns.ref == self.ref)
        if self.since is not None:
            conditions.append(columns.id >= first_id_at(self.since))
        return conditions

    def before(self, cursor: str | None = None) -> list[Condition]:
        """One upper bound, since SQLite seeks by only one."""
        bounds = [bound for bound in (cursor, self.until and first_id_at(self.until)) if bound]
        return [decisions.c.id < min(bound.lower() for bound in bounds)] if bounds else []


def find_record(database: Database, id: str) -> Record:
    if not (found := find_records(database, [id.lower()] if is_id(id) else [])):
        raise NotFoundError("There is no decision with that id.")
    return found[0]


def find_records(database: Database, ids: Sequence[str]) -> list[Record]:
    """As many of the first as fit in one batch."""
    with database.reading() as connection:
        return _records(connection, next(fetch(connection, ids), []))


def list_records(database: Database, filters: Filters, *, limit: int, cursor: str | None) -> RecordPage:
    """The cursor is the last id of a page, so new records and purges shift no later page."""
    with database.reading() as connection:
        ids = _newest_ids(connection, filters, limit + 1, cursor)
        found = _records(connection, next(fetch(connection, ids[:limit]), []))
    last = found[-1].id if found else next(reversed(ids[:limit]), None)
    return RecordPage(found, None if not ids or last == ids[-1] else last)


def newer_cursor(database: Database, filters: Filters, *, limit: int, cursor: str) -> str | None:
    """The cursor of the page before this one, or None if that is the newest."""
    conditions = [*filters.on_decisions(), *filters.before(), decisions.c.id >= cursor.lower()]
    ids: list[str] = []
    with database.reading() as connection:
        for key in connection.scalars(select(sources.c.key).where(*filters.on_sources())).all():
            oldest = ids_of(key, conditions).order_by(decisions.c.source, decisions.c.id)
            ids += connection.scalars(oldest.limit(limit + 1))
    return sorted(ids)[limit] if len(ids) > limit else None


def list_sources(database: Database, filters: Filters) -> list[Source]:
    """By model, and then newest version first."""
    query = select(*_SOURCE).where(*filters.on_sources())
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
            batch = next(fetch(connection, ids), [])
        if batch:
            yield batch
        start = [decisions.c.id > (batch[-1].id if batch else ids[-1])]


def fetch(connection: Connection, ids: Sequence[str]) -> Iterator[list[Stored]]:
    """These records in batches, in the order given, and without any that have just been purged."""
    source_of, packer_of = cache(partial(source_by_key, connection)), cache(partial(_packer, connection))

    def unpacked(
        id: str, key: int, key_name: str | None, outcome: str | None, template: int | None, body: bytes
    ) -> Stored:
        about = id, source_of(key), key_name, outcome
        if template is not None:
            return Stored(*about, *split_record(id, packer_of(template).unpack(body)))
        row, reply, evidence = format_2.packer_of(source_of(key)).unpack(body).split(b"\n")
        return Stored(*about, row, reply, b"", evidence, in_format_2=True)

    columns = select(*decisions.c["id", "source", "key_name", "outcome", "template", "body"])
    for chunk in in_chunks(len(ids), _BATCH_ROWS):
        sized = select(decisions.c.id, decisions.c.size).where(decisions.c.id.in_(ids[chunk]))
        sizes = {id: size for id, size in connection.execute(sized)}  # noqa: C416
        for batch in within_bytes(((id, sizes[id]) for id in ids[chunk] if id in sizes), BATCH_BYTES):
            rows = connection.execute(columns.where(decisions.c.id.in_(batch))).all()
            found = {row[0]: unpacked(*row) for row in rows}
            yield [found[id] for id in batch if id in found]


def within_bytes(sized: Iterable[tuple[Part, int]], limit: int) -> Iterator[list[Part]]:
    """Batches whose sizes come to `limit` at most, unless they hold one part alone."""
    batch: list[Part] = []
    room = limit
    for part, size in sized:
        if batch and size > room:
            yield batch
            batch, room = [], limit
        batch.append(part)
        room -= size
    if batch:
        yield batch


def source_by_key(connection: Connection, key: int) -> Source:
    return Source(*connection.execute(select(*_SOURCE).where(sources.c.key == key)).one())


def _packer(connection: Connection, key: int) -> Packer:
    return Packer(connection.execute(select(templates.c.text).where(templates.c.key == key)).scalar_one())


def first_answer(database: Database, idempotency: IdempotencyKey) -> tuple[Source, list[bytes]] | None:
    """The decisions recorded under an idempotency key. No other copy of a reply is kept."""
    with database.reading() as connection:
        query = select(idempotency_keys).where(idempotency_keys.c.key == idempotency.key)
        if (first := connection.execute(query).first()) is None:
            return None
        if first.request_hash != idempotency.request_hash:
            raise KeyReusedError("This Idempotency-Key came with another request before: use a new key.")
        ids = first.ids.split()
        found = [(row.source, row.decision) for batch in fetch(connection, ids) for row in batch]
    return (found[0][0], [text for _, text in found]) if len(found) == len(ids) else None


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


def _records(connection: Connection, rows: Sequence[Stored]) -> list[Record]:
    histories = defaultdict(list)
    reported = select(outcomes).where(outcomes.c.decision.in_([row.id for row in rows]))
    for one in connection.execute(reported.order_by(outcomes.c.number)):
        label, time = None if one.label == WITHDRAWN else one.label, datetime.fromisoformat(one.time)
        histories[one.decision].append(ReportedOutcome(label, time, one.key_name, one.reviewer, one.drawn))
    return [_record(row, histories[row.id]) for row in rows]


def _record(row: Stored, history: list[ReportedOutcome]) -> Record:
    decision, source, asking = read_reply(row.decision), row.source, row.asking()
    return Record(
        **vars(decision),
        **vars(explain(decision, row.evidence(), asking)),
        kind="predict" if source.kind == "trial" else source.kind,
        trial=source.trial,
        time=time_of(row.id),
        model=source.model,
        version=source.version,
        bundle_hash=source.bundle_hash,
        key_name=row.key_name,
        input=orjson.loads(row.input),
        outcome=history[-1].label if history else None,
        outcome_time=history[-1].time if history and history[-1].label else None,
        outcome_history=history,
        asking=asking,
    )
