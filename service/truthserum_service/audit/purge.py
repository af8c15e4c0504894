"""Erasing decisions, and all that is kept about them. A receipt says how many, and never whose."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import orjson
from sqlalchemy import select

from truthserum.arrays import in_chunks
from truthserum.decisions.ids import new_ids
from truthserum.parsing import CellError
from truthserum.parsing.words import name_key, spelling_of
from truthserum_service.audit.hash_log.log import append_block, append_logged, erasure_of
from truthserum_service.audit.reading import Condition, Filters, list_sources, walk_records, within_bytes
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions, idempotency_keys, outcomes, receipts

_BATCH_ROWS = 250
_BATCH_BYTES = 2 * 2**20
"""Short transactions let the server write in between, and need little space on a full disk."""


def matching(database: Database, condition: Condition) -> Iterator[Sequence[str]]:
    """The ids of the decisions that match, in batches."""
    query = select(decisions.c.id, decisions.c.size).where(condition).order_by(decisions.c.id)
    rest = query
    while True:
        with database.reading() as connection:
            if not (found := connection.execute(rest.limit(_BATCH_ROWS)).all()):
                return
        yield from within_bytes(((id, size) for id, size in found), _BATCH_BYTES)
        rest = query.where(decisions.c.id > found[-1].id)


def with_input(database: Database, key: str, value: str) -> Iterator[Sequence[str]]:
    """As `matching`, for a key of the input. The values 17, "17" and 17.0 are one, but letter case counts."""
    name, wanted = name_key(key), spelling_of(value)
    key_of_name = lru_cache(maxsize=4096)(name_key)

    def holds(text: bytes) -> bool:
        return any(_is(cell, wanted) for own, cell in orjson.loads(text).items() if key_of_name(own) == name)

    for source in list_sources(database, Filters()):
        for batch in walk_records(database, source, Filters(all=True)):
            found = [(row.id, len(row.input)) for row in batch if holds(row.input)]
            for chunk in in_chunks(len(found), _BATCH_ROWS):
                yield from within_bytes(found[chunk], _BATCH_BYTES)


def purge_decisions(database: Database, batches: Iterable[Sequence[str]], chosen_by: str) -> int:
    """Delete these decisions with their outcomes and idempotency keys, and count them."""
    (purge,) = new_ids(1)
    with database.room_to_purge():
        erased = sum(_erase(database, ids, purge, chosen_by) for ids in batches)
        database.scrub()
    return erased


def _erase(database: Database, ids: Sequence[str], purge: str, chosen_by: str) -> int:
    doomed, their_outcomes = decisions.c.id.in_(ids), outcomes.c.decision.in_(ids)
    with database.writing() as connection:
        # Locked, they can get no further outcome, and another purge cannot count them too.
        query = select(decisions.c.id, decisions.c.request).where(doomed).order_by(decisions.c.id)
        if not (found := connection.execute(query.with_for_update()).all()):
            return 0
        reported = connection.scalars(select(outcomes.c.id).where(their_outcomes)).all()
        requests = {row.request for row in found if row.request}
        connection.execute(idempotency_keys.delete().where(idempotency_keys.c.request.in_(requests)))
        connection.execute(outcomes.delete().where(their_outcomes))
        connection.execute(decisions.delete().where(doomed))
        # In blocks of their own, since verifying holds a block from its first id to its last.
        append_block(database, connection, (erasure_of(row.id) for row in found))
        append_block(database, connection, map(erasure_of, reported))
        append_logged(
            database, connection, receipts, [(*new_ids(1), purge, chosen_by, len(found), len(reported))]
        )
    return len(found)


def _is(cell: object, wanted: str) -> bool:
    if isinstance(cell, list):
        return any(_is(part, wanted) for part in cell)
    try:
        return spelling_of(cell) == wanted
    except CellError:
        return False
