"""The audit store in PostgreSQL."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import URL, Connection, Table, event
from sqlalchemy.dialects import postgresql

from truthserum_service.audit.database import PATIENCE_SECONDS, Database, engine_for

_MIGRATION_LOCK = 0x7472757468


class Postgresql(Database):
    """Shared by any number of replicas."""

    def __init__(self, url: URL) -> None:
        defaults = {
            "application_name": "truthserum",
            "client_encoding": "utf8",
            "connect_timeout": "3",
            "keepalives_idle": str(PATIENCE_SECONDS),
            "tcp_user_timeout": str(PATIENCE_SECONDS * 1000),
        }
        url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
        # A prepared statement's one plan cannot suit both a busy source and a quiet one.
        options = {"prepare_threshold": None}
        super().__init__(engine_for(url, connect_args=options, pool_pre_ping=True))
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
