"""`truthserum predict --server`, against real servers."""

import base64
import csv
import io
import subprocess
import sys
from datetime import date, timedelta

import pytest
from PIL import Image

from tests.cascades import VOTERS, usual_answer
from tests.service.servers import applications, in_thread, wait_until
from tests.stand_in import StandIn
from tests.support import credit_rows, fit_rows, publish, run, write_csv
from truthserum.api import file_client
from truthserum.api.parts import Spool
from truthserum.asking.jury_file import JuryFile
from truthserum.cli import predict_on_server
from truthserum.encoding.outline import ColumnOutline, SchemaOutline
from truthserum.errors import InputError
from truthserum.tables import ReadOptions, read_batches
from truthserum_service.access import parse_keys
from truthserum_service.audit.writing import Recorder
from truthserum_service.errors import StoreError

SHOP, AUDITOR = "shop" * 8, "risk" * 8


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(predict_on_server, "_PART_ROWS", 10)
    monkeypatch.setattr(file_client, "_PAUSES", (0, 0))


@pytest.fixture
def server(own_models, sqlite_url):
    with in_thread(own_models, sqlite_url) as api:
        yield api


@pytest.fixture
def loans(tmp_path):
    return write_csv(tmp_path / "loans.csv", applications(35)[0])


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def send(api, path, *flags, model="credit", **expected):
    return run(
        "predict", path, "--model", model, "--server", api.url, "--models", "absent", *flags, **expected
    )


def assert_same_table(sent, local):
    assert list(sent[0]) == [*local[0], "id"]
    for ours, theirs in zip(sent, local, strict=True):
        for name, cell in theirs.items():
            assert ours[name] == cell or float(ours[name]) == pytest.approx(float(cell), abs=1e-4)


def fail_writes(monkeypatch, numbers):
    """The store fails at these writes, counted from 1."""
    record, writes = Recorder.record, []

    def flaky(self, entries):
        writes.append(entries)
        if len(writes) in numbers:
            raise StoreError("The store is down.")
        return record(self, entries)

    monkeypatch.setattr(Recorder, "record", flaky)


@pytest.mark.slow
def test_a_predict_key_gets_the_local_table_from_a_file_in_another_notation(
    tmp_path, sqlite_url, monkeypatch
):
    def loans(count, seed):
        for at, row in enumerate(credit_rows(count, seed)):
            opened = date(2020, 1, 1) + timedelta(days=row["age"] * 5 + at % 7)
            yield {"loan_id": f"L{seed}-{at:03}", "opened": opened, "fee": f"{at % 9 / 8}%", **row}

    publish(fit_rows(list(loans(150, 0)), target="risk", panel="ucm"), tmp_path, "credit")
    lines = ["loan_id;Opened;fee;age;purpose;savings"]
    for at, row in enumerate(loans(30, 1)):
        savings = ["1.250", "-999", "980,5"][at % 3]
        fee = row["fee"].replace(".", ",")
        lines.append(
            f"{row['loan_id']};{row['opened']:%m/%d/%Y};{fee};{row['age']};{row['purpose']};{savings}"
        )
    (path := tmp_path / "new.csv").write_text("\n".join([*lines, "L1-x;03/04/2020;;;;"]))
    flags = ["--missing", "-999", "--reasons", 2]
    local = run("predict", path, "--model", "credit", "--models", tmp_path, *flags)
    with in_thread(tmp_path, sqlite_url, api_keys=parse_keys(f"a:predict:{SHOP},b:audit:{AUDITOR}")) as api:
        assert "TRUTHSERUM_API_KEY" in send(api, path, succeeds=False).stderr
        monkeypatch.setenv("TRUTHSERUM_API_KEY", SHOP)
        sent = send(api, path, *flags)
        api.headers["X-API-Key"] = AUDITOR
        first, last = (api.read(f"/explain/{rows_of(sent)[at]['id']}") for at in (0, -1))
    assert_same_table(rows_of(sent), rows_of(local))
    assert "Column 'savings' has 11 missing values. Line 3 of" in sent.stderr
    assert (first["ref"], first["input"]["savings"], last["input"]["Opened"]) == (
        "L1-000",
        1250,
        "2020-03-04",
    )


def test_a_run_that_stopped_is_finished_on_its_version_with_no_row_twice(
    server, loans, own_models, bold_bundle, monkeypatch
):
    fail_writes(monkeypatch, {2, 4, 5, 6})
    stopped = send(server, loans, succeeds=False)
    assert "audit store is unavailable" in stopped.stderr
    assert len(rows_of(stopped)) == len(server.records(all=True)) == 20
    publish(bold_bundle, own_models, "credit")
    server.service.models.refresh()

    finished = send(server, loans)
    assert "An earlier run began this file on credit:1" in finished.stderr
    assert rows_of(finished)[:20] == rows_of(stopped)
    assert sorted((one["id"], one["version"]) for one in server.records(all=True)) == sorted(
        (row["id"], 1) for row in rows_of(finished)
    )
    assert_same_table(
        rows_of(finished), rows_of(run("predict", loans, "--model", "credit:1", "--models", own_models))
    )

    send(server, write_csv(loans, applications(36)[0]))
    assert len(server.records(all=True, version=2)) == 36


def test_a_bad_last_row_is_placed_and_nothing_is_recorded(server, loans, tmp_path):
    loans.write_text(f"{loans.read_text()}old,car,1\n")
    assert "Line 37 of" in (message := send(server, loans, succeeds=False).stderr)
    assert "column 'age': 'old' is not a number" in message
    (short := tmp_path / "short.csv").write_text("age,purpose\n41,car\n")
    assert "needs the column 'savings'" in send(server, short, succeeds=False).stderr
    assert server.records(all=True) == []


@pytest.mark.slow
def test_parts_shrink_to_the_limits_and_are_found_again_once_those_are_lifted(models_dir, sqlite_url, loans):
    tables = []
    for limits in ({"max_rows": 4, "max_body_bytes": 270}, {}):
        with in_thread(models_dir, sqlite_url, **limits) as api:
            tables.append(rows_of(send(api, loans)))
            assert len(api.records(all=True)) == 35
    assert tables[0] == tables[1]


@pytest.mark.slow
def test_a_jurys_table_is_the_local_one(cascade_models, sqlite_url, tmp_path):
    items = write_csv(tmp_path / "items.csv", [{"text": f"item #{at}"} for at in (2, 3)])
    (votes := tmp_path / "votes.csv").write_text("a,b,c\npass,fail,\n,,\npass,pass,fail\n")
    local = ["--model", "judge", "--models", cascade_models]
    with in_thread(cascade_models, sqlite_url) as api:
        sent = rows_of(send(api, votes, model="judge"))
    assert_same_table(sent, rows_of(run("predict", votes, *local)))
    assert [bool(row["label"]) for row in sent] == [True, False, True]
    with StandIn(usual_answer) as stand_in:
        jury = stand_in.jury_file(tmp_path / "jury.toml", VOTERS)
        with in_thread(cascade_models, sqlite_url, juries={"judge": JuryFile.read(jury)}) as api:
            sent = rows_of(send(api, items, model="judge"))
        assert_same_table(sent, rows_of(run("predict", items, *local, "--jury", jury)))


def test_an_image_is_sent_as_its_content_which_counts_in_the_digest(tmp_path):
    def spool_of(colour, cell="one.png"):
        Image.new("RGB", (2, 2), colour).save(tmp_path / "one.png")
        tables = read_batches(write_csv(tmp_path / "photos.csv", [{"Photo": cell, "size": 1}]), ReadOptions())
        return Spool(
            tables, SchemaOutline(None, [], [ColumnOutline("photo", "image")], [], []), io.BytesIO(), 5
        )

    red = spool_of("red")
    [[row]] = map(red.rows_to_send, red)
    assert base64.b64decode(row["Photo"]) == (tmp_path / "one.png").read_bytes()
    assert spool_of("blue").digest != red.digest == spool_of("red").digest
    with pytest.raises(InputError, match=r"Line 2 of .*two.png' cannot be read"):
        spool_of("red", "two.png")


@pytest.mark.slow
def test_a_killed_run_is_finished_from_a_copy_on_standard_input(server, tmp_path):
    path = write_csv(tmp_path / "many.csv", applications(2500)[0])
    command = [sys.executable, "-m", "truthserum", "predict", "--model", "credit", "--server", server.url]
    # Nobody reads the pipe, so the run cannot get far.
    with subprocess.Popen([*command, path], stdout=subprocess.PIPE) as killed:
        wait_until(lambda: server.read("/explain", all=True, limit=1)["decisions"])
        killed.kill()
    again = subprocess.run(
        [*command, "-"], input=path.read_text(), capture_output=True, text=True, check=True
    )
    assert len({row["id"] for row in rows_of(again)}) == 2500
    assert server.read("/models/credit/scorecard")["versions"][0]["total"]["decisions"] == 2500
