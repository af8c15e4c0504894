import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tests.service.servers import ROW, in_thread, refused
from truthserum.errors import InputError
from truthserum_service.audit import tables
from truthserum_service.audit.opening import open_database
from truthserum_service.errors import StoreError

KEY = {"Idempotency-Key": "order-17"}


def test_the_migrations_build_the_tables_that_the_code_expects(audit_url):
    scripts = ScriptDirectory(str(Path(tables.__file__).with_name("migrations")))
    assert scripts.get_current_head() == tables.REVISION
    with closing(open_database(audit_url)) as database, database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_commit_waits_for_the_disk(audit_url):
    if audit_url.startswith("sqlite"):
        expected = {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2}
    else:
        audit_url += "?options=-csynchronous_commit%3Doff"
        expected = {"SHOW synchronous_commit": "on"}
    with closing(open_database(audit_url)) as database, database.writing() as connection:
        assert {query: connection.exec_driver_sql(query).scalar() for query in expected} == expected


def test_a_store_from_a_newer_release_is_left_alone(sqlite_url):
    with closing(open_database(sqlite_url)) as database, database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with (
        closing(open_database(sqlite_url)) as database,
        pytest.raises(StoreError, match="upgrade truthserum"),
    ):
        database.migrate()


@pytest.mark.parametrize(
    "url", ["audit.db", "sqlite://", "sqlite:///:memory:", "mysql://me:hunter2@127.0.0.1/x"]
)
def test_a_url_that_would_keep_no_record_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="sqlite:///FILE") as refusal:
        open_database(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("rows", "headers"), [(3, None), (100, None), (100, KEY)])
def test_no_record_no_answer(models_dir, sqlite_url, rows, headers):
    with (
        in_thread(models_dir, sqlite_url) as api,
        closing(sqlite3.connect(api.service.database.path)) as other,
    ):
        first = api.decide()
        other.execute(
            "CREATE TRIGGER full BEFORE INSERT ON decisions WHEN new.ref = 'last' "
            "BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
        failed = api.predict([ROW] * rows, refs=[None] * (rows - 1) + ["last"], headers=headers)
        refused(failed, 503, "store_unavailable")
        assert [record["id"] for record in api.records(all=True)] == [first[0]["id"]]
        assert api.predict(headers=headers).status_code == 200


def test_a_repeated_key_gets_the_first_reply_from_any_server(two_versions, own_models, audit_url):
    with in_thread(two_versions, audit_url) as api, in_thread(own_models, audit_url) as other:
        first = api.predict([ROW] * 2, version=2, headers=KEY)
        # The other server has no version 2, and gets the keys in another order.
        again = other.predict([dict(reversed(ROW.items()))] * 2, version=2, headers=KEY)

        assert again.content == first.content
        assert again.headers["idempotent-replayed"] == "true"
        assert "idempotent-replayed" not in first.headers
        refused(api.predict([{**ROW, "age": 42}], headers=KEY), 422, "idempotency_key_reused")
        assert len(api.records(all=True)) == 2

        def race(attempt):
            return (api, other)[attempt % 2].predict(headers={"Idempotency-Key": f"race-{attempt // 8}"})

        with ThreadPoolExecutor(8) as pool:
            replies = [reply.raise_for_status().content for reply in pool.map(race, range(40))]
        assert len(set(replies)) == 5
        assert len(api.records(all=True)) == 7


def test_a_refused_request_does_not_use_up_its_key(api):
    key = {"Idempotency-Key": "refused-first"}
    refused(api.predict([{**ROW, "age": "old"}], headers=key), 422, "invalid_input")
    assert api.predict(headers=key).status_code == 200
    refused(api.predict(headers={"Idempotency-Key": "k" * 256}), 422, "invalid_input")
