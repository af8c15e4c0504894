"""The audit store in SQLite."""

import math
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, QueuePool, Table, create_engine, event, exc
from sqlalchemy.dialects import sqlite

from truthserum.arrays import in_chunks
from truthserum.errors import InputError
from truthserum_service.audit.store.database import Database, Mover, store_error
from truthserum_service.audit.store.deadlines import no_deadline, seconds_left, waiting_for_readers
from truthserum_service.audit.store.sqlite_files import Reserve, StoreFiles, make_private
from truthserum_service.audit.store.sqlite_pages import Pages
from truthserum_service.audit.store.tables import write_checks
from truthserum_service.errors import StoreError

OLDEST_SQLITE = (3, 32)
"""Earlier versions take only 999 values in a statement."""

_BUSY_SECONDS = 10
_BRIEF_READ_SECONDS = 0.02
_WAL_BYTES = 4 * 2**20
_ROWS_IN_A_STATEMENT = 64
_STEPS_BETWEEN_DEADLINE_CHECKS = 200_000


class Sqlite(Database):
    """One file, for the workers of one machine."""

    def __init__(self, url: URL, move: Mover, *, serving: bool = False) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise InputError(
                f"The audit store needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this Python "
                f"has {sqlite3.sqlite_version}: use a newer Python, or PostgreSQL."
            )
        self.path = Path(url.database or "")
        options = {"isolation_level": None, "timeout": _BUSY_SECONDS, "cached_statements": 256}
        engine = create_engine(
            url, connect_args=options, max_overflow=-1, pool_use_lifo=True, hide_parameters=True
        )
        super().__init__(engine, _BUSY_SECONDS if serving else math.inf, move)
        self._reserve, self._serving = Reserve(self.path), serving
        event.listen(engine, "connect", self._configure)
        self._writers, self._opening = threading.Lock(), threading.Lock()
        self._files: StoreFiles | None = None
        # SQLite removes the -wal file with its last connection, so the writers' stays open.
        self._anchor: Connection | None = None

    def watch(self) -> None:
        with self._noting_failure(), self._opening:
            if self._files is not None and self._files.gone():
                self._abandon(self._files)

    def close(self) -> None:
        with self._opening, self._writers:
            self._disconnect()
            self._forget_files()

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        for chunk in in_chunks(len(rows), _ROWS_IN_A_STATEMENT):
            _insert_all(connection.connection.driver_connection, table, rows[chunk])

    def take_lane(self, connection: Connection) -> tuple[int, int, bytes]:
        """Writers take turns anyway, so one lane does."""
        driver: Any = connection.connection.driver_connection
        last = driver.execute("SELECT number, hash FROM log WHERE lane = 0 ORDER BY number DESC LIMIT 1")
        number, digest = last.fetchone() or (0, b"")
        return 0, number, digest

    @contextmanager
    def room_to_purge(self) -> Iterator[None]:
        with self._reserve.lent():
            yield

    def scrub(self) -> None:
        self.migrate()
        with self._noting_failure(), no_deadline():
            with self._after_checkpoint() as (connection, files):
                pages = Pages(files.database_descriptor(), connection)
                if not pages.recognisable:
                    connection.exec_driver_sql("VACUUM")
            leftovers = pages.with_leftovers() if pages.recognisable else []
            with self._after_checkpoint() as (connection, _):
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                pages.clear(leftovers)
                # A commit makes other connections drop their cached pages, which they would write back.
                connection.execute(write_checks.insert(), {"filler": b""})
                connection.execute(write_checks.delete())
                connection.exec_driver_sql("COMMIT")
                connection.exec_driver_sql("PRAGMA shrink_memory")

    @contextmanager
    def _after_checkpoint(self) -> Iterator[tuple[Connection, StoreFiles]]:
        """A turn to write with the -wal file empty. Others may write while this waits for a reader to end."""
        for _ in waiting_for_readers():
            with self._writer() as (connection, files):
                if _checkpoint(connection, _BRIEF_READ_SECONDS):
                    yield connection, files
                    files.check()
                    return
        raise StoreError(
            f"A reader, such as `audit verify`, keeps deleted rows in {self.path} and its -wal file: "
            "purge again when it ends."
        )

    def _reader(self) -> Connection:
        self.watch()
        return self._connect()

    def _snapshot(self) -> Connection:
        connection = self._reader()
        connection.exec_driver_sql("BEGIN")
        return connection

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        """What the block commits counts only if the files are still in their place afterwards."""
        with self._writer() as (connection, files):
            # SQLAlchemy's own transactions would double the time of a small one.
            driver: Any = connection.connection.driver_connection
            driver.execute("BEGIN IMMEDIATE")
            yield connection
            driver.commit()
        files.check()

    @contextmanager
    def _writer(self) -> Iterator[tuple[Connection, StoreFiles]]:
        """A turn to write. Writers take turns anyway, so they share a connection, and skip the pool."""
        with self._opening:
            anchor, files = self._opened()
        with self._holding(self._writers):
            if anchor.closed:
                raise files.error()
            with files.turn_to_write(seconds_left(self._patience)):
                try:
                    yield anchor, files
                except BaseException:
                    anchor.rollback()
                    anchor.connection.rollback()
                    raise

    def _connect(self) -> Connection:
        with self._opening:
            self._opened()
            return self._engine.connect()

    def _opened(self) -> tuple[Connection, StoreFiles]:
        if self._files is None:
            self._files = self._open()
        if self._anchor is None:
            raise self._files.error()
        return self._anchor, self._files

    def _open(self) -> StoreFiles:
        make_private(self.path)
        self._anchor = self._engine.connect()
        try:
            _use_wal(self._anchor)
            # The first read makes the -wal file.
            self._anchor.exec_driver_sql("PRAGMA schema_version").all()
            if self._serving:
                self._reserve.make()
            return StoreFiles(self._anchor.exec_driver_sql("PRAGMA database_list").all()[0].file)
        except (OSError, exc.DBAPIError) as error:
            self._disconnect()
            raise store_error(error) from error

    def _abandon(self, files: StoreFiles) -> None:
        """Go as far towards opening the store afresh as its other users allow, and raise the cause.

        Connections to the old files and to new ones would corrupt each other's view of the store.
        """
        unread = cast(QueuePool, self._engine.pool).checkedout() == 1
        if self._anchor is not None and unread and self._writers.acquire(blocking=False):
            try:
                # What a removed -wal file holds can still be moved into the database.
                with no_deadline(), files.turn_to_write(_BUSY_SECONDS):
                    saved = _checkpoint(self._anchor, _BUSY_SECONDS)
                if saved:
                    self._disconnect()
            finally:
                self._writers.release()
        if self._anchor is None and files.leave():
            self._forget_files()
        raise files.error()

    def _disconnect(self) -> None:
        if self._anchor is not None:
            self._anchor.close()
            self._anchor = None
        self._engine.dispose()

    def _forget_files(self) -> None:
        if self._files is not None:
            self._files.close()
            self._files = None

    def _configure(self, driver: sqlite3.Connection, _record: object) -> None:
        driver.set_progress_handler(lambda: not seconds_left(), _STEPS_BETWEEN_DEADLINE_CHECKS)
        driver.executescript("""
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON;
            PRAGMA journal_size_limit = 67108864;
        """)
        # The -wal file must stay well under the reserve, whatever the size of a page.
        (page_size,) = driver.execute("PRAGMA page_size").fetchone()
        driver.executescript(f"PRAGMA wal_autocheckpoint = {_WAL_BYTES // page_size}; PRAGMA schema_version")
        # That read has opened the files, which must be those of the other connections.
        if self._files is not None and self._files.gone():
            driver.close()
            raise self._files.error()


def _use_wal(connection: Connection) -> None:
    deadline = time.monotonic() + _BUSY_SECONDS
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


def _checkpoint(connection: Connection, seconds: float) -> bool:
    """Move all that the -wal file holds into the database, and empty it. False if a reader prevents that."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")


def _insert_all(driver: Any, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    # executemany gives the GIL up for each row, and then waits for a busy thread to give it back.
    driver.execute(_insert_statement(table, len(rows)), list(chain.from_iterable(rows)))


@cache
def _insert_statement(table: Table, rows: int) -> str:
    marks = f"({','.join('?' * len(table.c))})"
    return f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) VALUES {','.join([marks] * rows)}"
