"""Changes to a store that leave each record's columns looking as they were."""

import sqlite3
from contextlib import closing

import pytest

from tests.service.postgresql import sql
from tests.service.servers import ROW, in_thread
from tests.support import run


@pytest.fixture
def ids(models_dir, audit_url):
    with in_thread(models_dir, audit_url) as api:
        return [one["id"] for one in api.decide([ROW] * 3, refs=["a", "b", "c"])]


def change(url, script):
    if url.startswith("postgresql"):
        sql(url, script)
    else:
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as store:
            store.executescript(script)


def verify(url, **expected):
    return run("audit", "verify", "--audit-url", url, **expected).stdout


def test_an_index_that_lacks_a_record_does_not_verify(ids, audit_url):
    assert "Verified 3" in verify(audit_url)
    index, condition = "decisions_source", f" WHERE id <> '{ids[1]}'"
    if audit_url.startswith("postgresql"):
        (definition,) = sql(audit_url, f"SELECT pg_get_indexdef('{index}'::regclass)")
        hide = f"UPDATE pg_index SET indpred = NULL WHERE indexrelid = '{index}'::regclass"
    else:
        with closing(sqlite3.connect(audit_url.removeprefix("sqlite:///"))) as store:
            (definition,) = store.execute("SELECT sql FROM sqlite_master WHERE name = ?", [index]).fetchone()
        hide = f"""PRAGMA writable_schema = ON;
            UPDATE sqlite_master SET sql = '{definition}' WHERE name = '{index}'"""
    change(audit_url, f"DROP INDEX {index}; {definition}{condition}; {hide}")

    printed = verify(audit_url, succeeds=False)

    assert index in printed
    assert "does not verify" in printed


def test_bytes_that_were_cast_to_text_are_named(ids, audit_url):
    if audit_url.startswith("postgresql"):
        change(audit_url, "ALTER TABLE decisions ALTER body TYPE text; ALTER TABLE log ALTER hash TYPE text")
    else:
        change(
            audit_url,
            f"""UPDATE decisions SET body = CAST(body AS TEXT) WHERE id = '{ids[0]}';
            UPDATE decisions SET ref = CAST(x'ff' AS TEXT) WHERE id = '{ids[1]}';
            UPDATE decisions SET id = id || CAST(x'ff' AS TEXT) WHERE id = '{ids[2]}';
            UPDATE log SET hash = CAST(hash AS TEXT)""",
        )

    printed = verify(audit_url, succeeds=False)

    assert all(f"Decision {id}" in printed for id in ids)
    assert "Block 1 of lane 0 of the log was changed" in printed
