"""Recording decisions: many requests to one commit."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

import orjson
from sqlalchemy import Connection

from truthserum.api.audit import Kind
from truthserum.decisions.record import Grounds
from truthserum.decisions.reply import Decision
from truthserum.rules import Overturner
from truthserum_service.audit import tables
from truthserum_service.audit.database import Database
from truthserum_service.audit.ids import TIME_DIGITS, time_of
from truthserum_service.errors import StoreError
from truthserum_service.logs import log

_PROOF_SECONDS = 1.0
"""For this long, a write that succeeded shows that the store takes writes."""

_RECOVERY_BYTES = 256 * 1024
"""A full disk may still take a small write, so recovery is shown by a large one."""


@dataclass(frozen=True)
class Source:
    """What made some decisions: one bundle, or for `aggregate` none. `training` is `Training` as JSON."""

    kind: Kind
    model: str | None = None
    version: int | None = None
    bundle_hash: str | None = None
    training: str | None = field(default=None, repr=False, compare=False)

    @cached_property
    def key(self) -> int:
        """Every replica arrives at the same key without asking the store."""
        digest = sha256(orjson.dumps([self.kind, self.model, self.version, self.bundle_hash])).digest()
        return int.from_bytes(digest[:8], signed=True)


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
    key_name: str | None
    claim: IdempotencyKey | None
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    overturns: list[Overturner] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    """As JSON: the reply is made of the very text that is recorded."""

    def add(
        self, inputs: Sequence[Mapping[str, Any]], decisions: Sequence[Decision], grounds: Sequence[Grounds]
    ) -> None:
        shared = (self.source.key, self.key_name, self.claim and self.claim.key)
        for row, decision, its_grounds in zip(inputs, decisions, grounds, strict=True):
            # orjson's bytes keep its whole buffer, so they are not held.
            text = orjson.dumps(decision).decode()
            popular, dmts, ucm = decision.surprisingly_popular, decision.dmts, decision.ucm
            self.decisions.append(text)
            self.overturns += decision.overturned_by
            self.rows.append(
                (
                    decision.id,
                    _timestamp(decision.id[:TIME_DIGITS]),
                    *shared,
                    decision.ref,
                    decision.label,
                    ",".join(decision.overturned_by) or None,
                    decision.majority.label,
                    decision.verdict and decision.verdict.label,
                    popular.label,
                    dmts and dmts.label,
                    ucm and ucm.label,
                    popular.proposed,
                    dmts and dmts.proposed,
                    ucm and ucm.proposed,
                    orjson.dumps(row).decode(),
                    text,
                    orjson.dumps(its_grounds).decode(),
                )
            )


@lru_cache(maxsize=4)
def _timestamp(start_of_id: str) -> str:
    return time_of(start_of_id).isoformat(" ", "milliseconds")


class Recorder:
    """Writes entries, and knows whether the store takes writes. Several threads may use it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._recorded_sources: set[int] = set()
        self._failing = False
        self._last_success = -_PROOF_SECONDS

    def record(self, entries: Sequence[Entry]) -> list[bool]:
        """Commit once. False marks an entry left out, since an earlier request has its idempotency key."""
        recorded_sources = self._recorded_sources
        new = {
            entry.source.key: entry.source for entry in entries if entry.source.key not in recorded_sources
        }
        if not new and not any(entry.claim for entry in entries):
            with self._watched():
                self._database.commit_rows(tables.decisions, [row for entry in entries for row in entry.rows])
            return [True] * len(entries)
        with self._watched(), self._database.writing() as connection:
            # Writers that take their locks in one order cannot deadlock.
            for key in sorted(new):
                insert = self._database.insert(tables.sources).on_conflict_do_nothing()
                connection.execute(insert, {"key": key, **asdict(new[key])})
            first = self._claim(connection, entries)
            kept = [entry.claim is None or first.get(entry.claim.key) is entry for entry in entries]
            rows = [row for entry, keep in zip(entries, kept, strict=True) if keep for row in entry.rows]
            self._database.append(connection, tables.decisions, rows)
        recorded_sources.update(new)
        return kept

    def check(self) -> None:
        """Raise `StoreError` unless the store takes writes."""
        if not self._failing and time.monotonic() < self._last_success + _PROOF_SECONDS:
            return
        filler = os.urandom(_RECOVERY_BYTES if self._failing else 1)
        with self._watched(), self._database.writing() as connection:
            connection.execute(tables.write_checks.insert(), {"filler": filler})
            connection.execute(tables.write_checks.delete())

    def _claim(self, connection: Connection, entries: Sequence[Entry]) -> dict[str, Entry]:
        """The entries that are first with their keys, among all workers and replicas."""
        first = {entry.claim.key: (entry.claim, entry) for entry in reversed(entries) if entry.claim}
        if not first:
            return {}
        claims = [
            {**vars(claim), "ids": " ".join(row[0] for row in entry.rows)}
            for _, (claim, entry) in sorted(first.items())
        ]
        keys = tables.idempotency_keys
        won = connection.scalars(
            self._database.insert(keys).on_conflict_do_nothing().returning(keys.c.key), claims
        )
        return {key: first[key][1] for key in won}

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if not self._failing:
                log.error("store_failed", cause=error.message)
            # What comes back may be a backup, or a standby that lagged.
            self._failing, self._recorded_sources = True, set()
            raise
        if self._failing:
            log.info("store_recovered")
        self._failing, self._last_success = False, time.monotonic()
