"""`truthserum serve` while its store, its clock or its own processes fail."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.service.clock import FakeClock
from tests.service.postgresql import Relay, backends, locked, paused, pgbouncer, sql
from tests.service.servers import Load, ended, events, in_process, refused, wait_until, workers_of
from tests.support import run
from truthserum_service import server
from truthserum_service.audit.store.postgresql import MAX_CONNECTIONS

slow = pytest.mark.slow


def recorded(api):
    return {record["id"] for record in api.records(all=True, limit=1000)}


def answered(status, _body):
    return status == 200


def through(port, url):
    return f"postgresql://postgres@127.0.0.1:{port}/{url.rpartition('/')[2]}"


@slow
@pytest.mark.parametrize("ends", [[""], ["-wal"], ["-shm"], ["", "-wal", "-shm", "-lock"]], ids=str)
def test_no_decision_is_acknowledged_into_a_sqlite_file_that_is_gone(models_dir, sqlite_url, tmp_path, ends):
    with in_process(models_dir, sqlite_url, "--workers", 2) as api:
        wait_until(lambda: len(events(api, "model_served")) == 2)
        with Load(api.url, callers=2) as before:
            before.until(answered)
        for end in ends:
            # A worker that misses one file may remove others before this loop does.
            (tmp_path / f"audit.db{end}").unlink(missing_ok=end != ends[0])
        with Load(api.url, callers=2) as after:
            after.until(answered, run=50)
        os.killpg(api.process.pid, signal.SIGKILL)
    with in_process(models_dir, sqlite_url) as api:
        kept = recorded(api)
    assert after.acknowledged <= kept
    assert "" in ends or before.acknowledged <= kept


@slow
def test_behind_a_pooler_every_write_waits_for_the_disk(models_dir, cluster):
    url = cluster.new_database(synchronous_commit="off")
    with pgbouncer(cluster) as port, in_process(models_dir, through(port, url)) as api:
        sql(
            url,
            """
            CREATE TABLE seen (setting text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
            CREATE TRIGGER note AFTER INSERT ON decisions EXECUTE FUNCTION note();
            CREATE TRIGGER note AFTER INSERT ON outcomes EXECUTE FUNCTION note();
            """,
        )
        ids = [api.decide(headers=headers)[0]["id"] for headers in ({}, {"Idempotency-Key": "k"}, {})]
        api.report([(ids[0], "bad")]).raise_for_status()
        assert recorded(api) == set(ids)
    assert sql(url, "SELECT setting FROM seen") == ["on"] * 4


@slow
def test_after_the_clock_is_corrected_decisions_have_the_right_time(models_dir, sqlite_url, tmp_path):
    clock = FakeClock(tmp_path)
    with in_process(models_dir, sqlite_url, environment=clock.environment) as api:
        with clock.ahead(days=365):
            (early,) = api.decide()
        (later,) = api.decide()
        early_time, later_time = (
            datetime.fromisoformat(api.read(f"/explain/{decision['id']}")["time"])
            for decision in (early, later)
        )
        assert early_time - later_time > timedelta(days=364)
        tomorrow = datetime.now(UTC) + timedelta(days=2)
        run("audit", "purge", "--before", f"{tomorrow:%Y-%m-%d}", "--audit-url", sqlite_url)
        assert recorded(api) == {early["id"]}


@slow
def test_backends_that_stop_are_left_for_new_ones(models_dir, cluster):
    url = cluster.new_database()
    with in_process(models_dir, url) as api:
        with Load(api.url, callers=2) as before:
            before.until(answered)
        # A backend that is stopped in the middle of a commit holds up all of PostgreSQL.
        with paused(backends(url)), Load(api.url, callers=2) as load:
            load.until(answered)
        assert not load.dropped
        assert load.acknowledged <= recorded(api)


@slow
@pytest.mark.parametrize("table", ["decisions", "log"])
def test_while_a_table_is_locked_requests_get_503_and_the_server_is_not_ready(models_dir, cluster, table):
    url = cluster.new_database()
    with in_process(models_dir, url) as api:
        with locked(url, table, "SHARE"):
            refused(api.predict(), 503, "store_unavailable")
            refused(api.get("/health/ready"), 503, "store_unavailable")
        wait_until(api.ready, seconds=15)
        assert {api.decide()[0]["id"]} == recorded(api)


@slow
def test_an_address_that_led_to_a_standby_is_followed_back_to_the_primary(models_dir, cluster):
    url = cluster.new_database()
    with Relay(cluster.port) as relay, in_process(models_dir, through(relay.port, url)) as api:
        api.decide()
        with cluster.standby() as standby:
            relay.target = standby.port
            relay.cut()
            refused(api.predict(), 503, "store_unavailable")
            assert len(recorded(api)) == 1
            relay.target = cluster.port
            wait_until(lambda: api.predict().is_success, seconds=15)

            both = through(f"{standby.port},127.0.0.1:{cluster.port}", url)
            with in_process(models_dir, both) as other:
                assert other.decide()[0]["id"] in recorded(api)


@slow
def test_reads_that_time_out_are_cancelled_and_hold_no_more_connections_than_stated(models_dir, cluster):
    url, most = cluster.new_database(), 0
    waiting = (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with in_process(models_dir, url, "--request-timeout", 1) as api, ThreadPoolExecutor(10) as pool:
        with locked(url, "sources", "ACCESS EXCLUSIVE"):
            replies = [pool.submit(api.get, "/models/credit/scorecard") for _ in range(40)]
            while not all(reply.done() for reply in replies):
                most = max(most, len(sql(url, waiting)))
                time.sleep(0.05)
            wait_until(lambda: not sql(url, waiting), seconds=10)
        assert {reply.result().status_code for reply in replies} == {503}
        assert 0 < most <= MAX_CONNECTIONS
        wait_until(lambda: api.get("/models/credit/scorecard").is_success)


@slow
@pytest.mark.parametrize("first_to_notice", ["/explain", "/health/live"], ids=["a reader", "the writer"])
def test_a_schema_that_is_dropped_and_made_again_is_filled_again(models_dir, cluster, first_to_notice):
    url = cluster.new_database()
    with in_process(models_dir, url) as api:
        api.decide()
        sql(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        api.get(first_to_notice)
        reply = wait_until(lambda: (reply := api.predict()).is_success and reply, seconds=15)
        assert recorded(api) == {reply.json()["decisions"][0]["id"]}


@slow
def test_sigterm_ends_a_server_whose_postgresql_is_paused(models_dir, cluster):
    with in_process(models_dir, cluster.new_database()) as api, ThreadPoolExecutor() as pool:
        api.decide()
        with paused(cluster.processes()):
            replies = [pool.submit(api.predict), pool.submit(api.get, "/explain")]
            wait_until(lambda: not api.ready())
            api.process.terminate()
            assert api.process.wait(25) == 0
        assert {reply.result().status_code for reply in replies} == {503}


@slow
def test_a_killed_worker_is_replaced_at_once_and_workers_end_with_their_parent(models_dir, sqlite_url):
    with in_process(models_dir, sqlite_url, "--workers", 2) as api:
        victim = workers_of(api)[0]
        # The parent is then waiting for this worker's answer when it dies.
        victim.suspend()
        time.sleep(1.5)
        victim.kill()
        (replaced,) = wait_until(lambda: events(api, "worker_replaced"), seconds=15)
        assert (replaced["worker"], replaced["exit_code"]) == (victim.pid, -signal.SIGKILL)
        workers = workers_of(api)
        assert len(workers) == 2

        api.process.kill()
        wait_until(lambda: ended(workers))
        socket.create_server(("127.0.0.1", api.base_url.port)).close()


def test_the_address_that_kubernetes_puts_in_the_port_variable_is_passed_over(sqlite_url, monkeypatch):
    ports = []
    monkeypatch.setattr(server, "listen", lambda _host, port, **_: ports.append(port) or socket.socket())
    monkeypatch.setattr(server, "run", lambda *_, **__: None)
    for value in ("tcp://127.0.0.1:80", "8123"):
        monkeypatch.setenv("TRUTHSERUM_PORT", value)
        run("serve", "--audit-url", sqlite_url)
    assert ports == [8000, 8123]
    monkeypatch.setenv("TRUTHSERUM_PORT", "eighty")
    assert "eighty" in run("serve", "--audit-url", sqlite_url, succeeds=False).stderr
