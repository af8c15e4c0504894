"""Connections, transactions and migrations, as SQLite and PostgreSQL share them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, exc, inspect
from sqlalchemy.dialects import postgresql, sqlite

from truthserum_service.audit.tables import REVISION
from truthserum_service.errors import StoreError

PATIENCE_SECONDS = 10

# Alembic keeps its state in module globals.
_migrating = threading.Lock()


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
            raise store_error(error) from error

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._writers, self._connection() as connection:
            self._begin(connection)
            yield connection
            connection.commit()


def engine_for(url: URL, **options: Any) -> Engine:
    # The server's fixed number of threads bounds the pool, so that no write waits for a reader's connection.
    return create_engine(url, max_overflow=-1, pool_use_lifo=True, hide_parameters=True, **options)


def store_error(error: Exception) -> StoreError:
    # Further lines may quote a row.
    cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
    return StoreError(f"The audit store failed: {cause}.")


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
