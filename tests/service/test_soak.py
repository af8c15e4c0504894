"""Callers retry while faults strike at random. SOAK_SECONDS sets a longer run, and -s shows its tally."""

import itertools
import os
import random
import resource
import signal
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import httpx
import pytest

from tests.service.postgresql import Relay, backends, locked, paused
from tests.service.servers import ROW, Api, connect, events, in_process, wait_until, workers_of
from tests.support import run

SECONDS = float(os.environ.get("SOAK_SECONDS", 30))
WORKERS, CALLERS, RECOVERY_SECONDS = 2, 4, 30


class Soak:
    """A server that may be killed and started again, and callers that retry until they are answered."""

    def __init__(self, stack, models, url):
        self.acknowledged, self.done = {}, threading.Event()
        self._start = lambda: stack.enter_context(in_process(models, url, "--workers", WORKERS))
        self.start()

    def start(self):
        self.api = self._start()
        self.await_workers()

    def await_workers(self):
        def serving():
            started = {event["process"] for event in events(self.api, "model_served")}
            return sum(worker.pid in started for worker in workers_of(self.api))

        wait_until(lambda: serving() == WORKERS, RECOVERY_SECONDS)

    def await_answers(self):
        wanted = len(self.acknowledged) + 100
        wait_until(lambda: self.api.ready() and len(self.acknowledged) > wanted, RECOVERY_SECONDS)

    def call(self, caller):
        for number in itertools.takewhile(lambda _: not self.done.wait(0.02), itertools.count()):
            refs = [f"{caller}-{number}-{row}" for row in range(40 if number % 20 == 0 else 1 + caller)]
            while (decisions := self._ask(refs)) is None and not self.done.wait(0.05):
                pass
            self.acknowledged |= {decision["ref"]: decision["id"] for decision in decisions or ()}

    def _ask(self, refs):
        # A new connection each time reaches every worker, and a short wait leaves requests unfinished.
        with suppress(httpx.TransportError), Api(self.api.url) as api:
            api.timeout = 2
            reply = api.predict([ROW] * len(refs), refs=refs, headers={"Idempotency-Key": refs[0]})
            return None if reply.status_code == 503 else reply.raise_for_status().json()["decisions"]


@contextmanager
def worker_killed(soak):
    workers_of(soak.api)[0].kill()
    yield


@contextmanager
def worker_paused(soak):
    with paused([workers_of(soak.api)[0].pid]):
        yield


@contextmanager
def server_killed(soak):
    os.killpg(soak.api.process.pid, signal.SIGKILL)
    yield
    soak.start()


@contextmanager
def bad_callers(soak):
    assert soak.api.predict(refs=[1] * 1_000_000).is_client_error
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(connect(soak.api, b"POST /predict HTTP/1.1\r\nHost:"))
        yield


def sqlite_faults(path):
    @contextmanager
    def removed(end, _soak):
        path.with_name(path.name + end).unlink()
        yield

    @contextmanager
    def store_locked(_soak):
        with closing(sqlite3.connect(path, timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def disk_full(soak):
        workers, limits = workers_of(soak.api), resource.getrlimit(resource.RLIMIT_FSIZE)
        for worker in workers:
            worker.rlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        yield
        for worker in workers:
            worker.rlimit(resource.RLIMIT_FSIZE, limits)

    files = {f"{end} removed": partial(removed, end) for end in ("-wal", "-shm")}
    return {**files, "store locked": store_locked, "disk full": disk_full}


def postgresql_faults(cluster, url, relay, standby):
    @contextmanager
    def crashed(_soak):
        cluster.stop()
        try:
            yield
        finally:
            cluster.start()

    @contextmanager
    def led_to_a_standby(_soak):
        relay.target = standby.port
        relay.cut()
        yield
        relay.target = cluster.port

    return {
        "store crashed": crashed,
        "led to a standby": led_to_a_standby,
        "backends paused": lambda _: paused(backends(url)),
        "store locked": lambda _: locked(url, "decisions", "SHARE"),
    }


@pytest.mark.slow
def test_every_acknowledged_decision_is_recorded_exactly_once(models_dir, audit_url, tmp_path, request):
    chance, struck, longest = random.Random(0), Counter(), 0
    faults = {fault.__name__: fault for fault in (worker_killed, worker_paused, server_killed, bad_callers)}
    with ExitStack() as stack, ThreadPoolExecutor(CALLERS) as pool:
        url = audit_url
        if url.startswith("sqlite"):
            faults |= sqlite_faults(tmp_path / "audit.db")
        else:
            cluster = request.getfixturevalue("cluster")
            relay, standby = stack.enter_context(Relay(cluster.port)), stack.enter_context(cluster.standby())
            faults |= postgresql_faults(cluster, url, relay, standby)
            url = url.replace(f":{cluster.port}/", f":{relay.port}/")
        soak, end = Soak(stack, models_dir, url), time.monotonic() + SECONDS
        callers = [pool.submit(soak.call, caller) for caller in range(CALLERS)]
        try:
            soak.await_answers()
            while time.monotonic() < end:
                for name in chance.sample(list(faults), len(faults)):
                    with faults[name](soak):
                        time.sleep(chance.uniform(1.5, 4))
                    ended = time.monotonic()
                    soak.await_answers()
                    longest = max(longest, time.monotonic() - ended)
                    soak.await_workers()
                    struck[name] += 1
        finally:
            soak.done.set()
        for caller in callers:
            caller.result()
        records = soak.api.records(all=True, limit=1000)
    kept = {record["ref"]: record["id"] for record in records}
    assert len(kept) == len(records)
    assert soak.acknowledged.items() <= kept.items()
    run("audit", "verify", "--audit-url", audit_url)
    print(
        f"\n{struck.total()} faults, {len(soak.acknowledged):,} decisions, {longest:.1f} s to recover at most"
    )
