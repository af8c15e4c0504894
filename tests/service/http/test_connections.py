import json
import logging
import resource
import socket
from contextlib import ExitStack, suppress

import pytest

from tests.service.servers import ROW, Api, connect, in_process, in_thread, refused, wait_until
from truthserum_service.http import connections
from truthserum_service.http.connections import MAX_HEAD_BYTES, MAX_PIPELINED

HALF = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n"
WHOLE = HALF + b"\r\n"
POST = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"


def until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while data := connection.recv(1 << 20):
            received += data
    return received


def asking_without_reading(api, path):
    connection = socket.socket()
    connection.settimeout(60)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect((api.base_url.host, api.base_url.port))
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


def large_record(api):
    """The path of a record that is larger than the kernel's buffers."""
    return f"/explain/{api.decide([{**ROW, 'note': 'x' * 8_000_000}])[0]['id']}"


@pytest.fixture
def impatient(monkeypatch, caplog):
    """Shortens the waits, and gives the causes for which connections have been dropped."""
    for name, seconds in {"HEAD": 0.2, "_READING_GRACE": 0.2, "_REVIEW": 0.05}.items():
        monkeypatch.setattr(connections, f"{name}_SECONDS", seconds)
    caplog.set_level(logging.INFO, "truthserum")
    return lambda: [record.facts["cause"] for record in caplog.records if record.msg == "connection_dropped"]


@pytest.mark.slow
def test_a_request_that_is_never_finished_is_dropped_and_an_idle_connection_is_kept(
    models_dir, sqlite_url, impatient
):
    too_large = POST + b"Content-Length: 999999999\r\n\r\n"
    with in_thread(models_dir, sqlite_url) as api, connect(api) as new, connect(api, WHOLE) as used:
        assert used.recv(1000).startswith(b"HTTP/1.1 200")
        with ExitStack() as stack:
            slow = [
                stack.enter_context(connect(api, sent)) for sent in (HALF, b"\r\n", WHOLE + HALF, too_large)
            ]
            for connection in slow:
                until_closed(connection)

        def trickle():
            with suppress(OSError):
                dripping.sendall(b"X-More: 1\r\n")
            return len(impatient()) == 5

        with connect(api, HALF) as dripping:
            wait_until(trickle)
        assert impatient() == ["request_not_finished"] * 5
        for idle in (new, used):
            idle.sendall(HALF + b"Connection: close\r\n\r\n")
            assert b"HTTP/1.1 200" in until_closed(idle)


def test_a_connection_that_sends_nothing_is_closed(models_dir, sqlite_url, impatient, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.2)
    with in_thread(models_dir, sqlite_url) as api, connect(api) as silent:
        assert until_closed(silent) == b""


def test_headers_are_allowed_up_to_their_limit(api):
    assert api.predict(headers={"Cookie": "x" * (MAX_HEAD_BYTES - 1000)}).status_code == 200
    refused(api.get("/health/live", headers={"Cookie": "x" * MAX_HEAD_BYTES}), 431, "too_large")


@pytest.mark.parametrize(
    "start",
    [b"GET /", HALF + b"Cookie: ", POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n0\r\nTrailer: "],
    ids=["address", "header", "trailer"],
)
def test_an_endless_line_is_cut_off(api, start):
    with connect(api, start) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"x" * 32_000_000)


def test_requests_may_be_pipelined_up_to_a_limit(api):
    with connect(api, WHOLE * (MAX_PIPELINED - 1) + HALF + b"Connection: close\r\n\r\n") as connection:
        assert until_closed(connection).count(b"HTTP/1.1 200") == MAX_PIPELINED
    with connect(api, WHOLE * 2 * MAX_PIPELINED) as connection:
        assert b"may wait on one connection" in until_closed(connection)


def test_what_is_not_http_has_the_error_shape(api):
    with connect(api, b"hello\r\n\r\n") as connection:
        assert json.loads(until_closed(connection).partition(b"\r\n\r\n")[2])["code"] == "malformed"


@pytest.mark.slow
def test_unread_replies_are_limited_in_bytes(models_dir, sqlite_url, impatient):
    with in_thread(models_dir, sqlite_url) as api:
        path = large_record(api)
    with in_thread(models_dir, sqlite_url, max_body_bytes=1000) as api, ExitStack() as stack:
        readers = [stack.enter_context(asking_without_reading(api, path)) for _ in range(3)]
        wait_until(lambda: impatient() == ["reply_not_read"] * 2)
        for reader in readers:
            with suppress(OSError):
                reader.shutdown(socket.SHUT_WR)
        assert sorted(until_closed(reader).endswith(b"}") for reader in readers) == [False, False, True]


@pytest.mark.slow
def test_a_reply_that_is_never_read_is_dropped_at_the_request_timeout(models_dir, sqlite_url):
    with in_process(models_dir, sqlite_url, "--request-timeout", 5) as api:
        with asking_without_reading(api, large_record(api)) as reader:
            wait_until(lambda: "reply_not_read" in "".join(api.log))
            assert not until_closed(reader).endswith(b"}")
        assert api.decide()


@pytest.mark.slow
def test_more_slow_clients_than_there_are_files_stop_no_other_caller(models_dir, sqlite_url):
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, 2048), ceiling))
    limited = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"]
    with in_process(models_dir, sqlite_url, under=limited) as api, ExitStack() as stack:
        slow = [stack.enter_context(connect(api, HALF)) for _ in range(1100)]
        # The connection that `api` has kept idle is the oldest, and so the first to make way.
        with Api(api.url) as caller:
            for _ in range(3):
                assert caller.decide(headers={"Connection": "close"})
        wait_until(lambda: "too_many_connections" in "".join(api.log))
        assert {until_closed(connection) for connection in slow} == {b""}
