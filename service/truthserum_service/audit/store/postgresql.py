"""The audit store in PostgreSQL. No setting outlasts its transaction, so a pooler may stand in between."""

import math
import os
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql
from sqlalchemy.pool import ConnectionPoolEntry

from truthserum.arrays import in_chunks
from truthserum.errors import InputError
from truthserum_service.audit.store import tables
from truthserum_service.audit.store.database import Database, Mover
from truthserum_service.audit.store.deadlines import (
    deadline_in,
    no_deadline,
    seconds_left,
    waiting_for_readers,
)
from truthserum_service.errors import StoreError

MAX_CONNECTIONS = 11
STATEMENT_SECONDS = 5.0
"""What a server allows a statement, unless it reads for a request and so has that request's deadline."""

_DRIVER = "postgresql+psycopg"
_IDLE_CONNECTIONS = 5
_ROWS_IN_A_STATEMENT = 1000
_MIGRATION_LOCK = 0x7472757468

_BEGIN = """
    BEGIN ISOLATION LEVEL {isolation};
    SET LOCAL extra_float_digits = 3;
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO';
    SET LOCAL statement_timeout = {milliseconds};
    SET LOCAL idle_in_transaction_session_timeout = {idle_milliseconds};
"""
# Every other value of synchronous_commit waits for the disk, and some for a standby too.
_BEGIN_WRITE = """
    SELECT to_regclass('idempotency_keys')::oid,
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', true)
        END
"""
# The second statement starts after the lock is taken, so it sees the commit of the lane's last holder.
_TAKE_LANE = """
    SELECT set_config('truthserum.lane', lane::text, true) FROM generate_series(0, 4095) AS lane
        WHERE pg_try_advisory_xact_lock('log'::regclass::oid::int, lane) LIMIT 1;
    SELECT number, hash FROM log WHERE lane = current_setting('truthserum.lane')::int
        ORDER BY number DESC LIMIT 1
"""
_NEXT_TRANSACTION = "SELECT mod(txid_snapshot_xmax(txid_current_snapshot()), 4294967296)::text"
# A standby's feedback belongs to no database, and PostgreSQL's own workers to no user.
_OLDER_SNAPSHOT = """
    SELECT pid FROM pg_stat_activity
    WHERE coalesce(datname = current_database(), true) AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
        AND greatest(age(backend_xmin), age(backend_xid)) > age(%s::xid)
"""
_IDLE_MILLISECONDS = 30_000
"""After this, PostgreSQL frees the locks of a worker that has frozen in a transaction."""


class _Driver(psycopg.Connection[Any]):
    """Keeps the deadline on this side too: a backend that has stopped cannot time itself out."""

    patience = math.inf
    _committing = False

    def commit(self) -> None:
        self._committing = True
        super().commit()
        self._committing = False

    def rollback(self) -> None:
        # The error for a closed connection would hide the one that closed it.
        if not self.closed:
            super().rollback()

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        seconds = seconds_left(self.patience)
        try:
            return super().wait(_within(seconds, gen), *arguments, **options)
        except TimeoutError:
            # A cancelled commit stops waiting for its standby, and a retry would then be answered from it.
            if not self._committing:
                with suppress(psycopg.Error):
                    self.cancel_safe(timeout=1)
            self.close()
            raise psycopg.OperationalError(f"no answer in {seconds:.1f} seconds") from None


def _within(seconds: float, operation: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """psycopg resumes an operation ten times a second, even while the server is silent."""
    deadline = time.monotonic() + seconds
    try:
        awaited = next(operation)
        while time.monotonic() < deadline:
            awaited = operation.send((yield awaited))
    except StopIteration as finished:
        return finished.value
    raise TimeoutError


class Postgresql(Database):
    """Shared by any number of replicas."""

    def __init__(self, url: str, move: Mover, *, serving: bool = False) -> None:
        engine = create_engine(
            f"{_DRIVER}://",
            pool_size=_IDLE_CONNECTIONS,
            max_overflow=MAX_CONNECTIONS - _IDLE_CONNECTIONS,
            pool_timeout=STATEMENT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        super().__init__(engine, STATEMENT_SECONDS if serving else math.inf, move)
        given = _parameters(url)
        self._parameters = _defaults(given) | given
        self._tables_seen: dict[int, int] = {}
        event.listen(engine, "do_connect", self._open_connection)
        event.listen(engine, "checkout", self._refuse_if_old)

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        driver: Any = connection.connection.driver_connection
        if len(rows) == 1:
            # COPY takes two round trips.
            marks = ", ".join(["%s"] * len(table.c))
            driver.execute(
                f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) VALUES ({marks})", rows[0]
            )
            return
        statement = f"COPY {table.name} ({', '.join(table.c.keys())}) FROM STDIN"
        for chunk in in_chunks(len(rows), _ROWS_IN_A_STATEMENT):
            with driver.cursor() as cursor, cursor.copy(statement) as copy:
                for row in rows[chunk]:
                    copy.write_row(row)

    def take_lane(self, connection: Connection) -> tuple[int, int, bytes]:
        """The first that is free, so no writer waits, and there are only as many as ever wrote at once."""
        driver: Any = connection.connection.driver_connection
        cursor = driver.execute(_TAKE_LANE)
        lane = int(cursor.fetchone()[0])
        number, digest = cursor.set_result(1).fetchone() or (0, b"")
        return lane, number, digest

    def scrub(self) -> None:
        self.migrate()
        with self._noting_failure(), no_deadline(), self._engine.connect() as connection:
            _wait_for_older_snapshots(connection)
            _vacuum(connection)

    def _reader(self) -> Connection:
        return self._begin()[0]

    def _snapshot(self) -> Connection:
        return self._begin(isolation="REPEATABLE READ")[0]

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        connection, cursor = self._begin(_BEGIN_WRITE)
        with connection:
            self._check_same_tables(cursor.set_result(-1).fetchone()[0])
            yield connection
            connection.commit()

    def _lock_for_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")

    def _begin(self, then: str = "", isolation: str = "READ COMMITTED") -> tuple[Connection, Any]:
        """One round trip, which also finds out whether a pooled connection still works."""
        seconds = seconds_left(self._patience)
        limited = seconds < math.inf
        statements = _BEGIN.format(
            isolation=isolation,
            milliseconds=int(seconds * 1000) + 1 if limited else 0,
            idle_milliseconds=_IDLE_MILLISECONDS if limited else 0,
        )
        connection = self._engine.connect()
        try:
            return connection, self._send(connection, statements + then)
        except psycopg.Error:
            self.generation += 1
        connection = self._engine.connect()
        return connection, self._send(connection, statements + then)

    def _send(self, connection: Connection, statements: str) -> Any:
        driver: Any = connection.connection.driver_connection
        connection.begin()
        try:
            with deadline_in(min(seconds_left(), self._patience)):
                return driver.execute(statements)
        except psycopg.Error:
            connection.invalidate()
            connection.close()
            raise

    def _check_same_tables(self, oid: int | None) -> None:
        """Another worker may have made the tables again before this one met their absence."""
        generation = self.generation
        seen = self._tables_seen.get(generation, oid)
        if oid is not None:
            self._tables_seen = {generation: oid}
        if seen != oid:
            raise StoreError("The audit store failed: its tables were dropped.")

    def _open_connection(self, _dialect: object, record: ConnectionPoolEntry, *_: object) -> _Driver:
        record.info.pop("generation", None)
        # A prepared statement's one plan cannot suit both a busy source and a quiet one.
        driver = _Driver.connect(**self._parameters, autocommit=True, prepare_threshold=None)
        driver.patience = self._patience
        return driver

    def _refuse_if_old(self, _driver: object, record: ConnectionPoolEntry, _proxy: object) -> None:
        """After a failure, the address may lead to another server than this connection does."""
        # A new connection is never refused: the pool gives up at the second refusal.
        generation = self.generation
        if record.info.setdefault("generation", generation) != generation:
            raise exc.DisconnectionError


def _wait_for_older_snapshots(connection: Connection) -> None:
    """A vacuum keeps the deleted rows that any of them may still see, and says nothing."""
    now = connection.exec_driver_sql(_NEXT_TRANSACTION).scalar()
    for _ in waiting_for_readers():
        if (reader := connection.exec_driver_sql(_OLDER_SNAPSHOT, (now,)).scalar()) is None:
            return
    raise StoreError(
        f"A reader, such as `audit verify`, keeps deleted rows in the tables. It is PostgreSQL's process "
        f"{reader}: purge again when it ends."
    )


def _vacuum(connection: Connection) -> None:
    """PostgreSQL only warns of a table that this role may not vacuum."""
    warnings = []

    def note(notice: psycopg.errors.Diagnostic) -> None:
        if notice.severity_nonlocalized == "WARNING":
            warnings.append(notice.message_primary)

    # Unasked, it leaves the indexes alone when few rows were deleted. A parallel vacuum takes more shared
    # memory than a container has by default.
    recent = (connection.dialect.server_version_info or ()) >= (13,)
    options = "(INDEX_CLEANUP ON, PARALLEL 0)" if recent else ""
    driver: Any = connection.connection.driver_connection
    driver.add_notice_handler(note)
    try:
        connection.exec_driver_sql(f"VACUUM {options} {', '.join(tables.metadata.tables)}")
    finally:
        driver.remove_notice_handler(note)
    if warnings:
        raise StoreError(
            f"Deleted rows are still in the tables' files, since the vacuum warned: {warnings[0]}. "
            "Purge again as the role that owns the tables."
        )


def _parameters(url: str) -> dict[str, Any]:
    """SQLAlchemy's reading is the kinder to a password. Only libpq's takes several hosts or a socket."""
    with suppress(exc.ArgumentError, ValueError):
        parsed = make_url(url)
        if not {",", "%"} & set(parsed.host or ""):
            return dict(parsed.set(drivername=_DRIVER).get_dialect()().create_connect_args(parsed)[1])
    try:
        return conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
    except psycopg.Error:
        # The URL may hold a password, so neither it nor libpq's complaint is repeated.
        raise InputError(
            "The audit URL is not one that libpq can read: check its hosts and parameters."
        ) from None


def _defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Parameters outrank libpq's variables, so one that has a variable is given only if that is unset."""
    defaults = {
        "fallback_application_name": "truthserum",
        "client_encoding": "utf8",
        "keepalives_idle": 10,
        "tcp_user_timeout": 10_000,
    }
    if "PGCONNECT_TIMEOUT" not in os.environ:
        defaults["connect_timeout"] = 3
    if "," in given.get("host", os.environ.get("PGHOST", "")) and "PGTARGETSESSIONATTRS" not in os.environ:
        defaults["target_session_attrs"] = "read-write"
    return defaults
