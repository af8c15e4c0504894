import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, event

from tests.service.postgresql import free_port, paused, sql
from tests.service.servers import in_thread
from truthserum.errors import InputError
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.store import postgresql, tables
from truthserum_service.audit.store.database import VERSION_TABLE
from truthserum_service.audit.store.deadlines import deadline_in, no_deadline
from truthserum_service.errors import StoreError

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def ask(database, query):
    with database.reading() as connection:
        return connection.exec_driver_sql(query).scalar()


def test_the_migrations_build_the_tables_that_the_code_expects(audit_url):
    scripts = ScriptDirectory(str(Path(tables.__file__).with_name("migrations")))
    assert scripts.get_current_head() == tables.REVISION
    with closing(open_database(audit_url)) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_a_commit_waits_for_the_disk(audit_url):
    if audit_url.startswith("sqlite"):
        expected = {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2}
    else:
        audit_url += "?options=-csynchronous_commit%3Doff"
        expected = {"SHOW synchronous_commit": "on"}
    with closing(open_database(audit_url)) as database, database.writing() as connection:
        assert {query: connection.exec_driver_sql(query).scalar() for query in expected} == expected


def test_a_stronger_synchronous_commit_is_kept(cluster):
    url = cluster.new_database(synchronous_commit="remote_apply")
    with closing(open_database(url)) as database, database.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "remote_apply"


def test_a_store_from_a_newer_release_is_left_alone(sqlite_url):
    with closing(open_database(sqlite_url)) as database, database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with (
        closing(open_database(sqlite_url)) as database,
        pytest.raises(StoreError, match="upgrade truthserum"),
    ):
        database.migrate()


@pytest.mark.parametrize("revision", ["0001", "ae1027a6acf"])
def test_another_applications_alembic_version_is_neither_read_nor_changed(audit_url, revision):
    other = create_engine(audit_url.replace("postgresql", "postgresql+psycopg", 1))
    with other.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    other.dispose()
    for _ in range(2):
        with closing(open_database(audit_url)) as database:
            assert ask(database, "SELECT count(*) FROM decisions") == 0
            assert ask(database, "SELECT version_num FROM alembic_version") == revision


@pytest.mark.parametrize(
    "url", ["audit.db", "sqlite://", "sqlite:///:memory:", "mysql://me:hunter2@127.0.0.1/x"]
)
def test_a_url_that_would_keep_no_record_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="sqlite:///FILE") as refusal:
        open_database(url)
    assert "hunter2" not in str(refusal.value)


def test_a_sqlite_that_is_too_old_is_refused_with_the_version_needed(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(InputError, match=r"needs SQLite 3\.32"):
        open_database(sqlite_url)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres@127.0.0.1:{shut},127.0.0.1:{open}/{name}",
        "postgresql://postgres@/{name}?host=127.0.0.1,127.0.0.1&port={shut},{open}",
        "postgresql://postgres@/{name}?host=127.0.0.1,127.0.0.1&port={open}",
        "postgresql://postgres@/{name}?host=127.0.0.1:{shut}&host=127.0.0.1:{open}",
        "postgres://postgres:100%/sure@127.0.0.1:{open}/{name}",
    ],
)
def test_the_urls_of_libpq_and_of_sqlalchemy_work(cluster, form):
    name = cluster.new_database().rpartition("/")[2]
    with closing(open_database(form.format(shut=free_port(), open=cluster.port, name=name))) as database:
        assert ask(database, "SELECT current_database()") == name


def test_libpqs_variables_outrank_the_defaults(cluster, monkeypatch):
    def parameters():
        with closing(open_database(url)) as database, database.reading() as connection:
            return connection.connection.driver_connection.info.get_parameters()

    url = cluster.new_database()
    assert parameters()["connect_timeout"] == "3"
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "17")
    monkeypatch.setenv("PGAPPNAME", "loans")
    assert {("connect_timeout", "17"), ("application_name", "loans")} <= parameters().items()


def test_times_are_read_whatever_the_databases_date_style(models_dir, cluster):
    with in_thread(models_dir, cluster.new_database(DateStyle="SQL, DMY")) as api:
        id = api.decide()[0]["id"]
        api.report([(id, "bad")]).raise_for_status()
        record = api.read(f"/explain/{id}")
        assert record["outcome_time"] >= record["time"]
        assert api.read("/models/credit/scorecard")["versions"][0]["total"]["outcomes"] == 1


def test_a_statement_is_cancelled_at_its_deadline_and_none_starts_after_it(audit_url):
    with closing(open_database(audit_url, serving=True)) as database:
        database.migrate()
        with deadline_in(0.2):
            with pytest.raises(StoreError):
                ask(database, ENDLESS)
            with pytest.raises(StoreError, match="deadline"):
                ask(database, "SELECT 1")
        assert ask(database, "SELECT 1") == 1


@pytest.mark.slow
def test_maintenance_has_no_deadline(cluster, monkeypatch):
    monkeypatch.setattr(postgresql, "STATEMENT_SECONDS", 0.2)
    url, slow = cluster.new_database(), "SELECT 1 FROM pg_sleep(0.4)"
    with closing(open_database(url)) as command, closing(open_database(url, serving=True)) as server:
        assert ask(command, slow) == 1
        with pytest.raises(StoreError):
            ask(server, slow)
        with no_deadline():
            assert ask(server, slow) == 1


def test_a_backend_that_stops_during_a_copy_is_given_up(cluster):
    with closing(open_database(cluster.new_database(), serving=True)) as database:
        pid = ask(database, "SELECT pg_backend_pid()")

        def copy():
            with database.writing() as connection, paused([pid]), deadline_in(0.2):
                database.append(connection, tables.write_checks, [(b"x",)])

        with pytest.raises(StoreError, match="no answer"):
            copy()
        assert ask(database, "SELECT pg_backend_pid()") != pid


def test_a_vacuum_needs_no_shared_memory(cluster):
    url = cluster.new_database(min_parallel_index_scan_size=0)
    memory = cluster.folder / "data" / "pg_dynshmem"
    with closing(open_database(url)) as database:
        database.migrate()
        memory.chmod(0o500)
        try:
            with pytest.raises(psycopg.Error, match="shared memory"):
                sql(url, "VACUUM decisions")
            database.scrub()
        finally:
            memory.chmod(0o700)
    assert sql(url, "SELECT min(vacuum_count) FROM pg_stat_user_tables WHERE relname = 'decisions'") == [1]


def test_no_connection_writes_while_another_checkpoints(sqlite_url):
    """Before 3.51.3, SQLite can lose a transaction that way."""
    order, checkpointing = [], threading.Event()

    def hold(_connection, _cursor, statement, *_):
        if "wal_checkpoint" in statement:
            checkpointing.set()
            time.sleep(0.2)
            order.append("checkpoint")

    with closing(open_database(sqlite_url)) as one, closing(open_database(sqlite_url)) as other:
        one.migrate()
        other.migrate()
        event.listen(one._engine, "before_cursor_execute", hold)
        with ThreadPoolExecutor() as pool:
            scrubbed = pool.submit(one.scrub)
            assert checkpointing.wait(30)
            with other.writing() as connection:
                other.append(connection, tables.write_checks, [(b"x",)])
            order.append("write")
        scrubbed.result()
    assert order[0] == "checkpoint"
