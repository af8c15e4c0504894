import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import Double, Integer, LargeBinary, select

from tests.service.servers import ROW, Load, applications, in_process, in_thread, wait_until, workers_of
from tests.support import run
from truthserum.decisions.ids import new_ids
from truthserum_service.audit.hash_log.log import LOGGED, append_block, erasure_of
from truthserum_service.audit.hash_log.verifying import Verification
from truthserum_service.audit.opening import open_database
from truthserum_service.audit.store.tables import decisions, log, outcomes


def audit(url, *arguments, **expected):
    return run("audit", *arguments, "--audit-url", url, **expected)


def fill(models, url):
    """Decisions in three commits, with outcomes, a correction and a purge. Returns the ids that are left."""
    rows, truths = applications(30)
    with in_thread(models, url) as api:
        ids = [
            one["id"]
            for start in (0, 10, 20)
            for one in api.decide(rows[start : start + 10], headers={"Idempotency-Key": str(start)})
        ]
        api.report(zip(ids[:20], truths, strict=False)).raise_for_status()
        api.report([(ids[1], "good" if truths[1] == "bad" else "bad")]).raise_for_status()
    audit(url, "purge", "--id", ids[0])
    return ids[1:]


@pytest.fixture(scope="module")
def filled(models_dir, module_audit_url):
    ids = fill(models_dir, module_audit_url)
    with closing(open_database(module_audit_url)) as database:
        yield database, ids


class UndoneError(Exception):
    pass


def faults_after(database, change):
    """What verifying finds after `change`, which is then rolled back."""

    def attempt():
        with database.writing() as connection:
            change(connection)
            raise UndoneError(*Verification(connection).faults(None))

    with pytest.raises(UndoneError) as undone:
        attempt()
    return "\n".join(undone.value.args)


def other_value(column, value):
    if column.type is decisions.c.id.type:
        return new_ids(1)[0]
    if isinstance(column.type, Integer | Double):
        return (value or 0) + 1000
    return value[:-1] if isinstance(column.type, LargeBinary) else f"{value}!"


def test_an_untouched_store_verifies(filled, module_audit_url):
    assert faults_after(filled[0], lambda _: None) == ""
    receipt, summary = audit(module_audit_url, "verify").stdout.splitlines()
    assert receipt.startswith("Receipt: 1 decision erased at")
    assert summary == "Verified 29 decisions and 20 outcomes."


@pytest.mark.parametrize("table", LOGGED, ids=str)
def test_any_change_insertion_or_deletion_is_named(filled, table):
    database, _ = filled
    with database.reading() as connection:
        # The newest row, which no later one vouches for.
        row = connection.execute(select(table).order_by(table.c.id.desc())).first()
    own = table.c.id == row.id

    def faults(statement):
        return faults_after(database, lambda connection: connection.execute(statement))

    for column, value in zip(table.c, row, strict=True):
        assert row.id in faults(table.update().where(own).values({column: other_value(column, value)})), (
            column
        )
    assert f"{row.id} was deleted" in faults(table.delete().where(own))
    unique = [column for column in table.c if column.name in ("id", "key", "number")]
    forged = row._asdict() | {column.name: other_value(column, row._mapping[column]) for column in unique}
    assert forged["id"] in faults(table.insert().values(forged))


def test_a_change_to_the_log_itself_shows(filled):
    database, ids = filled

    def faults(statement):
        return faults_after(database, lambda connection: connection.execute(statement))

    assert "lacks the blocks between 1 and 3" in faults(log.delete().where(log.c.number == 2))
    assert "Block 2 of lane 0 of the log was changed" in faults(
        log.update().where(log.c.number == 2).values(entries=b"short")
    )

    def erase_with_no_receipt(connection):
        connection.execute(decisions.delete().where(decisions.c.id == ids[-1]))
        append_block(database, connection, [erasure_of(ids[-1])])

    assert "receipts list" in faults_after(database, erase_with_no_receipt)


@pytest.mark.slow
def test_a_value_of_the_wrong_type_is_a_change_and_exits_with_1(models_dir, sqlite_url, tmp_path):
    ids = fill(models_dir, sqlite_url)
    with closing(sqlite3.connect(tmp_path / "audit.db")) as store, store:
        store.execute("UPDATE decisions SET body = 'text' WHERE id = ?", [ids[3]])
        store.execute("UPDATE decisions SET label = x'ff' WHERE id = ?", [ids[4]])
        store.execute("UPDATE log SET hash = 7 WHERE number = 1")
    result = audit(sqlite_url, "verify", succeeds=False)
    assert result.exit_code == 1
    assert all(f"Decision {id} was changed" in result.stdout for id in ids[3:5])


@pytest.mark.slow
def test_a_checkpoint_finds_a_store_that_was_cut_short_or_rewritten(models_dir, audit_url, tmp_path):
    fill(models_dir, audit_url)
    with in_thread(models_dir, audit_url) as api:
        (last,) = api.decide()
        kept, key = tmp_path / "checkpoint.json", tmp_path / "key.pem"
        audit(audit_url, "checkpoint", "--key", key, "--output", kept)
        assert key.stat().st_mode & 0o077 == 0
        key.unlink()
        (later,) = api.decide()
        signed = json.loads(kept.read_text())

        def verify(*flags, **expected):
            return audit(audit_url, "verify", "--checkpoint", kept, *flags, **expected).output

        assert "extends the checkpoint" in verify("--public-key", signed["public_key"])
        assert "another key" in verify("--public-key", "00" * 32, succeeds=False)
        with api.service.database.writing() as connection:
            connection.execute(decisions.delete().where(decisions.c.id.in_([last["id"], later["id"]])))
            connection.execute(log.delete().where(log.c.number >= signed["heads"][0]["number"]))
        assert "Verified 29" in audit(audit_url, "verify").stdout
        assert "was cut short" in verify(succeeds=False)
        api.decide()
        assert "was rewritten" in verify(succeeds=False)
    signed["heads"] = []
    kept.write_text(json.dumps(signed))
    assert "changed after it was signed" in verify(succeeds=False)


def test_a_person_is_erased_by_any_key_and_nothing_of_theirs_is_left(models_dir, audit_url, tmp_path):
    with in_thread(models_dir, audit_url) as api:
        rows = [ROW | {"Applicant ID": id} for id in (80417, "80417", 80417.0, "080417", 5)]
        ids = [one["id"] for one in api.decide(rows, refs=list("abcde"), headers={"Idempotency-Key": "k"})]
        api.report([(id, "bad") for id in ids]).raise_for_status()
        with api.service.database.reading() as connection:
            salts = [
                *connection.scalars(select(decisions.c.salt).where(decisions.c.id.in_(ids[:3]))),
                *connection.scalars(select(outcomes.c.salt).where(outcomes.c.decision.in_(ids[:3]))),
            ]
        assert audit(audit_url, "purge", "--where", "applicant_id=80417").stdout == "Erased 3 decisions.\n"
        assert [one["ref"] for one in api.records(all=True)] == ["e", "d"]
        assert api.read("/models/credit/scorecard")["versions"][0]["total"]["outcomes"] == 2
    printed = audit(audit_url, "verify").stdout
    assert "by the input's 'applicant_id'" in printed
    assert "80417" not in printed
    on_disk = b"".join(path.read_bytes() for path in tmp_path.glob("audit.db*"))
    assert len(set(salts)) == 6
    assert not any(salt.encode() in on_disk for salt in salts)


def test_a_writer_that_is_stuck_holds_up_no_other_replica(models_dir, cluster):
    with in_thread(models_dir, url := cluster.new_database()) as api, closing(open_database(url)) as other:
        with other.writing() as connection:
            assert other.take_lane(connection)[0] == 0
            api.decide()
        api.decide()
        with other.reading() as connection:
            assert sorted(connection.scalars(select(log.c.lane))) == [0, 1]
    assert "Verified 2 decisions" in audit(url, "verify").stdout


@pytest.mark.slow
def test_the_store_verifies_under_load_and_after_workers_are_killed(models_dir, audit_url):
    with in_process(models_dir, audit_url, "--workers", 2) as api, Load(api.url) as load:
        for _ in range(3):
            load.until(lambda status, _: status == 200)
            audit(audit_url, "verify")
            wait_until(lambda: len(workers_of(api)) == 2)
            workers_of(api)[0].kill()
        load.until(lambda status, _: status == 200)
    verified = int(audit(audit_url, "verify").stdout.split()[1].replace(",", ""))
    assert verified >= len(load.acknowledged) > 0


ON_A_FULL_DISK = """
import sys
from pathlib import Path

from tests.service.servers import applications, in_thread
from tests.support import run

url = f"sqlite:///{sys.argv[2]}/audit.db"
with in_thread(Path(sys.argv[1]), url) as api:
    rows, _ = applications(500)
    while api.predict(rows).status_code == 200:
        pass
    with open(f"{sys.argv[2]}/filler", "wb", buffering=0) as filler:
        try:
            while filler.write(bytes(4096)):
                pass
        except OSError:
            pass
    assert api.predict(rows).status_code == 503
    print(run("audit", "purge", "--older-than", 0, "--audit-url", url).stdout)
    api.decide(rows)
print(run("audit", "verify", "--audit-url", url).stdout)
"""


@pytest.mark.slow
def test_a_purge_works_on_a_full_disk(models_dir, tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "true"]).returncode:
        pytest.skip("this machine gives a process no mounts of its own")
    script = 'mount -t tmpfs -o size=48m small "$3" && exec "$0" -c "$1" "$2" "$3"'
    command = [*own_mounts, "sh", "-c", script, sys.executable, ON_A_FULL_DISK, models_dir, tmp_path]
    assert "Verified 500 decisions" in subprocess.check_output(command, text=True)
