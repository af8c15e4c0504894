"""Recording decisions: many requests to one commit."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from hashlib import sha256
from itertools import compress
from operator import attrgetter
from typing import Any

import orjson
from sqlalchemy import Connection, Table, false, select

from truthserum.decisions.ids import new_ids
from truthserum.decisions.record import Answers
from truthserum.decisions.reply import Decision
from truthserum.rules import POLICIES, RULES, Overturner
from truthserum_service.audit.hash_log.log import SALT_BYTES, append_block, entry_of
from truthserum_service.audit.ids import day_of
from truthserum_service.audit.packing import Packer, join_record
from truthserum_service.audit.sources import Source
from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database
from truthserum_service.errors import StoreError
from truthserum_service.logs import log

_PROOF_SECONDS = 1.0
"""For this long, a write that succeeded shows that the store takes writes."""

_RECOVERY_BYTES = 256 * 1024
"""A full disk may still take a small write, so recovery is shown by a large one."""


@dataclass(frozen=True)
class IdempotencyKey:
    """An idempotency key and the request that it came with, both as hashes."""

    key: str
    request_hash: str

    @classmethod
    def of(cls, key_name: str | None, idempotency_key: str, request: object) -> "IdempotencyKey":
        """Each API key has idempotency keys of its own. Spacing and the order of JSON keys do not count."""
        return cls(
            sha256(orjson.dumps([key_name, idempotency_key])).hexdigest(),
            sha256(orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest(),
        )


@dataclass(slots=True)
class Entry:
    """One request's decisions, which are recorded all or none."""

    source: Source
    packer: Packer
    key_name: str | None
    idempotency: IdempotencyKey | None
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    logged: list[bytes] = field(default_factory=list)
    overturns: list[Overturner] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    """As JSON: the reply is made of the very text that is recorded."""

    def add(
        self, inputs: Sequence[Mapping[str, Any]], answers: Answers, extras: Sequence[object] | None = None
    ) -> None:
        """`extras` has for each row None, or whatever else is to be recorded with it as JSON."""
        source, packer, request = self.source.key, self.packer, None
        rows = zip(inputs, answers, extras or [None] * len(inputs), salts(len(inputs)), strict=True)
        for row, (decision, evidence), more, salt in rows:
            if self.idempotency:
                request = request or decision.id
            reply = orjson.dumps(decision)
            text = join_record(row, reply, more, evidence)
            columns = plain_columns(decision, source, self.key_name, request, len(text), salt)
            stored = (None, *columns, packer.key, packer.pack(text))
            self.rows.append(stored)
            self.logged.append(entry_of(tables.decisions, stored))
            # orjson's bytes keep its whole buffer, so they are not held.
            self.decisions.append(reply.decode())
            self.overturns += decision.overturned_by


def salts(count: int) -> list[str]:
    return os.urandom(count * SALT_BYTES).hex(" ", SALT_BYTES).split()


def plain_columns(
    decision: Decision, source: int, key_name: str | None, request: str | None, size: int, salt: str
) -> tuple[Any, ...]:
    """The columns of `decisions` from `id` to `salt`."""
    label, majority, parts = decision.label, decision.majority.label, vars(decision)
    # Where nothing overturned the majority, all have its label.
    dissent = decision.overturned_by and {
        name: part.label for name in POLICIES if (part := parts[name]) and part.label != label
    }
    proposed_by = [rule for rule in RULES if (part := parts[rule]) and part.proposed != majority]
    return (
        decision.id,
        source,
        key_name,
        request,
        day_of(decision.id),
        int(salt[:4], 16) % tables.DRAWS,
        decision.ref,
        label,
        decision.confidence,
        int(decision.referred),
        orjson.dumps(dissent).decode() if dissent else None,
        listed(decision.overturned_by),
        listed(proposed_by),
        size,
        salt,
    )


def listed(names: Sequence[str]) -> str | None:
    """With a comma at each end too, so that a search for one name cannot find a part of another."""
    return f",{','.join(names)}," if names else None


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
            {**vars(idempotency), "ids": " ".join(row[1] for row in entry.rows), "request": entry.rows[0][1]}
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
