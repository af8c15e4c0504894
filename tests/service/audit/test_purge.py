"""What a purge finds, what it leaves in the store, and who waits for it."""

import random
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from tests.service.postgresql import sql
from tests.service.servers import ROW, in_thread
from tests.support import run
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.store import deadlines
from truthserum_service.audit.store.tables import decisions


def purge(url, *flags, **expected):
    return run("audit", "purge", *flags, "--audit-url", url, **expected).output


def test_a_key_is_found_at_any_depth_and_one_that_no_input_has_is_an_error(models_dir, audit_url):
    extras = {
        "nested": {"customer": {"E-mail": "ada@x"}},
        "listed": {"people": [{"email": "bob@x"}, {"email": ["ada@x"]}]},
        "kinds": {"email": {"work": "ada@x"}},
        "in one cell": {"customer": '{"email": "ada@x"}', "note": "[" * 5000},
        "capitals": {"email": "Ada@x"},
        "other key": {"note": "ada@x", "old_email": "ada@x"},
        "buyer": {"buyer": {"id": 17}},
        "item": {"item": {"id": 17}},
    }
    with in_thread(models_dir, audit_url) as api:
        api.decide([ROW | extra for extra in extras.values()], refs=list(extras))
        assert "has the key 'emial'" in purge(audit_url, "--where", "emial=ada@x", succeeds=False)
        assert "leaves 5 decisions" in purge(audit_url, "--where", "email=ADA@x", succeeds=False)
        printed = purge(audit_url, "--where", "email=ada@x")
        assert "Erased 4 decisions" in printed
        assert "leaves 1 decision" in printed
        assert [purge(audit_url, "--where", "buyer.id=17")[:8] for _ in range(2)] == ["Erased 1", "Erased 0"]
        assert {one["ref"] for one in api.records(all=True)} == {"capitals", "other key", "item"}


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL"])
def test_no_copy_of_a_deleted_row_stays_in_sqlites_pages(sqlite_url, tmp_path, auto_vacuum):
    def on_disk():
        content = b"".join(path.read_bytes() for path in tmp_path.glob("audit.db*"))
        return {ref.decode() for ref in re.findall(rb"ref-[0-9a-f]{12}", content)}

    draw = random.Random(0)
    # A few bodies spill into pages that are no b-tree's.
    rows = [(f"ref-{draw.randbytes(6).hex()}", draw.randbytes(draw.randint(300, 700))) for _ in range(6000)]
    rows[:100] = [(ref, b"\x0d" * 9000) for ref, _ in rows[:100]]
    gone = {ref for ref, _ in rows[::2]}
    with closing(sqlite3.connect(tmp_path / "audit.db")) as store, store:
        store.executescript(f"PRAGMA auto_vacuum = {auto_vacuum}; PRAGMA secure_delete = ON")
        store.executescript("CREATE TABLE people (ref, body); CREATE INDEX by_ref ON people (ref)")
        store.executemany("INSERT INTO people VALUES (?, ?)", rows)
        store.executemany("DELETE FROM people WHERE ref = ?", [(ref,) for ref in sorted(gone)])
    assert on_disk() & gone

    with closing(open_database(sqlite_url)) as database:
        database.scrub()

    assert not on_disk() & gone
    with closing(sqlite3.connect(tmp_path / "audit.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert store.execute("SELECT * FROM people ORDER BY rowid").fetchall() == rows[1::2]


def test_postgresql_keeps_no_ref_in_its_statistics_and_a_skipped_vacuum_fails(models_dir, cluster):
    with in_thread(models_dir, url := cluster.new_database()) as api:
        api.decide([ROW] * 4, refs=["Lovelace"] * 4)
    sql(url, "ANALYZE; CREATE ROLE clerk LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk")

    printed = purge(url.replace("postgres@", "clerk@"), "--ref", "Lovelace", succeeds=False)

    assert "Deleted 4 decisions, but the purge is not complete" in printed
    assert "role that owns the tables" in printed
    assert purge(url, "--ref", "Lovelace") == "Erased 0 decisions.\n"
    assert sql(url, "SELECT attname FROM pg_stats WHERE pg_stats::text LIKE '%Lovelace%'") == []


def test_a_purge_waits_for_a_reader_and_traffic_waits_for_neither(models_dir, audit_url, monkeypatch):
    paused, resumed = threading.Event(), threading.Event()
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: (paused.set(), resumed.wait(30)))
    with in_thread(models_dir, audit_url) as api, closing(open_database(audit_url)) as other:
        api.decide([ROW] * 2, refs=["a", "b"])
        with ThreadPoolExecutor() as pool:
            with other.snapshot() as reader:
                reader.execute(select(decisions.c.id)).all()
                with monkeypatch.context() as patch:
                    patch.setattr(deadlines, "READER_SECONDS", 0)
                    assert "purge again when it ends" in purge(audit_url, "--ref", "a", succeeds=False)
                monkeypatch.setattr(deadlines, "time", clock)
                purged = pool.submit(purge, audit_url, "--ref", "b")
                assert paused.wait(5)
                assert api.decide()
            resumed.set()
            assert purged.result() == "Erased 1 decision.\n"
