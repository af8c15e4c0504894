"""Checking the store against its log, and the log against itself and a checkpoint."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, groupby
from operator import itemgetter, methodcaller
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Table, func, select

from truthserum_service.audit.hash_log.checkpoints import Checkpoint
from truthserum_service.audit.hash_log.log import ERASED, ID_BYTES, LOGGED, block_hash, entries_in, row_hash
from truthserum_service.audit.store.tables import WITHDRAWN, decisions, newest_outcome, outcomes, receipts

_ROWS_AT_ONCE = 100


@dataclass(frozen=True)
class Purge:
    """The receipts of one run of `audit purge`. Its id starts with its time."""

    id: str
    chosen_by: str
    decisions: int


class Verification:
    """Of one snapshot. Rows and entries are both read in the order of their ids, so neither is held."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.counts: Counter[str] = Counter()
        """The rows of each table that were checked so far, and those `erased`."""

    def faults(self, checkpoint: Checkpoint | None) -> Iterator[str]:
        """A sentence for each."""
        found = chain(self._of_blocks(checkpoint), self._of_rows(), self._of_outcomes(), self._of_receipts())
        with _any_bytes_as_text(self._connection):
            for fault in found:
                yield fault.encode(errors="backslashreplace").decode()

    def purges(self) -> list[Purge]:
        """Oldest first."""
        run = (receipts.c.purge, receipts.c.chosen_by)
        query = select(*run, func.sum(receipts.c.decisions)).group_by(*run).order_by(receipts.c.purge)
        return [Purge(*row) for row in self._connection.execute(query)]

    def _of_blocks(self, checkpoint: Checkpoint | None) -> Iterator[str]:
        signed = {(head.lane, head.number): head.hash for head in checkpoint.heads} if checkpoint else {}
        blocks = self._stream("SELECT lane, number, hash, entries FROM log ORDER BY lane, number")
        for lane, own in groupby(blocks, itemgetter(0)):
            last, previous = 0, b""
            for _, number, digest, entries in own:
                if not all(map(isinstance, (lane, number, digest, entries), (int, int, bytes, bytes))):
                    yield f"Block {number} of lane {lane} of the log was changed."
                    continue
                if number != last + 1:
                    yield f"Lane {lane} of the log lacks the blocks between {last} and {number}."
                elif digest != block_hash(lane, number, previous, entries):
                    yield f"Block {number} of lane {lane} of the log was changed."
                if signed.pop((lane, number), digest.hex()) != digest.hex():
                    yield f"Lane {lane} of the log was rewritten: block {number} is not the checkpoint's."
                last, previous = number, digest
        for lane, number in signed:
            yield f"Lane {lane} of the log was cut short: it lacks block {number}, which the checkpoint has."

    def _of_rows(self) -> Iterator[str]:
        streams = [self._logged(), *map(self._stored, LOGGED)]
        for key, group in groupby(heapq.merge(*streams, key=itemgetter(0)), itemgetter(0)):
            logged: list[bytes | None] = []
            stored: list[tuple[bytes | None, Table, Any]] = []
            for _, digest, row in group:
                if row is None:
                    logged.append(digest)
                else:
                    stored.append((digest, row[0], row[1]))
            if erased := ERASED in logged:
                self.counts["erased"] += 1
            elif not stored:
                yield f"Record {UUID(key)} was deleted."
            for position, (digest, table, row) in enumerate(stored):
                self.counts[table.name] += 1
                if erased or position or not logged:
                    yield f"{_named(table, row)} was inserted."
                elif logged != [digest]:
                    yield f"{_named(table, row)} was changed."

    def _logged(self) -> Iterator[tuple[str, bytes | None, Any]]:
        """Blocks come by their first id, and only those whose ids overlap are open at once."""
        opened: list[tuple[bytes, int, Iterator[bytes]]] = []
        order = count()

        def before(limit: bytes | None) -> Iterator[tuple[str, bytes | None, Any]]:
            while opened and (limit is None or opened[0][0] < limit):
                entry, position, rest = opened[0]
                yield entry[:ID_BYTES].ljust(ID_BYTES).hex(), entry[ID_BYTES:], None
                if (following := next(rest, None)) is None:
                    heapq.heappop(opened)
                else:
                    heapq.heapreplace(opened, (following, position, rest))

        for (block,) in self._stream(f"SELECT entries FROM log ORDER BY substr(entries, 1, {ID_BYTES})"):
            if isinstance(block, bytes) and block:
                yield from before(block[:ID_BYTES])
                entries = entries_in(block)
                heapq.heappush(opened, (next(entries), next(order), entries))
        yield from before(None)

    def _stored(self, table: Table) -> Iterator[tuple[str, bytes | None, Any]]:
        name, columns = str(table.name), table.c.keys()
        id_at = columns.index("id")
        for row in self._stream(f"SELECT {', '.join(columns)} FROM {name} ORDER BY id"):
            try:
                digest = row_hash(name, row)
            except (TypeError, ValueError):  # SQLite lets any column hold a value of any type
                digest = None
            yield str(row[id_at]).replace("-", ""), digest, (table, row)

    def _of_outcomes(self) -> Iterator[str]:
        newest = func.nullif(newest_outcome(outcomes.c.label), WITHDRAWN)
        differing = select(decisions.c.id).where(decisions.c.outcome.is_distinct_from(newest))
        for id in self._connection.scalars(differing.execution_options(yield_per=_ROWS_AT_ONCE)):
            yield f"The outcome of decision {id} is not the last one reported for it."

    def _of_receipts(self) -> Iterator[str]:
        listed = self._connection.scalar(select(func.sum(receipts.c.decisions + receipts.c.outcomes))) or 0
        if listed != self.counts["erased"]:
            yield f"The log marks {self.counts['erased']:,} records as erased, and receipts list {listed:,}."

    def _stream(self, query: str) -> Iterator[Sequence[Any]]:
        """The driver's own values, since a changed one need not be of its column's type."""
        result = self._connection.exec_driver_sql(query, execution_options={"stream_results": True})
        return chain.from_iterable(result.partitions(_ROWS_AT_ONCE))


@contextmanager
def _any_bytes_as_text(connection: Connection) -> Iterator[None]:
    """SQLite lets a text hold any bytes, and its driver would stop at the first that are not UTF-8."""
    if not isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        yield
        return
    driver.text_factory = methodcaller("decode", "utf-8", "surrogateescape")
    try:
        yield
    finally:
        driver.text_factory = str


def _named(table: Table, row: Any) -> str:
    of_decision = f" of decision {row.decision}" if table is outcomes else ""
    return f"{table.name.removesuffix('s').capitalize()} {row.id}{of_decision}"
