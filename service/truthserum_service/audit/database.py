"""Connections, transactions and migrations: all that differs between SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.pool import PoolProxiedConnection

from truthserum.arrays import in_chunks
from truthserum.errors import InputError
from truthserum_service.audit.tables import REVISION
from truthserum_service.errors import StoreError

_PATIENCE_SECONDS = 10
_MIGRATION_LOCK = 0x7472757468
_ROWS_IN_A_STATEMENT = 64
# Alembic keeps its state in module globals.
_migrating = threading.Lock()


def open_database(url: str) -> "Database":
    """The database that `--audit-url` names. Nothing connects until it is first used."""
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unknown")
    if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:") and not parsed.host:
        return Sqlite(parsed)
    if parsed.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgresql(parsed)
    # The URL may hold a password, so it is not repeated.
    raise InputError("The audit URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE.")


class Database:
    """An audit database, migrated on first use. Whatever fails in it raises `StoreError`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._failures = (exc.DBAPIError, engine.dialect.loaded_dbapi.Error)
        self._migrated = False
        self._writers: AbstractContextManager[object] = nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Each statement sees what is committed when it starts."""
        self.migrate()
        with self._connection() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        self.migrate()
        with self._transaction() as connection:
            yield connection

    def migrate(self) -> None:
        """Bring the tables up to date. Of servers that start together one does it, and the others wait."""
        if self._migrated:
            return
        with self._connection() as connection:
            self._prepare(connection)
            behind = _revision(connection) != REVISION
        if behind:
            with _migrating, self._transaction() as connection:
                self._lock_for_migration(connection)
                _upgrade(connection)
        self._migrated = True

    def close(self) -> None:
        self._engine.dispose()

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        raise NotImplementedError

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        """Add rows, each with every column in order, in the fastest way that the driver has."""
        raise NotImplementedError

    def commit_rows(self, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        """`append`, as a transaction of its own."""
        with self.writing() as connection:
            self.append(connection, table, rows)

    def scrub(self) -> None:
        """Leave as little of deleted rows on disk as the database allows."""
        raise NotImplementedError

    def _prepare(self, connection: Connection) -> None:
        """Make settings that last."""

    def _begin(self, connection: Connection) -> None:
        raise NotImplementedError

    def _lock_for_migration(self, connection: Connection) -> None:
        """Shut other migrations out, if beginning a transaction has not."""

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except self._failures as error:
            raise _store_error(error) from error

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._writers, self._connection() as connection:
            self._begin(connection)
            yield connection
            connection.commit()


class Sqlite(Database):
    """One file, for the workers of one machine."""

    def __init__(self, url: URL) -> None:
        self.path = Path(url.database or "")
        options = {"isolation_level": None, "timeout": _PATIENCE_SECONDS, "cached_statements": 256}
        super().__init__(_engine(url, connect_args=options))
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
            raise _store_error(error) from error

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
        deadline = time.monotonic() + _PATIENCE_SECONDS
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


class Postgresql(Database):
    """Shared by any number of replicas."""

    def __init__(self, url: URL) -> None:
        defaults = {
            "application_name": "truthserum",
            "client_encoding": "utf8",
            "connect_timeout": "3",
            "keepalives_idle": str(_PATIENCE_SECONDS),
            "tcp_user_timeout": str(_PATIENCE_SECONDS * 1000),
        }
        url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
        # A prepared statement's one plan cannot suit both a busy source and a quiet one.
        options = {"prepare_threshold": None}
        super().__init__(_engine(url, connect_args=options, pool_pre_ping=True))
        event.listen(self._engine, "connect", self._configure)

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        driver: Any = connection.connection.driver_connection
        statement = f"COPY {table.name} ({', '.join(table.c.keys())}) FROM STDIN"
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)

    def scrub(self) -> None:
        with self.reading() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM decisions, outcomes, idempotency_keys")

    @staticmethod
    def _configure(driver: Any, _record: object) -> None:
        # Every other value of synchronous_commit waits for the disk, and some for a standby too.
        driver.execute("""
            SET TIME ZONE 'UTC';
            SELECT set_config('synchronous_commit', 'on', false)
            WHERE current_setting('synchronous_commit') = 'off'
        """)
        driver.commit()

    def _begin(self, connection: Connection) -> None:
        connection.begin()

    def _lock_for_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")


def _engine(url: URL, **options: Any) -> Engine:
    # The server's fixed number of threads bounds the pool, so that no write waits for a reader's connection.
    return create_engine(url, max_overflow=-1, pool_use_lifo=True, hide_parameters=True, **options)


def _store_error(error: Exception) -> StoreError:
    # Further lines may quote a row.
    cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
    return StoreError(f"The audit store failed: {cause}.")


def _insert_all(driver: Any, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    # executemany gives the GIL up for each row, and then waits for a busy thread to give it back.
    driver.execute(_insert_statement(table, len(rows)), list(chain.from_iterable(rows)))


@cache
def _insert_statement(table: Table, rows: int) -> str:
    marks = f"({','.join('?' * len(table.c))})"
    return f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) VALUES {','.join([marks] * rows)}"


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if revision is not None and revision > REVISION:
        raise StoreError(
            f"The audit store has revision {revision}, and this release knows {REVISION}: upgrade truthserum."
        )
    return revision


def _upgrade(connection: Connection) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    upgrade(config, REVISION)
