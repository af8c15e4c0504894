import csv
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.service.servers import ROW, applications, in_thread, refused, wait_until
from tests.support import run, write_csv
from truthserum_service.http.bodies import MAX_DEPTH


def newest(api):
    return api.read("/explain", all=True, limit=1)["decisions"]


def without_id(decision):
    return {name: part for name, part in decision.items() if name != "id"}


@contextmanager
def held(api, rows):
    """Keep a request of so many rows inside its model until the block ends."""
    loaded = api.service.models.current(None)
    answer, entered, release = loaded.answer, threading.Event(), threading.Event()

    def slowly(some, refs):
        if not entered.is_set():
            entered.set()
            release.wait(30)
        return answer(some, refs)

    loaded.answer = slowly
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(api.predict, [ROW] * rows)
        try:
            assert entered.wait(30)
            yield reply
        finally:
            release.set()
            loaded.answer = answer


def test_the_file_and_the_server_give_the_same_answers(api, models_dir, tmp_path):
    rows, _ = applications(200)
    scored = run(
        "predict", write_csv(tmp_path / "rows.csv", rows), "--model", "credit", "--models", models_dir
    )

    reply = api.predict(rows).json()

    assert (reply["model"], reply["version"]) == ("credit", 1)
    for line, decision in zip(csv.DictReader(io.StringIO(scored.stdout)), reply["decisions"], strict=True):
        assert line["label"] == decision["label"]
        assert line["ucm_proposed"] == decision["ucm"]["proposed"]
        assert float(line["confidence"]) == pytest.approx(decision["confidence"], abs=1e-4)


def test_the_order_of_keys_and_unused_keys_change_nothing(api):
    (plain,) = api.decide()
    (other,) = api.decide([{"note": {"by": ["me"]}, **dict(reversed(ROW.items()))}])
    assert without_id(other) == without_id(plain)


def test_a_null_and_an_unseen_category_are_answered_with_warnings(api):
    (decision,) = api.decide([{"age": 0, "purpose": "yacht", "savings": None}])
    warned = {(warning["column"], warning["code"]) for warning in decision["warnings"]}
    assert warned == {("savings", "missing"), ("purpose", "unseen")}


def test_a_body_saved_with_a_byte_order_mark_and_sent_with_no_type_is_read(api):
    assert api.post("/predict", content=json.dumps({"rows": [ROW]}).encode("utf-8-sig")).status_code == 200


@pytest.mark.parametrize("cell", ["NaN", "Infinity", "-Infinity", "1e999", "1e39", '"many"', "[1]"])
def test_a_bad_cell_is_refused_by_row_and_column_and_nothing_is_recorded(api, cell):
    before = newest(api)
    body = json.dumps({"rows": [ROW, {**ROW, "age": "CELL"}]}).replace('"CELL"', cell)

    (detail,) = refused(api.post("/predict", content=body), 422, "invalid_input")["details"]

    assert (detail["row"], detail["column"]) == (1, "age")
    assert newest(api) == before


@pytest.mark.parametrize(
    ("body", "status", "code", "words"),
    [
        (b"", 400, "malformed", "not JSON"),
        (b'{"rows": [{"age": 4', 400, "malformed", "not JSON"),
        (b'{"rows": [{"purpose": "\\ud800"}]}', 400, "malformed", "escape"),
        (b'{"rows": [{"purpose": "\xff"}]}', 400, "malformed", "UTF-8"),
        (b"[" * 100_000, 422, "invalid_input", "nested"),
        ([ROW], 422, "invalid_input", "JSON object"),
        ({"rows": []}, 422, "invalid_input", "at least 1"),
        ({"rows": [ROW, 5]}, 422, "invalid_input", "rows[1]"),
        ({"rows": [ROW], "ref": "a"}, 422, "invalid_input", "ref:"),
        ({"rows": [ROW], "refs": ["a", "b"]}, 422, "invalid_input", "2 refs for 1 rows"),
        ({"rows": [ROW], "refs": ["a\0"]}, 422, "invalid_input", "refs[0]"),
        ({"rows": [{"aeg": 4, "purpose": "car", "savings": 1}]}, 422, "invalid_input", "no column 'age'"),
        ({"rows": [ROW], "model": "../x"}, 422, "invalid_input", "model"),
        ({"rows": [ROW], "model": "debit"}, 404, "not_found", "has credit"),
        ({"rows": [ROW], "version": 7}, 404, "not_found", "no version 7"),
        ({"rows": [{}] * 10_001}, 413, "too_large", "10,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_cause(api, body, status, code, words):
    before = newest(api)
    content = body if isinstance(body, bytes) else json.dumps(body)
    assert words in refused(api.post("/predict", content=content), status, code)["error"]
    assert newest(api) == before


def test_nesting_is_allowed_up_to_its_limit(api):
    def nested(depth):
        return [{**ROW, "brackets": "[[{", "note": json.loads("[" * (depth - 3) + "]" * (depth - 3))}]

    assert api.predict(nested(MAX_DEPTH)).status_code == 200
    refused(api.predict(nested(MAX_DEPTH + 1)), 422, "invalid_input")


def test_unknown_routes_and_methods_have_the_error_shape(api):
    refused(api.get("/nothing"), 404, "not_found")
    refused(response := api.get("/predict"), 405, "method_not_allowed")
    assert response.headers["allow"] == "POST"


def test_requests_that_wait_share_a_commit_and_a_bad_one_fails_alone(models_dir, sqlite_url):
    rows, _ = applications(6)
    requests = [rows[:1], [rows[1], {**rows[2], "age": "old"}, rows[3]], rows[4:]]
    with in_thread(models_dir, sqlite_url) as api, ThreadPoolExecutor() as pool:
        with held(api, 1):
            replies = [pool.submit(api.predict, request) for request in requests]
            wait_until(lambda: len(api.service._small._waiting) == 3)
        first, bad, last = (reply.result() for reply in replies)
        assert "truthserum_commit_decisions_count 2.0" in api.get("/metrics").text

        assert refused(bad, 422, "invalid_input")["details"][0]["row"] == 1
        together = first.json()["decisions"] + last.json()["decisions"]
        for shared, alone in zip(together, api.decide(requests[0]) + api.decide(requests[2]), strict=True):
            assert shared["label"] == alone["label"]
            assert shared["confidence"] == pytest.approx(alone["confidence"], abs=1e-4)


def test_a_large_request_holds_up_neither_probes_nor_small_ones(api):
    with held(api, 100) as large:
        assert api.ready()
        assert api.decide()
        assert not large.done()
    assert len(large.result().json()["decisions"]) == 100


def test_overload_is_refused_at_once_and_probes_still_answer(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url, max_requests=1) as api:
        with held(api, 1):
            refused(response := api.predict(), 503, "overloaded")
            assert response.headers["retry-after"] == "1"
            assert api.ready()
        assert api.decide()


@pytest.mark.slow
def test_a_request_that_waits_too_long_gets_503_and_is_never_decided(models_dir, sqlite_url):
    with in_thread(models_dir, sqlite_url, request_timeout=0.5) as api:
        with held(api, 1):
            refused(api.predict(refs=["late"]), 503, "timed_out")
        assert api.decide()
        assert api.records(all=True, ref="late") == []


def test_bodies_are_limited_by_the_bytes_received_and_held(models_dir, sqlite_url):
    def start(declared, sent):
        connection = socket.create_connection((api.base_url.host, api.base_url.port), timeout=30)
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % declared
            + b" " * sent
        )
        return connection

    large = [{**ROW, "note": "x" * 90_000}]
    with in_thread(models_dir, sqlite_url, max_body_bytes=100_000) as api:
        refused(api.post("/predict", content=iter([b" " * 60_000] * 2)), 413, "too_large")
        with start(100_001, 0) as unsent:
            assert unsent.recv(100).startswith(b"HTTP/1.1 413")
        with start(100_000, 99_000), start(100_000, 99_000), start(100_000, 99_000), start(100_000, 99_000):
            assert api.decide()
            wait_until(lambda: api.predict(large).status_code == 503)
            assert api.decide()
        wait_until(lambda: api.predict(large).status_code == 200)


def test_a_fault_of_the_server_has_the_error_shape_and_quotes_no_row(api, monkeypatch):
    monkeypatch.setattr(api.service.models.current(None), "answer", lambda rows, _: int(rows[0]["purpose"]))
    assert "car" not in refused(api.predict(), 500, "internal_error")["error"]


def test_the_example_in_the_docs_is_a_request_that_works(api):
    operation = api.read("/openapi.json")["paths"]["/predict"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    assert api.post("/predict", json=example).status_code == 200
    assert example["rows"] == [api.read("/models/credit")["example"]]
    assert "openapi.json" in api.get("/docs/docs.js").text
