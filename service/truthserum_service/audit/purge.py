"""Erasing decisions, and all that is kept about them. A receipt says how many, and never whose."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import orjson
from pydantic_core import from_json
from sqlalchemy import exists, select

from truthserum.arrays import in_chunks
from truthserum.decisions.ids import new_ids
from truthserum.parsing import CellError, counted
from truthserum.parsing.words import name_key, spelling_of
from truthserum_service.audit.hash_log.log import append_block, append_logged, erasure_of
from truthserum_service.audit.reading import Condition, Filters, list_sources, walk_records, within_bytes
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import decisions, idempotency_keys, outcomes, receipts, reviews
from truthserum_service.errors import StoreError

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


class InputSearch:
    """As `matching`, for a key of the input at any depth, or a path of keys such as `customer.email`.

    The values 17, "17" and 17.0 are one, but letter case counts.
    """

    def __init__(self, database: Database, key: str, value: str) -> None:
        self._database, self._value = database, spelling_of(value)
        self._ending = f".{name_key(key)}"
        self.records = 0
        self.with_key = 0
        self.found = 0
        self.in_other_case = 0
        """Those that are not found only because their value has other capitals."""

    def __iter__(self) -> Iterator[Sequence[str]]:
        for source in list_sources(self._database, Filters()):
            for batch in walk_records(self._database, source, Filters(all=True)):
                found = [(row.id, len(row.input)) for row in batch if self._holds(orjson.loads(row.input))]
                for chunk in in_chunks(len(found), _BATCH_ROWS):
                    yield from within_bytes(found[chunk], _BATCH_BYTES)

    def _holds(self, row: dict[str, object]) -> bool:
        values = set(self._values([row, dict(_json_cells(row))], "", under_key=False))
        self.records += 1
        self.with_key += bool(values)
        if self._value in values:
            self.found += 1
            return True
        self.in_other_case += self._value.casefold() in map(str.casefold, values)
        return False

    def _values(self, part: object, path: str, *, under_key: bool) -> Iterator[str]:
        if isinstance(part, dict):
            for key, inner in part.items():
                own = _extended(path, key)
                if (wanted := under_key or own.endswith(self._ending)) or isinstance(inner, dict | list):
                    yield from self._values(inner, own, under_key=wanted)
        elif isinstance(part, list):
            for inner in part:
                yield from self._values(inner, path, under_key=under_key)
        elif under_key:
            with suppress(CellError):
                yield spelling_of(part)


def _json_cells(row: dict[str, object]) -> Iterator[tuple[str, object]]:
    """A CSV file keeps nested data as JSON in one cell."""
    for key, cell in row.items():
        if isinstance(cell, str) and cell.startswith(("{", "[")):
            with suppress(ValueError):
                yield key, from_json(cell)


@lru_cache(maxsize=4096)
def _extended(path: str, key: str) -> str:
    return f"{path}.{name_key(key)}"


def purged_before(database: Database, chosen_by: str) -> bool:
    with database.reading() as connection:
        return bool(connection.scalar(select(exists().where(receipts.c.chosen_by == chosen_by))))


def purge_decisions(database: Database, batches: Iterable[Sequence[str]], chosen_by: str) -> int:
    """Delete these decisions with their outcomes and idempotency keys, and count them."""
    (purge,) = new_ids(1)
    with database.room_to_purge():
        erased = sum(_erase(database, ids, purge, chosen_by) for ids in batches)
        try:
            database.scrub()
        except StoreError as error:
            deleted = counted(erased, "decision")
            raise StoreError(f"Deleted {deleted}, but the purge is not complete. {error.message}") from error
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
        connection.execute(reviews.delete().where(reviews.c.decision.in_(ids)))
        connection.execute(decisions.delete().where(doomed))
        # In blocks of their own, since verifying holds a block from its first id to its last.
        append_block(database, connection, (erasure_of(row.id) for row in found))
        append_block(database, connection, map(erasure_of, reported))
        append_logged(
            database, connection, receipts, [(*new_ids(1), purge, chosen_by, len(found), len(reported))]
        )
    return len(found)
