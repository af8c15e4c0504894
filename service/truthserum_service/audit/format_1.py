"""Moving the records of format 1 into the tables of format 2, and into the log, which then covers them."""

from typing import Any

import orjson
import sqlalchemy as sa

from truthserum.decisions.ids import new_ids
from truthserum.rules import POLICIES, RULES
from truthserum_service.audit.entries import disagreement, draw_of
from truthserum_service.audit.format_2 import packer_of
from truthserum_service.audit.hash_log.log import append_block, append_logged, salts
from truthserum_service.audit.ids import day_of, in_utc
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.writing import add_source

_BATCH_ROWS = 500
_BATCH_CHARACTERS = 8_000_000

_ID = tables.decisions.c.id.type
_sources = sa.table(
    "sources_1", *map(sa.column, ["key", "kind", "model", "version", "bundle_hash", "training"])
)
_decisions = sa.table(
    "decisions_1",
    sa.column("id", _ID),
    *map(sa.column, ["source", "key_name", "idempotency_key", "input", "decision", "grounds"]),
)
_outcomes = sa.table(
    "outcomes_1",
    sa.column("id", _ID),
    sa.column("label"),
    sa.column("time", sa.DateTime(timezone=True)),
    sa.column("key_name"),
)


def move_batch(database: Database, connection: sa.Connection) -> bool:
    """Move the oldest records, and say whether there were any."""
    sources = {key: Source(*rest) for key, *rest in connection.execute(sa.select(_sources))}
    append_block(
        database,
        connection,
        [one for source in sources.values() for one in add_source(database, connection, source)],
    )
    if (last := _last_of_batch(connection)) is None:
        return False
    found = connection.execute(sa.select(_decisions).where(_decisions.c.id <= last)).all()
    reported = connection.execute(sa.select(_outcomes).where(_outcomes.c.id <= last)).all()
    labels, requests = {row.id: row.label for row in reported}, _mark_requests(connection, found)

    rows = [
        (labels.get(row.id), *_columns(row, sources[row.source], requests.get(row.idempotency_key), salt))
        for row, salt in zip(found, salts(len(found)), strict=True)
    ]
    outcomes = [
        (id, row.id, 1, row.label, in_utc(row.time).isoformat(), row.key_name, salt)
        for row, id, salt in zip(reported, new_ids(len(reported)), salts(len(reported)), strict=True)
    ]
    append_logged(database, connection, tables.without_added_columns(tables.decisions), rows)
    append_logged(database, connection, tables.without_added_columns(tables.outcomes), outcomes)
    # Their outcomes go with them.
    connection.execute(_decisions.delete().where(_decisions.c.id <= last))
    return True


def _columns(row: Any, source: Source, request: str | None, salt: str) -> tuple[Any, ...]:
    """Those of `decisions` in format 2, from `id` on."""
    reply, lines = orjson.loads(row.decision), "\n".join([row.input, row.decision, row.grounds]).encode()
    answers = {policy: reply[policy] for policy in POLICIES if reply.get(policy)}
    labels = {policy: answer["label"] for policy, answer in answers.items()}
    proposals = {rule: answer["proposed"] for rule, answer in answers.items() if rule in RULES}
    return (
        *(row.id, source.key, row.key_name, request, day_of(row.id), draw_of(salt)),
        *(reply["ref"], reply["label"], reply["confidence"], 0),  # format 1 referred nothing
        *disagreement(reply["label"], labels, proposals),
        *(len(lines), salt, *packer_of(source).pack([lines])),
    )


def _last_of_batch(connection: sa.Connection) -> str | None:
    oldest = sa.select(_decisions.c.id, sa.func.length(_decisions.c.input)).order_by(_decisions.c.id)
    last, characters = None, 0
    for id, length in connection.execute(oldest.limit(_BATCH_ROWS)).all():
        if characters < _BATCH_CHARACTERS:
            last, characters = id, characters + length
    return last


def _mark_requests(connection: sa.Connection, found: Any) -> dict[str, str]:
    """Give these decisions' idempotency keys the id of their request's first decision, and return those."""
    keys = tables.idempotency_keys
    query = sa.select(keys.c.key, keys.c.ids).where(keys.c.key.in_({row.idempotency_key for row in found}))
    requests = {key: ids.partition(" ")[0] for key, ids in connection.execute(query)}
    if requests:
        update = keys.update().where(keys.c.key == sa.bindparam("own_key"))
        connection.execute(update, [{"own_key": key, "request": id} for key, id in requests.items()])
    return requests
