"""The log: a hash of every row that the store shows, in blocks that each commit to the one before.

As in a transparency log (RFC 9162), a first byte keeps the hashes of rows apart from those of blocks.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any

import orjson
from sqlalchemy import Connection, Table

from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database

LOGGED = (tables.decisions, tables.outcomes, tables.sources, tables.templates, tables.receipts)
ID_BYTES = 16
SALT_BYTES = 16
"""A row with personal data has a random salt. Once it is gone, no guess can be checked against its hash."""

ERASED = bytes(32)
"""In place of a hash, it says that a purge erased the row."""

_ENTRY_BYTES = ID_BYTES + len(ERASED)
_FIELDS_IN_FORMAT_2 = {
    table.name: 1 + len(set(tables.without_added_columns(table).c.keys()) - {"outcome", "body"})
    for table in LOGGED
}


def salts(count: int) -> list[str]:
    return os.urandom(count * SALT_BYTES).hex(" ", SALT_BYTES).split()


def entry_of(table: Table, row: Sequence[Any]) -> bytes:
    """A row's id and hash."""
    name = str(table.name)
    return _id_bytes(row[1] if name == "decisions" else row[0]) + row_hash(name, row)


def row_hash(table: str, row: Sequence[Any]) -> bytes:
    """A decision's outcome is left out, since `outcomes` has its own entries."""
    fields: list[Any] = [table, *row]
    body = b""
    if table == "decisions":
        del fields[1]
        body = fields.pop()
    # A row that is older than its table's last columns keeps the hash that it had without them.
    while fields[-1] is None and len(fields) > _FIELDS_IN_FORMAT_2[table]:
        fields.pop()
    return sha256(b"\0%b%b" % (orjson.dumps(fields), body)).digest()


def erasure_of(id: str) -> bytes:
    return _id_bytes(id) + ERASED


def block_hash(lane: int, number: int, previous: bytes, entries: bytes) -> bytes:
    return sha256(b"\1%d:%d:%b%b" % (lane, number, previous, entries)).digest()


def entries_in(block: bytes) -> Iterator[bytes]:
    """In the order of their ids."""
    return (block[start : start + _ENTRY_BYTES] for start in range(0, len(block), _ENTRY_BYTES))


def append_block(database: Database, connection: Connection, entries: Iterable[bytes]) -> None:
    """In the transaction that writes the entries' rows, so that neither is ever on disk without the other."""
    if block := b"".join(sorted(entries)):
        lane, last, previous = database.take_lane(connection)
        database.append(
            connection, tables.log, [(lane, last + 1, block_hash(lane, last + 1, previous, block), block)]
        )


def append_logged(
    database: Database, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]
) -> None:
    database.append(connection, table, rows)
    append_block(database, connection, (entry_of(table, row) for row in rows))


def _id_bytes(id: object) -> bytes:
    return bytes.fromhex(str(id).replace("-", ""))
