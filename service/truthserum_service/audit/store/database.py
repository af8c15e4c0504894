"""Connections, transactions and migrations, as SQLite and PostgreSQL share them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, exc, inspect
from sqlalchemy.dialects import postgresql, sqlite

from truthserum_service.audit.store.deadlines import no_deadline, seconds_left
from truthserum_service.audit.store.tables import MOVING, REVISION
from truthserum_service.errors import StoreError

VERSION_TABLE = "truthserum_version"
"""Alembic's own name for it may belong to another application in the same database."""

_FIRST_TABLES = ("sources", "decisions", "outcomes", "idempotency_keys")

# Alembic keeps its state in module globals.
_migrating = threading.Lock()

Mover = Callable[["Database", Connection], bool]
"""Moves some records of format 1 to the tables of format 2, and says whether any were left to move."""


class Database:
    """An audit database, migrated on first use. Whatever fails in it raises `StoreError`.

    `patience` is the seconds that one step may wait for the store, in a block that has no deadline.
    """

    def __init__(self, engine: Engine, patience: float, move: Mover) -> None:
        self.generation = 0
        """Goes up with each failure. What answers afterwards may be a backup, a standby or a new store."""
        self._engine = engine
        self._patience = patience
        self._move = move
        self._failures = (StoreError, exc.DBAPIError, exc.TimeoutError, engine.dialect.loaded_dbapi.Error)
        self._migrated_generation: int | None = None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Each statement sees what is committed when it starts."""
        self.migrate()
        with self._noting_failure(), self._reader() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every statement sees the store as it was at the first."""
        self.migrate()
        with self._noting_failure(), self._snapshot() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        self.migrate()
        with self._noting_failure(), self._transaction() as connection:
            yield connection

    def migrate(self) -> None:
        """Bring the tables up to date. Of servers that start together one does it, and the others wait."""
        if not seconds_left():
            raise StoreError("The audit store was not asked, since the deadline has passed.")
        if self._migrated_generation == (generation := self.generation):
            return
        with self._noting_failure():
            with self._reader() as connection:
                behind = _revision(connection) != REVISION
            if behind:
                with self._holding(_migrating), no_deadline():
                    while self._migrate_a_little():
                        pass
        self._migrated_generation = generation

    def is_store(self) -> bool:
        """Whether the database has a store's tables. Asking does not make them."""
        with self._noting_failure(), self._reader() as connection:
            return _revision(connection) is not None

    def watch(self) -> None:
        """Look for harm that an idle process must react to. A server calls this once a second."""

    def close(self) -> None:
        self._engine.dispose()

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        raise NotImplementedError

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        """Add rows, each with every column in order, in the fastest way that the driver has."""
        raise NotImplementedError

    def take_lane(self, connection: Connection) -> tuple[int, int, bytes]:
        """A lane of the log that is this transaction's alone, and the number and hash of its last block."""
        raise NotImplementedError

    @contextmanager
    def room_to_purge(self) -> Iterator[None]:
        """Deleting takes disk space before it gives any back."""
        yield

    def scrub(self) -> None:
        """Leave as little of deleted rows on disk as the database allows."""
        raise NotImplementedError

    def _reader(self) -> AbstractContextManager[Connection]:
        raise NotImplementedError

    def _snapshot(self) -> AbstractContextManager[Connection]:
        raise NotImplementedError

    def _transaction(self) -> AbstractContextManager[Connection]:
        raise NotImplementedError

    def _migrate_a_little(self) -> bool:
        """One transaction, so that an interrupted migration goes on where it was. False when it is done."""
        with self._transaction() as connection:
            self._lock_for_migration(connection)
            if (revision := _revision(connection)) == REVISION:
                return False
            if revision is None or revision < MOVING:
                _upgrade(connection, revision := MOVING)
            if revision == MOVING and self._move(self, connection):
                return True
            _upgrade(connection, REVISION)
            return False

    def _lock_for_migration(self, connection: Connection) -> None:
        """Keep other migrations out, if beginning a transaction has not."""

    @contextmanager
    def _holding(self, lock: threading.Lock) -> Iterator[None]:
        if not lock.acquire(timeout=min(seconds_left(self._patience), threading.TIMEOUT_MAX)):
            raise StoreError("The audit store is busy with another write or a migration.")
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            self.generation += 1
            if isinstance(error, StoreError):
                raise
            raise store_error(error) from error


def store_error(error: Exception) -> StoreError:
    # Further lines may quote a row.
    cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
    return StoreError(f"The audit store failed: {cause}.")


def _version_table(connection: Connection) -> str:
    """A store that began as format 1 keeps its table, so that a release of that format refuses it."""
    has_table = inspect(connection).has_table
    if not has_table(VERSION_TABLE) and all(map(has_table, _FIRST_TABLES)):
        return "alembic_version"
    return VERSION_TABLE


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(table := _version_table(connection)):
        return None
    revision: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {table}").scalar()
    if revision is not None and revision > REVISION:
        raise StoreError(
            f"The audit store has revision {revision}, and this release knows {REVISION}: upgrade truthserum."
        )
    return revision


def _upgrade(connection: Connection, revision: str) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": _version_table(connection)})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    upgrade(config, revision)
