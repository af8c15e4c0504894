"""What a release stored opens, whole, in every later one. Never change the files in `stored`: add new ones.

`audit-N.sql` is the dump of a store of format version N, and `audit-N.json` is what its server said of it.
`audit-2-replayed.sql` has decisions of the stored bundles `jury-2`, which had no true labels, and `bundle-2`.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.command import upgrade
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, select

from tests.service.servers import ROW, in_thread
from tests.support import run
from truthserum_service.access import parse_keys
from truthserum_service.audit import format_1, opening
from truthserum_service.audit.store import tables

STORED = Path(__file__).parents[1] / "stored"
BUNDLES = Path(__file__).parents[2] / "stored"
SECRET = "stored-secret-0123456789"


def restore_sqlite(path, version):
    with closing(sqlite3.connect(path)) as file:
        file.executescript((STORED / f"audit-{version}.sql").read_text(encoding="utf-8"))


def copy_to_postgresql(path, url, version):
    """Into the tables as the migrations up to that version make them."""
    version_table = "alembic_version" if version == 1 else "truthserum_version"
    engine = create_engine(url.replace("postgresql", "postgresql+psycopg", 1))
    with engine.begin() as connection, closing(sqlite3.connect(path)) as file:
        config = Config(attributes={"connection": connection, "version_table": version_table})
        config.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
        upgrade(config, f"{version:04}")
        connection.exec_driver_sql("SET TIME ZONE 'UTC'")
        (first := MetaData()).reflect(connection)
        for table in first.sorted_tables:
            if table.name != version_table:
                for row in file.execute(f"SELECT * FROM {table.name}"):
                    marks = ",".join(["%s"] * len(row))
                    connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({marks})", row)
    engine.dispose()


def restored(url, folder, version):
    restore_sqlite(folder / "audit.db", version)
    if url.startswith("postgresql"):
        copy_to_postgresql(folder / "audit.db", url, version)
    return url


@pytest.fixture
def first_format_url(audit_url, tmp_path):
    return restored(audit_url, tmp_path, 1)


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


def test_an_audit_database_of_format_2_opens_whole_and_extends_its_checkpoint(audit_url, tmp_path):
    expected = json.loads((STORED / "audit-2.json").read_text(encoding="utf-8"))
    url, keys = restored(audit_url, tmp_path, 2), parse_keys(f"shop:predict+audit:{SECRET}")
    with in_thread(tmp_path / "no models", url, api_keys=keys) as api:
        api.headers["X-API-Key"] = SECRET
        assert_holds(api.records(all=True), expected["records"])
        assert_holds(api.read("/models/credit/scorecard"), expected["scorecard"])
        (repeat,) = api.decide(**expected["request"], headers={"Idempotency-Key": "order-1"})
        assert repeat["id"] == expected["records"][1]["id"]
        api.report([(repeat["id"], "bad")]).raise_for_status()
    shown = run(
        "audit", "verify", "--checkpoint", STORED / "audit-2.checkpoint.json", "--audit-url", url
    ).stdout
    assert "1 decision erased" in shown
    assert "Verified 7 decisions and 5 outcomes" in shown


def test_an_audit_database_of_format_3_opens_whole_and_extends_its_checkpoint(audit_url, tmp_path):
    expected = json.loads((STORED / "audit-3.json").read_text(encoding="utf-8"))
    url, keys = restored(audit_url, tmp_path, 3), parse_keys(f"shop:predict+audit:{SECRET}")
    with in_thread(tmp_path / "no models", url, api_keys=keys) as api:
        api.headers["X-API-Key"] = SECRET
        assert_holds(api.records(all=True), expected["records"])
        assert_holds(api.read("/models/credit/scorecard"), expected["scorecard"])
        (repeat,) = api.decide(**expected["request"], headers={"Idempotency-Key": "order-1"})
        assert repeat == expected["reply"]
        api.report([(repeat["id"], "bad")]).raise_for_status()
    run("audit", "purge", "--where", "text=item #253", "--audit-url", url)
    checkpoint = STORED / "audit-3.checkpoint.json"
    shown = run("audit", "verify", "--checkpoint", checkpoint, "--audit-url", url).stdout
    assert shown.count("1 decision erased") == 2
    assert "Verified 9 decisions and 4 outcomes" in shown


def test_records_of_format_2_stay_as_they_are_and_are_purged_beside_new_ones(models_dir, audit_url, tmp_path):
    url, checkpoint = restored(audit_url, tmp_path, 2), STORED / "audit-2.checkpoint.json"
    with closing(sqlite3.connect(tmp_path / "audit.db")) as file:
        released = file.execute("SELECT salt, body FROM decisions ORDER BY id").fetchall()
    with in_thread(models_dir, url) as api:
        old = api.records(all=True)
        new = api.decide([ROW, ROW])
        assert api.records(all=True)[2:] == old
        with api.service.database.reading() as connection:
            query = select(tables.decisions.c["salt", "body"]).order_by(tables.decisions.c.id)
            assert connection.execute(query).all()[:-2] == released
        for record in (old[0], new[0]):
            run("audit", "purge", "--id", record["id"], "--audit-url", url)
        assert [record["id"] for record in api.records(all=True)] == [one["id"] for one in [new[1], *old[1:]]]
    shown = run("audit", "verify", "--checkpoint", checkpoint, "--audit-url", url).stdout
    assert "Verified 7 decisions" in shown


def test_replay_holds_each_record_to_the_referrals_and_confidence_of_its_own_format(tmp_path):
    restore_sqlite(tmp_path / "audit.db", "2-replayed")
    url = f"sqlite:///{tmp_path}/audit.db"
    with in_thread(BUNDLES / "jury-2", url) as api:
        decorated, silent, *_ = api.records(all=True, model="bare")
        extreme, _ = api.records(all=True, model="credit")
        (again,) = api.decide([silent["input"]])
    assert (silent["confidence"], silent["referred"]) == (pytest.approx(0.3623, abs=1e-4), False)
    assert (again["confidence"], again["referred"]) == (None, True)
    assert (extreme["input"]["age"], extreme["referred"]) == (1e9, False)

    def replayed(model, models, **expected):
        flags = "--model", model, "--models", BUNDLES / models, "--audit-url", url
        return run("audit", "replay", *flags, **expected).stdout.splitlines()

    assert replayed("credit", "bundle-2") == ["credit:1: 2 decisions replayed, 0 differ."]
    # The vote "The answer is (B)." was an abstention, so this one really would be decided otherwise.
    listed, summary = replayed("bare", "jury-2", succeeds=False)
    assert listed.startswith(decorated["id"])
    assert "confidence: 0.8396 -> 0." in listed
    assert listed.endswith("votes: [None, 'C', 'A', 'A', 'A'] -> ['B', 'C', 'A', 'A', 'A']")
    assert summary == "bare:1: 5 decisions replayed, 1 differ."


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
