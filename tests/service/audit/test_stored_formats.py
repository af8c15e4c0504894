"""What a release stored opens, whole, in every later one. Never change the files in `stored`: add new ones.

`audit-1.sql` is the dump of a store of format version 1, and `audit-1.json` is what its server said of it.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.command import upgrade
from alembic.config import Config
from sqlalchemy import MetaData, create_engine

from tests.service.servers import ROW, in_thread
from tests.support import run
from truthserum_service.access import parse_keys
from truthserum_service.audit import format_1, opening
from truthserum_service.audit.store import tables

STORED = Path(__file__).parents[1] / "stored"
SECRET = "stored-secret-0123456789"


def restore_sqlite(path):
    with closing(sqlite3.connect(path)) as file:
        file.executescript((STORED / "audit-1.sql").read_text(encoding="utf-8"))


def copy_to_postgresql(path, url):
    """Into the tables as the first migration alone makes them."""
    engine = create_engine(url.replace("postgresql", "postgresql+psycopg", 1))
    with engine.begin() as connection, closing(sqlite3.connect(path)) as file:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
        upgrade(config, "0001")
        connection.exec_driver_sql("SET TIME ZONE 'UTC'")
        (first := MetaData()).reflect(connection)
        for table in first.sorted_tables:
            if table.name != "alembic_version":
                for row in file.execute(f"SELECT * FROM {table.name}"):
                    marks = ",".join(["%s"] * len(row))
                    connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({marks})", row)
    engine.dispose()


@pytest.fixture
def first_format_url(audit_url, tmp_path):
    restore_sqlite(tmp_path / "audit.db")
    if audit_url.startswith("postgresql"):
        copy_to_postgresql(tmp_path / "audit.db", audit_url)
    return audit_url


def assert_holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for name, part in expected.items():
            assert_holds(found[name], part)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)


def test_an_audit_database_of_format_1_opens_whole_without_its_bundles(first_format_url, tmp_path):
    expected = json.loads((STORED / "audit-1.json").read_text(encoding="utf-8"))
    records = expected["records"]
    rows = [ROW, {"age": None, "purpose": "bäckerei", "savings": 12.5, "note": ["kept"]}]
    keys = parse_keys(f"shop:predict+audit:{SECRET}")
    with in_thread(tmp_path / "no models", first_format_url, api_keys=keys) as api:
        api.headers["X-API-Key"] = SECRET
        assert_holds(api.records(all=True), records)
        assert_holds(api.records(), [record for record in records if record["overturned_by"]])
        assert_holds(api.read("/models/credit/scorecard"), expected["scorecard"])
        repeat = api.decide(rows, version=1, refs=["loan-1", None], headers={"Idempotency-Key": "order-1"})
        assert [decision["id"] for decision in repeat] == [records[-1]["id"], records[-2]["id"]]
        assert api.report([(records[-1]["id"], "bad")]).json() == {"recorded": 1, "corrected": 1}
    assert "Verified 6 decisions" in run("audit", "verify", "--audit-url", first_format_url).stdout
    exported = run("audit", "export", "--audit-url", first_format_url).stdout.splitlines()
    assert (exported[:2], len(exported)) == (["age,purpose,savings,risk", "41.0,car,900.5,bad"], 6)


def test_a_migration_that_is_interrupted_goes_on_where_it_was(first_format_url, monkeypatch):
    batches = []

    def move_two_batches(database, connection):
        batches.append(format_1.move_batch(database, connection))
        if len(batches) % 2 == 0:
            raise KeyboardInterrupt
        return batches[-1]

    monkeypatch.setattr(format_1, "_BATCH_ROWS", 2)
    monkeypatch.setattr(opening, "move_batch", move_two_batches)
    for _ in range(3):
        with closing(opening.open_database(first_format_url)) as database, pytest.raises(KeyboardInterrupt):
            database.migrate()
    assert "Verified 6 decisions" in run("audit", "verify", "--audit-url", first_format_url).stdout
    assert batches == [True] * 5 + [False] * 2
    run("audit", "purge", "--ref", "loan-1", "--audit-url", first_format_url)
    with closing(opening.open_database(first_format_url)) as database, database.reading() as connection:
        assert connection.execute(tables.idempotency_keys.select()).all() == []
