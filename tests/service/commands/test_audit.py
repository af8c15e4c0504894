import csv
import io
import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

import truthserum
from tests.juries import JURY, judged, train
from tests.service.servers import ROW, applications, in_thread, refused
from tests.support import publish, run
from truthserum.tables import read_table
from truthserum_service.audit import reading
from truthserum_service.audit.store import tables
from truthserum_training.dataset.preparing import prepare


@pytest.fixture(scope="module")
def store(two_versions, module_audit_url):
    """Decisions by version 1, the first 100 with outcomes; and an `audit` command over them."""
    rows, truths = applications(150)
    odd = {"Age": "41", "purpose": "=1+1", "savings": "1,234.50", "customer": "Ada"}
    with in_thread(two_versions, module_audit_url) as api:
        decisions = api.decide([*rows, odd], version=1)
        api.report(zip((one["id"] for one in decisions[:100]), truths, strict=False)).raise_for_status()

    def audit(*arguments, **expected):
        return run("audit", *arguments, "--audit-url", module_audit_url, **expected)

    return SimpleNamespace(audit=audit, rows=rows, truths=truths[:100], decisions=decisions)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_an_export_is_a_table_that_training_takes(store, tmp_path, monkeypatch, name):
    monkeypatch.setattr(reading, "_BATCH_ROWS", 40)
    result = store.audit("export", "--output", tmp_path / name)

    table = read_table(tmp_path / name)
    dataset = prepare(table, target="risk")

    assert "151 rows, 100 of them with an outcome" in result.stderr
    assert list(table.names) == ["age", "purpose", "savings", "risk"]
    assert [dataset.schema.classes[label] for label in dataset.labels] == store.truths
    assert len(dataset.unlabeled) == 51
    assert [float(age) for age in table.column("age")] == [row["age"] for row in store.rows] + [41]
    assert (table.column("purpose")[-1], float(table.column("savings")[-1])) == ("=1+1", 1234.5)


def test_an_export_can_be_narrowed_and_holds_no_formula(store):
    def lines(*flags):
        return list(csv.DictReader(io.StringIO(store.audit("export", "--model", "credit:1", *flags).stdout)))

    assert [line["risk"] for line in lines("--labelled")] == store.truths
    assert lines("--until", "2020-01-01") == []
    unlabeled = lines("--unlabeled", "--with-decisions", "--since", "2020-01-01")
    assert [(line["decision_id"], line["decision_label"]) for line in unlabeled] == [
        (decision["id"], decision["label"]) for decision in store.decisions[100:]
    ]
    assert not unlabeled[-1]["purpose"].startswith("=")


def test_replay_finds_no_difference_on_the_same_bundle(store, two_versions):
    assert (
        store.audit("replay", "--models", two_versions).stdout
        == "credit:1: 151 decisions replayed, 0 differ.\n"
    )


def test_replay_refuses_another_bundle_under_the_same_number(store, bold_bundle, tmp_path):
    publish(bold_bundle, tmp_path, "credit")
    assert "its hash differs" in store.audit("replay", "--models", tmp_path, succeeds=False).stdout


def test_replay_on_another_version_shows_what_a_rollout_would_change(store, two_versions):
    # Version 2 differs in letting the surprisingly popular rule decide, unguarded.
    changed = [
        one["id"] for one in store.decisions if one["surprisingly_popular"]["proposed"] != one["label"]
    ]
    truths = dict(zip((one["id"] for one in store.decisions), store.truths, strict=False))
    broken = sum(one["id"] in changed and truths.get(one["id"]) == one["label"] for one in store.decisions)

    *lines, summary = store.audit("replay", "--on", "credit:2", "--models", two_versions).stdout.splitlines()

    assert [line.split()[0] for line in lines] == changed
    assert f"change {len(changed)} of 151 labels" in summary
    assert summary.endswith(f"fix {len(truths.keys() & changed) - broken} and break {broken}.")


def test_replay_names_a_record_that_was_altered(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url) as api:
        _, altered, unreadable = api.decide([ROW] * 3)
        packer = api.service.models.current(None).packer
    with closing(sqlite3.connect(api.service.database.path)) as store, store:
        for record, line, text in [
            (altered, 1, json.dumps(altered | {"confidence": 0.01}).partition(altered["id"] + '"')[2]),
            (unreadable, 0, "{}"),
        ]:
            (body,) = store.execute("SELECT body FROM decisions WHERE id = ?", [record["id"]]).fetchone()
            lines = packer.unpack(body).split(b"\n")
            lines[line] = text.encode()
            (body,) = packer.pack([b"\n".join(lines)])
            store.execute("UPDATE decisions SET body = ? WHERE id = ?", [body, record["id"]])

    output = run("audit", "replay", "--models", models_dir, "--audit-url", sqlite_url, succeeds=False).stdout

    assert f"{altered['id']}  confidence: 0.0100 -> " in output
    assert f"{unreadable['id']}  refused" in output
    assert "3 decisions replayed, 2 differ" in output


def test_purge_erases_a_decision_with_all_that_is_kept_about_it(models_dir, audit_url, tmp_path):
    def purge(*flags):
        return run("audit", "purge", *flags, "--audit-url", audit_url).stdout

    def counts():
        with api.service.database.reading() as connection:
            kept = (tables.decisions, tables.outcomes, tables.idempotency_keys)
            return [connection.scalar(select(func.count()).select_from(table)) for table in kept]

    def on_disk():
        return any(b"Lovelace" in path.read_bytes() for path in tmp_path.glob("audit.db*"))

    with in_thread(models_dir, audit_url) as api:
        request = {"rows": [{**ROW, "name": "Lovelace" * 5000}, ROW], "refs": ["Lovelace", "other"]}
        erased, kept = api.decide(**request, headers={"Idempotency-Key": "once"})
        api.report([(erased["id"], "bad"), (kept["id"], "good")])
        api.decide()
        assert on_disk() == audit_url.startswith("sqlite")

        assert purge("--older-than", 1) == "Erased 0 decisions.\n"
        assert purge("--ref", "Lovelace", "--dry-run") == "Would erase 1 decision.\n"
        assert counts() == [3, 2, 1]
        assert purge("--id", erased["id"]) == "Erased 1 decision.\n"

        assert counts() == [2, 1, 0]
        assert not on_disk()
        refused(api.get(f"/explain/{erased['id']}"), 404, "not_found")
        assert purge("--older-than", 0) == "Erased 2 decisions.\n"
        assert counts() == [0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["purge"], "exactly one of"),
        (["purge", "--where", "customer"], "a key and a value"),
        (["verify"], "no audit store at"),
        (["purge", "--id", "7"], "not a decision's id"),
        (["purge", "--before", "May"], "--before"),
        (["export"], "no audit store at"),
    ],
)
def test_a_mistake_is_one_message_and_makes_no_store(arguments, words, sqlite_url, tmp_path):
    assert words in run("audit", *arguments, "--audit-url", sqlite_url, succeeds=False).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_database_that_no_server_has_used_is_not_taken_for_an_empty_store(cluster):
    url = cluster.new_database()
    for command in (["verify"], ["purge", "--ref", "a"]):
        assert "holds no audit store" in run("audit", *command, "--audit-url", url, succeeds=False).stderr


def test_what_an_export_adds_for_people_is_not_trained_on(store, tmp_path):
    store.audit("export", "--keep", "Customer", "--with-decisions", "--output", tmp_path / "rows.csv")
    table = read_table(tmp_path / "rows.csv")
    assert table.column("kept:Customer")[-1] == "Ada"
    schema = prepare(table, target="risk").schema
    assert schema.names == ["age", "purpose", "savings"]
    assert {one.name for one in schema.left_out} >= {"kept:Customer", "decision_label"}


def test_outcomes_are_loaded_by_ref_from_a_file_and_the_missing_are_named(models_dir, audit_url, tmp_path):
    def load(text, *flags, **expected):
        (tmp_path / "known.csv").write_text(text)
        return run("audit", "outcomes", tmp_path / "known.csv", *flags, "--audit-url", audit_url, **expected)

    with in_thread(models_dir, audit_url) as api:
        decisions = api.decide([ROW] * 4, refs=["007", "007", "8", "9"])

        def outcomes():
            return [api.read(f"/explain/{one['id']}")["outcome"] for one in decisions]

        assert "Line 3" in load("ref,risk\n007,bad\n8,awful\n", succeeds=False).stderr
        assert "--ref" in load("loan,risk\n007,bad\n", succeeds=False).stderr
        assert outcomes() == [None] * 4
        printed = load("loan,risk\n007,bad\n7,good\n8,GOOD\n9,\n", "--ref", "loan").stdout
        assert outcomes() == ["bad", "bad", "good", None]
        assert "There is no decision of credit with the ref '7'" in printed
        assert "3 decisions, 0 of them corrections. 1 rows were not found, and 1 have no label" in printed
        assert "1 of them corrections" in load(f"id,label\n{decisions[0]['id']},good\n").stdout


@pytest.mark.slow
def test_a_new_voter_is_exported_and_joins_the_jury_when_it_is_trained_again(tmp_path, sqlite_url):
    train(tmp_path, judged(40), "--target", "truth", "--ignore", "length")
    rows = [
        {"expert": row["expert"], "new": f"Verdict: {row['truth']}", "new:probability": 0.9, "user": "Ada"}
        for row in judged(20, seed=1)
    ]
    with in_thread(tmp_path, sqlite_url) as api:
        assert [warning["code"] for warning in api.decide(rows)[0]["warnings"]] == ["missing"]
    run("audit", "export", "--output", tmp_path / "new.csv", "--audit-url", sqlite_url)
    assert read_table(tmp_path / "new.csv").names == [*JURY, "new", "new:probability", "truth"]
    flags = [
        "--target",
        "truth",
        "--votes",
        "*",
        "--ignore",
        "length",
        "--name",
        "next",
        "--models",
        tmp_path,
    ]
    run("train", tmp_path / "jury.csv", tmp_path / "new.csv", *flags)
    assert truthserum.load("next", tmp_path).columns == [*JURY, "new"]
