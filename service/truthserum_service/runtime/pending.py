"""Requests that are still being answered, so that a retry waits for the first and pays no voter again."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from operator import attrgetter

from sqlalchemy import select

from truthserum.decisions.calls import Call
from truthserum_service.audit.entries import IdempotencyKey
from truthserum_service.audit.store.database import Database
from truthserum_service.audit.store.tables import pending_requests
from truthserum_service.runtime.batching import Batcher

Paid = defaultdict[int, dict[str, Call]]
"""The answers that a request has had, by row and voter."""

_BATCH = 256
_MOST_UNRECORDED = 2048
_POLL_SECONDS = 0.1
_CLOCK_SKEW_SECONDS = 2.0


@dataclass(frozen=True)
class _Change:
    """A lease to take until it `expires`, or with None one to release."""

    key: str
    owner: str
    expires: float | None


class PendingRequests:
    """Leases on idempotency keys. They are kept in the audit store, which all workers and replicas share.

    A lease outlasts its request only if the worker dies, and then for `seconds`.
    """

    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._seconds = database, seconds + _CLOCK_SKEW_SECONDS
        self._changes: Batcher[_Change, bool] = Batcher("leases", self._commit, capacity=_BATCH)
        self._unrecorded: dict[IdempotencyKey, Paid] = {}  # oldest first

    @asynccontextmanager
    async def holding(self, idempotency: IdempotencyKey | None) -> AsyncIterator[Paid]:
        """Wait until no other request with this key is under way, and keep others waiting meanwhile.

        If the request fails, as when the store does, this worker keeps its answers for its retry.
        """
        if idempotency is None:
            yield defaultdict(dict)
            return
        key, owner = idempotency.key, secrets.token_hex(16)
        try:
            while not await self._changes.submit(_Change(key, owner, time.time() + self._seconds)):
                await asyncio.sleep(_POLL_SECONDS)
            yield self._unrecorded.setdefault(idempotency, defaultdict(dict))
            self._unrecorded.pop(idempotency, None)
        finally:
            # The reply does not wait for this. If it fails, the lease expires.
            self._changes.submit(_Change(key, owner, None)).add_done_callback(asyncio.Future.exception)
            if len(self._unrecorded) > _MOST_UNRECORDED:
                del self._unrecorded[next(iter(self._unrecorded))]

    def close(self) -> None:
        self._changes.close()

    def _commit(self, changes: list[_Change]) -> list[bool]:
        """Whether each lease is held. Writers that take their locks in one order cannot deadlock."""
        columns = pending_requests.c
        wanted = [vars(one) for one in sorted(changes, key=attrgetter("key")) if one.expires is not None]
        ended = columns.owner.in_([one.owner for one in changes if one.expires is None])
        with self._database.writing() as connection:
            if wanted:
                connection.execute(self._database.insert(pending_requests).on_conflict_do_nothing(), wanted)
            connection.execute(pending_requests.delete().where(ended | (columns.expires < time.time())))
            held = set(connection.scalars(select(columns.owner)))
        return [one.owner in held for one in changes]
