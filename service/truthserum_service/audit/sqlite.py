"""The audit store in SQLite."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, event, exc
from sqlalchemy.dialects import sqlite
from sqlalchemy.pool import PoolProxiedConnection

from truthserum.arrays import in_chunks
from truthserum_service.audit.database import PATIENCE_SECONDS, Database, engine_for, store_error
from truthserum_service.errors import StoreError

_ROWS_IN_A_STATEMENT = 64


class Sqlite(Database):
    """One file, for the workers of one machine."""

    def __init__(self, url: URL) -> None:
        self.path = Path(url.database or "")
        options = {"isolation_level": None, "timeout": PATIENCE_SECONDS, "cached_statements": 256}
        super().__init__(engine_for(url, connect_args=options))
        event.listen(self._engine, "connect", self._configure)
        # SQLite has one writer at a time, and waits for its turn by sleeping.
        self._writers = threading.Lock()
        self._kept: PoolProxiedConnection | None = None

    def close(self) -> None:
        with self._writers:
            if self._kept is not None:
                self._kept.close()
                self._kept = None
        super().close()

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        for chunk in in_chunks(len(rows), _ROWS_IN_A_STATEMENT):
            _insert_all(connection.connection.driver_connection, table, rows[chunk])

    def commit_rows(self, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        """One statement is a transaction by itself, and takes half the time without SQLAlchemy's."""
        if len(rows) > _ROWS_IN_A_STATEMENT:
            super().commit_rows(table, rows)
            return
        self.migrate()
        try:
            with self._writers:
                self._kept = self._kept or self._engine.raw_connection()
                _insert_all(self._kept.driver_connection, table, rows)
        except self._failures as error:
            raise store_error(error) from error

    def scrub(self) -> None:
        with self.reading() as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise StoreError(f"A reader keeps deleted rows in {self.path}-wal: purge again when it ends.")

    @staticmethod
    def _configure(driver: sqlite3.Connection, _record: object) -> None:
        driver.executescript("""
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON;
            PRAGMA journal_size_limit = 67108864;
        """)

    def _prepare(self, connection: Connection) -> None:
        # Records are 2 to 3 KB, and would leave a third of each default page empty.
        connection.exec_driver_sql("PRAGMA page_size = 16384")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
                return
            except exc.OperationalError as error:
                # This one statement does not wait for another process's lock.
                busy = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _begin(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _insert_all(driver: Any, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    # executemany gives the GIL up for each row, and then waits for a busy thread to give it back.
    driver.execute(_insert_statement(table, len(rows)), list(chain.from_iterable(rows)))


@cache
def _insert_statement(table: Table, rows: int) -> str:
    marks = f"({','.join('?' * len(table.c))})"
    return f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) VALUES {','.join([marks] * rows)}"
