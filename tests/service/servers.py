"""Real servers on loopback: in a thread of the test's process, or as `truthserum serve`."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import uvicorn

from tests.support import credit_rows
from truthserum_service.app import create_app
from truthserum_service.server import configure
from truthserum_service.settings import Settings

ROW = {"age": 41, "purpose": "car", "savings": 900.5}


def applications(count, seed=1):
    """Rows that the model has not seen, and their true labels."""
    rows = credit_rows(count, seed)
    return rows, [row.pop("risk") for row in rows]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def ended(processes):
    """Where nothing reaps orphans, as in some containers, they stay as zombies."""

    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(lives, processes))


def workers_of(api):
    """The server's live worker processes."""
    workers = []
    for child in psutil.Process(api.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "--multiprocessing-fork" in child.cmdline():
                workers.append(child)
    return workers


def events(api, name):
    """The lines of the server's log so far that have this event."""
    return [line for line in map(json.loads, list(api.log)) if line["event"] == name]


def connect(api, sent=b""):
    """A raw connection that has sent these bytes."""
    connection = socket.create_connection((api.base_url.host, api.base_url.port), timeout=60)
    connection.sendall(sent)
    return connection


def refused(response, status, code):
    """The body of an error, which must have the one error shape."""
    body = response.json()
    assert (response.status_code, body.get("code")) == (status, code), body
    assert list(body) == ["error", "code", "details"]
    assert all(list(detail) == ["row", "column", "message"] for detail in body["details"])
    return body


class Api(httpx.Client):
    def __init__(self, url):
        # Plain HTTP needs no certificates, which are slow to load.
        super().__init__(base_url=url, timeout=60, trust_env=False, verify=False)
        self.url = url

    def predict(self, rows=(ROW,), headers=None, **fields):
        return self.post("/predict", json={"rows": rows, **fields}, headers=headers)

    def decide(self, rows=(ROW,), **fields):
        return self.predict(rows, **fields).raise_for_status().json()["decisions"]

    def read(self, path, **parameters):
        return self.get(path, params=parameters).raise_for_status().json()

    def records(self, **filters):
        """Every page."""
        page = self.read("/explain", **filters)
        records = page["decisions"]
        while page["next_cursor"]:
            page = self.read("/explain", **filters, cursor=page["next_cursor"])
            records += page["decisions"]
        return records

    def report(self, labels):
        return self.post("/outcomes", json={"outcomes": [{"id": id, "label": label} for id, label in labels]})

    def ready(self):
        with suppress(httpx.TransportError):
            return self.get("/health/ready").status_code == 200


@contextmanager
def in_thread(models, audit_url, **settings):
    """`api.service` is the server's own Service."""
    settings = Settings(models=models, audit_url=audit_url, **settings)
    app = create_app(settings)
    server = uvicorn.Server(configure(lambda: app, settings, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive())
            with Api(url) as api:
                api.service = app.state.service
                yield api
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def in_process(models, audit_url, *flags, environment=(), ready=True, under=(), python=sys.executable):
    """`api.process` is the server, and `api.log` its log so far. `under` is a command that starts it."""
    command = [*under, python, "-m", "truthserum", "serve", "--port", "0", "--models", models]
    process = subprocess.Popen(
        list(map(str, [*command, "--audit-url", audit_url, *flags])),
        env=os.environ | dict(environment),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    log = []
    reader = threading.Thread(target=log.extend, args=(process.stderr,))
    reader.start()
    try:
        wait_until(lambda: log)
        with Api(json.loads(log[0])["url"]) as api:
            api.process, api.log = process, log
            wait_until(lambda: api.ready() if ready else api.get("/health/live"))
            yield api
    except Exception as error:
        error.add_note("The server's errors:\n" + "".join(line for line in log if '"level":"error"' in line))
        raise
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        reader.join()
        process.stderr.close()


class Load:
    """Callers that ask for decisions without pause, and keep every reply."""

    def __init__(self, url, callers=4):
        self.replies, self.dropped = [], []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._call, args=(url, 1 + 20 * n)) for n in range(callers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    @property
    def statuses(self):
        return {status for status, _ in self.replies}

    @property
    def acknowledged(self):
        return {decision["id"] for _, body in self.replies for decision in body.get("decisions", ())}

    def until(self, condition, run=20):
        """Wait for a run of new replies that all meet `condition(status, body)`."""
        start = len(self.replies)
        wait_until(
            lambda: (
                len(self.replies) >= start + run and all(condition(*reply) for reply in self.replies[-run:])
            )
        )

    def _call(self, url, rows):
        with Api(url) as api:
            while not self._stop.wait(0.002):
                try:
                    # A new connection each time reaches every worker.
                    response = api.predict([ROW] * rows, headers={"Connection": "close"})
                    self.replies.append((response.status_code, response.json()))
                except httpx.TransportError as error:
                    self.dropped.append(error)


def samples(api):
    """The server's metrics, by series."""
    lines = api.get("/metrics", headers={"Connection": "close"}).raise_for_status().text.splitlines()
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line[0] != "#"}
