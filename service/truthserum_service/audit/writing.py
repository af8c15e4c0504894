"""Recording decisions: many requests to one commit."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from itertools import compress
from operator import attrgetter

from sqlalchemy import Connection, Table, false, select

from truthserum.decisions.ids import new_ids
from truthserum_service.audit.entries import Entry
from truthserum_service.audit.hash_log.log import append_block, entry_of
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database
from truthserum_service.errors import StoreError
from truthserum_service.logs import log

_PROOF_SECONDS = 1.0
"""For this long, a write that succeeded shows that the store takes writes."""

_RECOVERY_BYTES = 256 * 1024
"""A full disk may still take a small write, so recovery is shown by a large one."""


def add_source(database: Database, connection: Connection, source: Source) -> list[bytes]:
    return _add_once(database, connection, tables.sources, source.key, *astuple(source))


def _add_once(database: Database, connection: Connection, table: Table, *columns: object) -> list[bytes]:
    """The row's entry for the log, unless the store has its key already."""
    row = (*new_ids(1), *columns)
    insert = database.insert(table).values(row).on_conflict_do_nothing()
    added = connection.execute(insert, execution_options={"preserve_rowcount": True}).rowcount
    return [entry_of(table, row)] if added else []


class Recorder:
    """Writes entries, and knows whether the store takes writes. Several threads may use it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._introduced: dict[tuple[int, int], int] = {}
        """The store's generation when each source and template was last added: a later one may lack them."""
        self._failing = False
        self._last_success = -_PROOF_SECONDS

    def record(self, entries: Sequence[Entry]) -> list[bool]:
        """Commit once. False marks an entry left out, since an earlier request has its idempotency key."""
        with self._watched(), self._database.writing() as connection:
            generation = self._database.generation
            used = {(entry.source.key, entry.packer.key): entry for entry in entries}
            new = {keys: entry for keys, entry in used.items() if self._introduced.get(keys) != generation}
            logged = self._introduce(connection, new.values()) if new else []
            first = self._take_keys(connection, entries)
            kept = [
                entry.idempotency is None or first.get(entry.idempotency.key) is entry for entry in entries
            ]
            rows = []
            for entry in compress(entries, kept):
                rows += entry.rows
                logged += entry.logged
            self._database.append(connection, tables.decisions, rows)
            append_block(self._database, connection, logged)
        self._introduced.update(dict.fromkeys(new, generation))
        return kept

    def check(self) -> None:
        """Raise `StoreError` unless the store takes writes."""
        if not self._failing and time.monotonic() < self._last_success + _PROOF_SECONDS:
            return
        filler = os.urandom(_RECOVERY_BYTES if self._failing else 1)
        with self._watched(), self._database.writing() as connection:
            # Adding no rows still takes each table's lock, and needs the right to write to it.
            for table in (tables.idempotency_keys, tables.decisions, tables.log):
                connection.execute(table.insert().from_select(table.c.keys(), select(table).where(false())))
            connection.execute(tables.write_checks.insert(), {"filler": filler})
            connection.execute(tables.write_checks.delete())

    def _introduce(self, connection: Connection, entries: Collection[Entry]) -> list[bytes]:
        """Add the entries' sources and templates, and return their entries for the log."""
        logged = []
        # Writers that take their locks in one order cannot deadlock.
        for source in sorted({entry.source for entry in entries}, key=attrgetter("key")):
            logged += add_source(self._database, connection, source)
        for template in sorted({(entry.packer.key, entry.packer.template) for entry in entries}):
            logged += _add_once(self._database, connection, tables.templates, *template)
        return logged

    def _take_keys(self, connection: Connection, entries: Sequence[Entry]) -> dict[str, Entry]:
        """The entries that are first with their keys, among all workers and replicas."""
        first = {
            entry.idempotency.key: (entry.idempotency, entry)
            for entry in reversed(entries)
            if entry.idempotency
        }
        if not first:
            return {}
        wanted = [
            {**vars(idempotency), "ids": " ".join(entry.ids), "request": entry.ids[0]}
            for _, (idempotency, entry) in sorted(first.items())
        ]
        keys = tables.idempotency_keys
        connection.execute(self._database.insert(keys).on_conflict_do_nothing(), wanted)
        # RETURNING would save this query, but SQLite has it only from 3.35.
        ours = select(keys.c.key).where(keys.c.request.in_([row["request"] for row in wanted]))
        return {key: first[key][1] for key in connection.scalars(ours)}

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if not self._failing:
                log.error("store_failed", cause=error.message)
            self._failing = True
            raise
        if self._failing:
            log.info("store_recovered")
        self._failing, self._last_success = False, time.monotonic()
